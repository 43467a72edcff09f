/** Turns the values that callers pass into what the API takes, or says why it cannot. */

import { types } from "node:util";

import { InvalidRequestError } from "./errors.js";

/** The text of a name or id: a string, or a value that JSON writes as one, such as a `URL`. */
export function nameOf(field: string, value: unknown): string {
  const text: unknown = typeof value === "object" ? JSON.parse(JSON.stringify(value)) : value;
  if (typeof text !== "string") throw new InvalidRequestError(`${field} must be text.`, field);
  // URLs and UTF-8 would replace a lone surrogate, and so change the name.
  if (/\p{Surrogate}/u.test(text)) {
    throw new InvalidRequestError(`${field} has half of a surrogate pair.`, field);
  }
  return text;
}

/** Copies through JSON, and refuses values that would change, such as NaN (null) or a Map ({}). */
export function jsonCopy(field: string, value: unknown): unknown {
  function check(this: Record<string, unknown>, key: string, member: unknown): unknown {
    // Methods inside an object are left out, as everyone expects of JSON.
    const bare = key === "" && ["function", "symbol"].includes(typeof member);
    const kind = bare ? typeof member : lostInJson(member, this[key]);
    if (kind === undefined) return member;
    const place = key === "" ? "" : ` (at ${JSON.stringify(key)})`;
    throw new InvalidRequestError(`${field} cannot be sent: JSON has no ${kind}${place}.`, field);
  }
  return JSON.parse(JSON.stringify(value ?? null, check));
}

/**
 * Names the kind of a value that JSON cannot carry. `original` is the value before its `toJSON`. It
 * avoids `instanceof`, which fails under Jest.
 */
function lostInJson(value: unknown, original: unknown): string | undefined {
  if (typeof value === "number" && !Number.isFinite(value)) return String(value);
  if (value === null && types.isDate(original)) return "invalid Date";
  if (types.isMap(value)) return "Map";
  if (types.isSet(value)) return "Set";
  if (types.isPromise(value)) return "Promise";
  if (types.isAnyArrayBuffer(value)) return "ArrayBuffer";
  return undefined;
}

/** Reads a boolean. It parses text too, since the string "false" would count as true. */
export function switchOf(field: string, value: boolean | string | null | undefined): boolean {
  const word = String(value ?? "")
    .trim()
    .toLowerCase();
  if (!["true", "1", "false", "0", ""].includes(word)) {
    throw new InvalidRequestError(`${field} must be true or false.`, field);
  }
  return word === "true" || word === "1";
}

export function namesOf(resources: readonly string[]): string[] {
  if (!Array.isArray(resources)) {
    throw new InvalidRequestError("resources must be an array of names.", "resources");
  }
  return Array.from(resources, (name) => nameOf("resources", name));
}

/** Whether an option is set. 0 and false are values. */
export function isGiven<T>(value: T): value is NonNullable<T> {
  return value !== undefined && value !== null;
}
