/** Names the run of a recurring job, as `fencepost run --once-per` and the other SDKs do. */

import { types } from "node:util";

import { InvalidRequestError } from "./errors.js";

const MINUTE_MS = 60_000;
const DAY_MINUTES = 24 * 60;
const DAY_MS = DAY_MINUTES * MINUTE_MS;

const SYNONYMS = new Map([
  ["minute", "1m"],
  ["hour", "1h"],
  ["hourly", "1h"],
  ["daily", "day"],
  ["weekly", "week"],
  ["monthly", "month"],
]);

/**
 * The `run_id` that `once_per` uses at a given time. A day, week or month is on this host's
 * calendar, as cron is. Shorter periods are in UTC, which daylight saving time never repeats.
 */
export function runIdFor(period: string, at: Date = new Date()): string {
  if (!types.isDate(at) || Number.isNaN(at.getTime())) {
    throw new InvalidRequestError("at must be a valid Date.", "at");
  }
  const typed = typeof period === "string" ? period.trim() : "";
  const [, count] = /^(\d+)\s*M$/.exec(typed) ?? [];
  if (count) {
    throw new InvalidRequestError(
      `"${typed}" is not a period: M could mean minutes or months;` +
        ` write ${count}m for minutes, or month.`,
      "once_per",
    );
  }
  const name = SYNONYMS.get(typed.toLowerCase()) ?? typed.toLowerCase();
  // The local date, held as UTC so that every day has the same length.
  const date = new Date(Date.UTC(at.getFullYear(), at.getMonth(), at.getDate()));
  if (name === "day") return date.toISOString().slice(0, 10);
  if (name === "month") return date.toISOString().slice(0, 7);
  if (name === "week") return isoWeek(date);
  return partOfDay(minutesIn(name), at);
}

/** A week belongs to the year of its Thursday. */
function isoWeek(date: Date): string {
  const daysSinceMonday = (date.getUTCDay() + 6) % 7;
  const thursday = new Date(date.getTime() + (3 - daysSinceMonday) * DAY_MS);
  const year = thursday.getUTCFullYear();
  const week = Math.floor((thursday.getTime() - Date.UTC(year, 0, 1)) / (7 * DAY_MS)) + 1;
  return `${String(year)}-W${String(week).padStart(2, "0")}`;
}

function minutesIn(name: string): number {
  const refuse = (problem: string) => new InvalidRequestError(`once_per ${problem}`, "once_per");
  const [, count, unit] = /^(\d+)\s*([mhd])$/.exec(name) ?? [];
  const minutes = Number(count) * (unit === "d" ? DAY_MINUTES : unit === "h" ? 60 : 1);
  if (!(minutes > 0)) {
    throw refuse("must be minute, hour, day, week, month, or a count such as 15m or 6h.");
  }
  if (minutes >= DAY_MINUTES) {
    throw refuse(`cannot be ${name}: say day, week or month, which follow the local calendar.`);
  }
  if (DAY_MINUTES % minutes !== 0) {
    throw refuse(`cannot be ${name}: it must divide a day evenly, as 15m and 6h do.`);
  }
  return minutes;
}

function partOfDay(minutes: number, at: Date): string {
  const lengthMs = minutes * MINUTE_MS;
  const start = new Date(Math.floor(at.getTime() / lengthMs) * lengthMs).toISOString();
  const [time, count, unit] =
    minutes % 60 === 0
      ? [start.slice(0, 13), minutes / 60, "h"]
      : [start.slice(0, 16), minutes, "m"];
  return count === 1 ? `${time}Z` : `${time}Z/${String(count)}${unit}`;
}
