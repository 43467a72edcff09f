/** `holdAny` and `holdAll`: which calls acquire their leases, and which options they refuse. */

import { Buffer } from "node:buffer";

import { InvalidRequestError } from "./errors.js";
import { type GroupWork, run } from "./hold.js";
import type { HoldContext } from "./holding.js";
import type { HoldAllOptions, HoldAnyOptions } from "./options.js";
import { batchBy } from "./queue.js";
import { type Acquirer, gather, queueFor } from "./taking.js";
import { checkedTerms, type Terms } from "./terms.js";
import { checkWork } from "./unfinished.js";
import { isGiven, namesOf } from "./values.js";

const MAX_NAMES = 32;
const NOT_IN_A_BATCH = ["capacity", "mode", "paths", "priority", "supersede"];

export async function holdAny<T>(
  context: HoldContext,
  resources: readonly string[],
  { count, ...options }: HoldAnyOptions,
  work: GroupWork<T>,
): Promise<T> {
  checkWork(work);
  refuse(options, NOT_IN_A_BATCH, "holdAny takes whole names, exclusively and with no queue");
  const terms = checkedTerms(options);
  return run(
    await gather(context, terms, [batchOf(namesOf(resources), terms, count ?? 1)]),
    terms,
    work,
  );
}

export async function holdAll<T>(
  context: HoldContext,
  resources: readonly string[],
  options: HoldAllOptions,
  work: GroupWork<T>,
): Promise<T> {
  checkWork(work);
  refuse(
    options,
    ["once", "once_per", "max_attempts"],
    "Progress belongs to one name, and holdAll has several",
  );
  refuse(options, ["count"], "holdAll takes every name");
  const names = namesOf(resources);
  if (names.length < 1 || names.length > MAX_NAMES || new Set(names).size < names.length) {
    throw new InvalidRequestError(
      `resources must be 1 to ${String(MAX_NAMES)} different names.`,
      "resources",
    );
  }
  const terms = checkedTerms(options);
  let acquirers = [batchOf(names, terms)];
  if (options.wait_seconds || firstGiven(options, [...NOT_IN_A_BATCH, "run_id"])) {
    refuse(options, ["request_id"], "holdAll takes these names one by one");
    // Every SDK takes the names in UTF-8 byte order, so that two holds cannot deadlock.
    const sorted = [...names].sort((a, b) => Buffer.compare(Buffer.from(a), Buffer.from(b)));
    acquirers = sorted.map((name) => queueFor(name, terms));
  }
  const holdings = await gather(context, terms, acquirers);
  holdings.sort((a, b) => names.indexOf(a.grant.resource) - names.indexOf(b.grant.resource));
  return run(holdings, terms, work);
}

function batchOf(names: string[], { request }: Terms, count?: number): Acquirer {
  // The server refuses a field that a batch does not have, even as null.
  const given = Object.entries({ ...request, count, wait_seconds: undefined }).filter(([, value]) =>
    isGiven(value),
  );
  return async (settings, endsAt) =>
    (await batchBy(settings, names, Object.fromEntries(given), endsAt)).leases;
}

function refuse(options: object, fields: string[], why: string): void {
  const field = firstGiven(options, fields);
  if (field) throw new InvalidRequestError(`${why}, so it cannot have ${field}.`, field);
}

function firstGiven(options: object, fields: string[]): string | undefined {
  return fields.find((field) => {
    const value: unknown = Reflect.get(options, field);
    return isGiven(value) && value !== false;
  });
}
