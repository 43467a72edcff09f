/** Runs work under its leases, and records how it ended. */

import { types } from "node:util";

import { InvalidRequestError, LeaseLostError } from "./errors.js";
import { giveBack, type Holding, type HoldContext, release, start, startGroup } from "./holding.js";
import type { Lease, LeaseGroup } from "./lease.js";
import type { CampaignOptions, HoldOptions } from "./options.js";
import { gather, queueFor } from "./taking.js";
import { checkedTerms, type Terms } from "./terms.js";
import { checkWork, refuseGenerator, warnOnExit } from "./unfinished.js";
import type { Release } from "./wire/leases.js";

export type Work<T> = (lease: Lease) => T | Promise<T>;
export type GroupWork<T> = (group: LeaseGroup) => T | Promise<T>;

const ANOTHER_WAS_LOST = "lease lost: another in its group";

export async function hold<T>(
  context: HoldContext,
  resource: string,
  options: HoldOptions,
  work: Work<T>,
): Promise<T> {
  checkWork(work);
  const terms = checkedTerms(options);
  const holdings = await gather(context, terms, [queueFor(resource, terms)]);
  return run(holdings, terms, ({ leases }) => work(leases[0] as Lease));
}

/** Leader election: yields a lease for each term, and queues again between terms. */
export async function* campaign(
  context: HoldContext,
  resource: string,
  options: CampaignOptions,
): AsyncGenerator<Lease, void, undefined> {
  if ("wait_seconds" in options) {
    const message = "A campaign takes no wait_seconds: to end it, abort its signal.";
    throw new InvalidRequestError(message, "wait_seconds");
  }
  const terms = checkedTerms({ ...options, wait_seconds: Infinity });
  if (terms.once)
    throw new InvalidRequestError("A campaign has no end, so it cannot have once.", "once");
  for (;;) {
    const [holding] = (await gather(context, terms, [queueFor(resource, terms)])) as [Holding];
    try {
      yield start(holding, options.signal);
    } finally {
      holding.tenure.end();
      await giveBack(holding);
    }
  }
}

export async function run<T>(holdings: Holding[], terms: Terms, work: GroupWork<T>): Promise<T> {
  const settled = terms.once ? holdings.map(({ grant }) => warnOnExit(grant.resource)) : [];
  try {
    return await runAndRelease(holdings, terms, work);
  } finally {
    for (const settle of settled) settle();
  }
}

async function runAndRelease<T>(
  holdings: Holding[],
  { once, request }: Terms,
  work: GroupWork<T>,
): Promise<T> {
  const tenures = holdings.map(({ tenure }) => tenure);
  let leases: Lease[], value: T;
  try {
    const group = startGroup(holdings, request.signal);
    leases = [...group.leases];
    value = await work(group);
    if (once) refuseGenerator(value);
    // Work that was told to stop may have returned early, so it does not count as done.
    for (const tenure of tenures) tenure.end();
    for (const tenure of tenures) tenure.throwIfLost();
    request.signal?.throwIfAborted();
  } catch (error) {
    for (const tenure of tenures) tenure.end();
    const lost = tenures.find((tenure) => tenure.state === "lost");
    // For a service, being told to stop is no failure.
    const hasFailed = once || Boolean(request.run_id) || !request.signal?.aborted;
    const failure = lost ? ANOTHER_WAS_LOST : hasFailed ? typeName(error) : undefined;
    for (const holding of holdings) await giveBack(holding, failure);
    // Node's own APIs wrap a signal's reason in an AbortError.
    if ((error as Error | null | undefined)?.name === "AbortError") lost?.throwIfLost();
    throw error;
  }

  // Try every release. Once a release finds that its lease was lost, complete no further lease.
  const errors: unknown[] = [];
  for (const [index, holding] of holdings.entries()) {
    if (errors.some((error) => error instanceof LeaseLostError))
      await giveBack(holding, ANOTHER_WAS_LOST);
    else
      await finish(holding, once, leases[index]?.result).catch((error: unknown) =>
        errors.push(error),
      );
  }
  if (errors.length > 0) throw errors[0];
  return value;
}

async function finish(holding: Holding, once: boolean, result: unknown): Promise<void> {
  // A plain release that fails only leaves the lease to expire. A completion must be recorded.
  const released = once ? await complete(holding, result) : await giveBack(holding);
  if (released?.status === "NOT_ACTIVE") {
    const message = `The lease on ${JSON.stringify(holding.grant.resource)} had ended before the work did.`;
    throw new LeaseLostError(message, released.reason);
  }
}

/** Names the error's type, but never its message or the thrown value, which may hold a secret. */
function typeName(error: unknown): string {
  if (!(error instanceof Error || types.isNativeError(error))) return typeof error;
  // A subclass is named "Error" unless it says otherwise.
  const name: unknown = error.name === "Error" ? error.constructor.name : error.name;
  return typeof name === "string" && name ? name.slice(0, 100) : "Error";
}

async function complete(holding: Holding, result: unknown): Promise<Release> {
  try {
    return await release(holding, { outcome: "completed", result });
  } catch (error) {
    // The result was refused. Release without it, so that finished work does not run again.
    if (error instanceof InvalidRequestError || error instanceof TypeError) {
      await release(holding, { outcome: "completed" });
    }
    throw error;
  }
}
