/** Runs work under a lease, and records how it ended. */

import { types } from "node:util";

import { InvalidRequestError, LeaseLostError } from "./errors.js";
import { giveBack, type Holding, type Keeper, release, start, take } from "./holding.js";
import type { Lease } from "./lease.js";
import type { HoldOptions } from "./options.js";
import { runIdFor } from "./periods.js";
import { checkedTiming } from "./tenure.js";
import { checkWork, refuseGenerator, warnOnExit } from "./unfinished.js";
import { switchOf } from "./values.js";
import type { Release } from "./wire/leases.js";

export type Work<T> = (lease: Lease) => T | Promise<T>;

export async function hold<T>(
  keeper: Keeper,
  resource: string,
  holdOptions: HoldOptions,
  work: Work<T>,
): Promise<T> {
  checkWork(work);
  const { once: given, margin_seconds, ttl_seconds = 60, ...options } = withRunId(holdOptions);
  const once = switchOf("once", given);
  if (once && (options.mode === "shared" || (options.paths && !options.paths.includes(".")))) {
    throw new InvalidRequestError(
      "A shared lease, or one on paths, cannot complete the whole name, so it cannot have once. " +
        "Give the job a name of its own.",
      "once",
    );
  }
  if (options.max_attempts && !once) {
    throw new InvalidRequestError(
      "max_attempts counts the tries at one job, so it needs once or once_per.",
      "max_attempts",
    );
  }
  const timing = checkedTiming(ttl_seconds, margin_seconds);
  const request = { ...options, resource, ttl_seconds, unless_completed: once };
  const holding = await take(keeper, request, timing);
  const settled = once ? warnOnExit(holding.grant.resource) : undefined;
  try {
    return await run(holding, work, once, options.signal);
  } finally {
    settled?.();
  }
}

/** The run is named before the wait, which may last into the next period. */
function withRunId({ once_per, ...options }: HoldOptions): Omit<HoldOptions, "once_per"> {
  if (once_per === undefined || once_per === null) return options;
  if (options.run_id !== undefined && options.run_id !== null) {
    throw new InvalidRequestError("once_per makes the run_id: give only one of them.", "once_per");
  }
  return { ...options, once: true, run_id: runIdFor(once_per) };
}

async function run<T>(
  holding: Holding,
  work: Work<T>,
  once: boolean,
  signal: AbortSignal | undefined,
): Promise<T> {
  const { grant, tenure } = holding;
  let lease: Lease, value: T;
  try {
    lease = start(holding, signal);
    value = await work(lease);
    if (once) refuseGenerator(value);
    // Work that was told to stop may have returned early, so it does not count as done.
    tenure.end();
    tenure.throwIfLost();
    signal?.throwIfAborted();
  } catch (error) {
    tenure.end();
    // For a service, being told to stop is no failure.
    const hasFailed = once || Boolean(grant.run_id) || !signal?.aborted;
    await giveBack(holding, hasFailed ? typeName(error) : undefined);
    // Node's own APIs wrap a signal's reason in an AbortError.
    if ((error as Error | null | undefined)?.name === "AbortError") tenure.throwIfLost();
    throw error;
  }

  // A plain release that fails only leaves the lease to expire. A completion must be recorded.
  const released = once ? await complete(holding, lease.result) : await giveBack(holding);
  if (released?.status === "NOT_ACTIVE") {
    const message = `The lease on ${JSON.stringify(grant.resource)} had ended before the work did.`;
    throw new LeaseLostError(message, released.reason);
  }
  return value;
}

/** Never the message or the thrown value, which may hold a secret. */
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
    // Only the result is at fault. The job is done and must not run again.
    if (error instanceof InvalidRequestError || error instanceof TypeError) {
      await release(holding, { outcome: "completed" });
    }
    throw error;
  }
}
