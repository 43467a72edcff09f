/** Names the run of a recurring job, as `fencepost run --once-per` and the other SDKs do. */

import { types } from "node:util";

import { InvalidRequestError } from "./errors.js";
import { localZone, type Zone } from "./zone.js";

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
 * The `run_id` that `once_per` uses at a given time. A period longer than an hour follows this
 * host's local time, as cron does.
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
  const time = at.getTime();
  if (!["day", "week", "month"].includes(name)) return partOfDay(minutesIn(name), time);
  // The local date, held as UTC so that every day has the same length.
  const date = new Date(time + localZone()(time));
  if (name === "week") return isoWeek(date);
  return date.toISOString().slice(0, name === "day" ? 10 : 7);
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

function partOfDay(minutes: number, time: number): string {
  // Short periods use UTC, so that the hour that repeats when daylight saving ends gets its own
  // ids.
  const zone: Zone = minutes <= 60 ? () => 0 : localZone();
  const lengthMs = minutes * MINUTE_MS;
  const onTheClock = Math.floor((time + zone(time)) / lengthMs) * lengthMs;
  // If daylight saving skips or repeats the start time, use the offset from before the change.
  const offsets = [zone(onTheClock - DAY_MS), zone(time)] as const;
  const offset = offsets.find((each) => zone(onTheClock - each) === each) ?? offsets[0];
  const start = new Date(onTheClock - offset);
  const [count, unit] = minutes % 60 === 0 ? [minutes / 60, "h"] : [minutes, "m"];
  const text = start.toISOString().slice(0, unit === "h" && !start.getUTCMinutes() ? 13 : 16);
  return count === 1 ? `${text}Z` : `${text}Z/${String(count)}${unit}`;
}
