/** The steps that `hold` and `campaign` share: take a lease, keep it alive, give it back. */

import { releaseCall, renewalCall } from "./calls.js";
import { now } from "./clock.js";
import { LeaseLostError, NotFoundError, OutcomeUnknownError } from "./errors.js";
import { Lease } from "./lease.js";
import type { AcquireOptions, ReleaseOptions } from "./options.js";
import { acquireBy, waitEndsAt } from "./queue.js";
import { isPassing, perform } from "./request.js";
import type { Scheduler } from "./scheduler.js";
import type { Settings } from "./settings.js";
import { Tenure, type Timing } from "./tenure.js";
import type { Grant, Release } from "./wire/leases.js";

/** What all the holds of one client share. */
export interface Keeper {
  settings: Settings;
  scheduler: Scheduler;
}

export interface Holding extends Keeper {
  grant: Grant;
  tenure: Tenure;
}

export async function take(
  keeper: Keeper,
  request: AcquireOptions & { resource: string },
  timing: Timing,
): Promise<Holding> {
  const { settings } = keeper;
  const endsAt = waitEndsAt(request.wait_seconds);
  for (;;) {
    let grant: Grant | undefined, deadline: number;
    try {
      const granted = await acquireBy(settings, request, endsAt);
      grant = granted.reply;
      deadline = granted.sentAt + grant.valid_for_ms;
      if (deadline - now() <= (timing.ttlMs * 2) / 3) {
        // The reply was slow. Make sure of the lease before any work starts.
        const sentAt = now();
        const call = renewalCall(grant.lease_id, { signal: request.signal });
        deadline = sentAt + (await perform(settings, call, timing)).valid_for_ms;
      }
    } catch (error) {
      // It ran out on the way here. No work has started, so it is safe to queue again.
      if (error instanceof LeaseLostError && error.reason === "expired" && now() < endsAt) continue;
      // A wait with no limit also outlasts a grant that was revoked, or could not be confirmed.
      const unconfirmed = grant && (isPassing(error) || error instanceof NotFoundError);
      const goesOn = endsAt === Infinity && (error instanceof LeaseLostError || unconfirmed);
      // A revoked lease's slot stays empty until it is released, or would have expired.
      if (grant && (goesOn || (error instanceof LeaseLostError && error.reason === "revoked"))) {
        await perform(settings, releaseCall(grant.lease_id, {})).catch(() => undefined);
      }
      if (goesOn) continue;
      if (error instanceof OutcomeUnknownError) {
        // The server's advice, after the cause, is to repeat a request_id. A hold takes none.
        const advice = "; try again later: any lease that was granted will expire";
        error.message = error.message.replace(/;.*request_id.*/, advice);
      }
      throw error;
    }
    const holding = { ...keeper, grant, tenure: new Tenure(grant.resource, timing, deadline) };
    if (holding.tenure.running()) return holding;
    await giveBack(holding);
    throw new LeaseLostError(
      `The lease on ${JSON.stringify(grant.resource)} has less time left than its margin:` +
        " fit ttl_seconds to the network's delay and the policy's max_hold_seconds.",
      "deadline",
    );
  }
}

/** Renews the lease until its tenure ends, and gives the work's view of it. */
export function start(
  { settings, scheduler, grant, tenure }: Holding,
  signal: AbortSignal | undefined,
): Lease {
  signal?.throwIfAborted();
  const stop = new AbortController();
  consultClock(stop.signal, tenure);
  const cancel = () => {
    stop.abort(signal?.reason);
  };
  signal?.addEventListener("abort", cancel);
  tenure.over.addEventListener("abort", () => {
    signal?.removeEventListener("abort", cancel);
    stop.abort(tenure.over.reason);
  });
  scheduler.add(grant.lease_id, tenure);
  return new Lease(settings, grant, tenure, stop.signal);
}

/** Makes the signal right at once after the event loop was blocked, before any timer has run. */
function consultClock(signal: AbortSignal, tenure: Tenure): void {
  const inherited = Object.getPrototypeOf(signal) as AbortSignal;
  for (const name of ["aborted", "reason", "throwIfAborted"]) {
    Object.defineProperty(signal, name, {
      configurable: true,
      get(): unknown {
        tenure.running();
        return Reflect.get(inherited, name, signal);
      },
    });
  }
}

/** Releases with no completion. `failure` names how the work failed, if it did. */
export async function giveBack(holding: Holding, failure?: string): Promise<Release | undefined> {
  const { tenure, grant } = holding;
  const isLost = tenure.state === "lost";
  if (isLost) {
    // The server knows of every loss but those that the holder decided on.
    const { reason } = tenure.over.reason as LeaseLostError;
    failure = ["deadline", "max_hold"].includes(reason) ? `lease lost: ${reason}` : undefined;
  }
  try {
    return await release(holding, failure ? { outcome: "failed", result: { error: failure } } : {});
  } catch (error) {
    const left = `The lease on ${JSON.stringify(grant.resource)} may be left to expire.`;
    if (!isLost) process.emitWarning(`${left} ${(error as Error).message}`, "FencepostWarning");
    return undefined;
  }
}

export function release(
  { settings, grant, tenure }: Holding,
  fields: ReleaseOptions = {},
): Promise<Release> {
  // Past the deadline there is little left to release.
  const totalMs = Math.min(settings.timeoutMs, Math.max(tenure.msLeft(), 2000));
  const attemptMs = Math.max(totalMs / 3, 2000);
  return perform(settings, releaseCall(grant.lease_id, fields), { totalMs, attemptMs });
}
