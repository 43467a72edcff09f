/** The steps that holds and campaigns share once they have their leases: start, and give back. */

import { setMaxListeners } from "node:events";

import { releaseCall } from "./calls.js";
import type { LeaseLostError } from "./errors.js";
import { warn } from "./failures.js";
import { Lease, LeaseGroup } from "./lease.js";
import type { ReleaseOptions } from "./options.js";
import { perform } from "./request.js";
import type { Scheduler } from "./scheduler.js";
import type { Settings } from "./settings.js";
import type { Tenure } from "./tenure.js";
import type { Grant, Release } from "./wire/leases.js";

/** What all the holds of one client share. */
export interface HoldContext {
  settings: Settings;
  scheduler: Scheduler;
}

export interface Holding extends HoldContext {
  grant: Grant;
  tenure: Tenure;
  minHoldSeconds: number | undefined;
}

/** Makes the `Lease` that the work sees. */
export function start(
  { settings, grant, tenure }: Holding,
  signal: AbortSignal | undefined,
): Lease {
  return new Lease(settings, grant, tenure, stopSignal([tenure], signal));
}

/** Makes the `LeaseGroup` that the work sees. Each lease's signal follows the group's. */
export function startGroup(holdings: Holding[], signal: AbortSignal | undefined): LeaseGroup {
  const tenures = holdings.map(({ tenure }) => tenure);
  const stop = stopSignal(tenures, signal);
  setMaxListeners(holdings.length + 10, stop);
  return new LeaseGroup(
    holdings.map((holding) => start(holding, stop)),
    stop,
  );
}

/** Aborted with the caller's signal, or when any of the tenures is over. */
function stopSignal(tenures: Tenure[], signal: AbortSignal | undefined): AbortSignal {
  signal?.throwIfAborted();
  const stop = new AbortController();
  consultClock(stop.signal, tenures);
  const cancel = () => {
    stop.abort(signal?.reason);
  };
  signal?.addEventListener("abort", cancel);
  for (const { over } of tenures) {
    over.addEventListener("abort", () => {
      signal?.removeEventListener("abort", cancel);
      stop.abort(over.reason);
    });
    if (over.aborted) stop.abort(over.reason);
  }
  return stop.signal;
}

/**
 * Makes the signal check the clock when it is read, so it shows a loss before any timer has run.
 */
function consultClock(signal: AbortSignal, tenures: Tenure[]): void {
  const inherited = Object.getPrototypeOf(signal) as AbortSignal;
  for (const name of ["aborted", "reason", "throwIfAborted"]) {
    Object.defineProperty(signal, name, {
      configurable: true,
      get(): unknown {
        for (const tenure of tenures) tenure.running();
        return Reflect.get(inherited, name, signal);
      },
    });
  }
}

/** Releases with no completion. `failure` names how the work failed, if it did. */
export async function giveBack(holding: Holding, failure?: string): Promise<Release | undefined> {
  const { tenure } = holding;
  if (tenure.state === "lost") {
    // Record a failure only for a loss that the client detected. The server knows of the others.
    const { reason } = tenure.over.reason as LeaseLostError;
    failure = ["deadline", "max_hold"].includes(reason) ? `lease lost: ${reason}` : undefined;
  }
  return tryRelease(holding, failure ? { outcome: "failed", result: { error: failure } } : {});
}

/** Releases leases whose work never started, with no outcome and no minimum hold. */
export async function giveBackUnused(holdings: Holding[]): Promise<void> {
  for (const { tenure } of holdings) tenure.end();
  for (const holding of holdings) await tryRelease(holding, { min_hold_seconds: undefined });
}

async function tryRelease(holding: Holding, fields: ReleaseOptions): Promise<Release | undefined> {
  const { tenure, grant } = holding;
  try {
    return await release(holding, fields);
  } catch (error) {
    const isLost = tenure.state === "lost";
    const left = `The lease on ${JSON.stringify(grant.resource)} may be left to expire.`;
    if (!isLost) warn(left, error as Error);
    return undefined;
  }
}

export function release(
  { settings, grant, tenure, minHoldSeconds }: Holding,
  fields: ReleaseOptions,
): Promise<Release> {
  // Retry until the deadline, when the lease expires anyway, but for at least 2 s.
  const totalMs = Math.min(settings.timeoutMs, Math.max(tenure.msLeft(), 2000));
  const attemptMs = Math.max(totalMs / 3, 2000);
  const call = releaseCall(grant.lease_id, { min_hold_seconds: minHoldSeconds, ...fields });
  return perform(settings, call, { totalMs, attemptMs });
}
