/** This host's time zone. Every SDK reads it by the same rules, so all make the same run ids. */

import { existsSync, lstatSync, readFileSync, readlinkSync, realpathSync } from "node:fs";

import { ConfigurationError } from "./errors.js";

/** The milliseconds by which the local clock is ahead of UTC at a time. */
export type Zone = (time: number) => number;

const SYSTEM_ZONE = "/etc/localtime";
const UTC = /^((Etc\/)?(UTC|GMT))?$/i;
/** The start of a POSIX string, such as JST-9. Rules for daylight saving may follow it. */
const OFFSET = /^(?:[A-Za-z]{3,}|<[\w+-]{3,}>)([+-]?)(2[0-3]|[01]?\d)(?::([0-5]\d))?/;
/**
 * Zones that only Node accepts: bare offsets, and names such as BST, which it reads as Bangladesh.
 */
const NODES_OWN = /^([+-].*|(?!CET|EET|EST|HST|MET|MST|PRC|ROC|ROK|UCT|WET)[a-z]{3})$/i;
const HALF_A_YEAR_MS = 182 * 86_400_000;

export function localZone(): Zone {
  const text = process.env.TZ;
  const zone = text === undefined ? systemZone() : read(text.replace(/^:/, ""));
  if (zone) return zone;
  const source = text === undefined ? SYSTEM_ZONE : `TZ is ${JSON.stringify(text)}, which`;
  throw new ConfigurationError(
    `Cannot tell the local time: ${source} is not a time zone that can be read here.` +
      " Set TZ to a name such as Europe/London.",
  );
}

function systemZone(): Zone | undefined {
  // A container with no zone file uses UTC, and Windows stores its zone elsewhere.
  if (!lstatSync(SYSTEM_ZONE, { throwIfNoEntry: false })) return nodesZone;
  return read(SYSTEM_ZONE);
}

function nodesZone(time: number): number {
  return -new Date(time).getTimezoneOffset() * 60_000;
}

function read(text: string): Zone | undefined {
  try {
    return text.startsWith("/") ? fromFile(text) : named(text);
  } catch {
    return undefined;
  }
}

/** Node cannot read a zone file, so this finds the zone's name from the file's path. */
function fromFile(path: string): Zone | undefined {
  // An image without tzdata may still have the link.
  const target = existsSync(path) ? realpathSync(path) : readlinkSync(path);
  const [, name] = /zoneinfo[^/]*\/(.+)/.exec(target) ?? [];
  if (!existsSync(path)) return name ? named(name) : undefined;
  const zone = name ? named(name) : nodesZone;
  // In a container, the host's zone file is often mounted over a file of another name. So check the
  // zone against the standard offset, which is on the file's last line.
  const standard = offsetIn(readFileSync(path, "latin1").trimEnd().split("\n").at(-1) ?? "");
  const times = [Date.now(), Date.now() + HALF_A_YEAR_MS];
  return times.some((time) => zone?.(time) === standard?.ms) ? zone : undefined;
}

function offsetIn(posix: string): { ms: number; isAll: boolean } | undefined {
  const [found, sign, hours, minutes = "0"] = OFFSET.exec(posix) ?? [];
  if (!found) return undefined;
  // In POSIX, a positive offset is west of Greenwich.
  const ms = (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? 60_000 : -60_000);
  return { ms, isAll: found === posix };
}

function named(timeZone: string): Zone | undefined {
  if (UTC.test(timeZone)) return () => 0;
  const offset = offsetIn(timeZone);
  if (offset?.isAll) return () => offset.ms;
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  // Require the exact letter case, as the C library does, so that the zone is the one that cron
  // uses.
  const known = format.resolvedOptions().timeZone;
  const isMisspelt = known !== timeZone && known.toLowerCase() === timeZone.toLowerCase();
  if (isMisspelt || NODES_OWN.test(timeZone)) return undefined;
  return (time) => {
    const [, sign, hours = "0", minutes = "0"] =
      /([+-])(\d+):(\d+)/.exec(format.format(time)) ?? [];
    return (Number(hours) * 60 + Number(minutes)) * (sign === "-" ? -60_000 : 60_000);
  };
}
