/** How a hold acquires its leases, up to the moment when its work can start. */

import { progressCall, releaseCall, renewalCall } from "./calls.js";
import { now } from "./clock.js";
import { LeaseLostError, NotFoundError, OutcomeUnknownError } from "./errors.js";
import { giveBackUnused, type Holding, type HoldContext } from "./holding.js";
import { acquireBy, waitEndsAt } from "./queue.js";
import { isTransient, perform } from "./request.js";
import type { Settings } from "./settings.js";
import { Tenure } from "./tenure.js";
import type { Terms } from "./terms.js";
import type { Grant, Timed } from "./wire/leases.js";

/** Gets one lease, or a batch of them, before the wait ends. */
export type Acquirer = (settings: Settings, endsAt: number) => Promise<(Grant & Timed)[]>;

export function queueFor(resource: string, { request }: Terms): Acquirer {
  return async (settings, endsAt) => [await acquireBy(settings, { ...request, resource }, endsAt)];
}

/**
 * Calls each acquirer in turn, within one wait, and renews the leases that it has so far. If one of
 * them is lost meanwhile, it releases all and starts again. After an error it releases all.
 */
export async function gather(
  context: HoldContext,
  terms: Terms,
  acquirers: Acquirer[],
): Promise<Holding[]> {
  const { signal, wait_seconds } = terms.request;
  const endsAt = waitEndsAt(wait_seconds);
  for (;;) {
    const holdings: Holding[] = [];
    let lost: Holding | undefined;
    try {
      for (const acquire of acquirers) {
        const taken = await take(context, terms, acquire, endsAt);
        for (const { grant, tenure } of taken) context.scheduler.add(grant.lease_id, tenure);
        holdings.push(...taken);
        for (const holding of taken) await readLeftOut(holding, signal);
        lost = holdings.find(({ tenure }) => !tenure.running());
        if (lost) break;
      }
      signal?.throwIfAborted();
    } catch (error) {
      await giveBackUnused(holdings);
      throw error;
    }
    if (!lost) return holdings;
    await giveBackUnused(holdings);
    if (now() >= endsAt) lost.tenure.throwIfLost();
  }
}

/** Reads a checkpoint that did not fit the reply, so that the work does not start over. */
async function readLeftOut({ settings, grant }: Holding, signal?: AbortSignal): Promise<void> {
  if (!grant.left_out?.includes("checkpoint")) return;
  const call = progressCall(grant.resource, { run_id: grant.run_id, signal });
  grant.checkpoint = (await perform(settings, call)).checkpoint ?? undefined;
}

async function take(
  context: HoldContext,
  terms: Terms,
  acquire: Acquirer,
  endsAt: number,
): Promise<Holding[]> {
  const { settings } = context;
  for (;;) {
    let grants: (Grant & Timed)[] = [];
    const holdings: Holding[] = [];
    try {
      grants = await acquire(settings, endsAt);
      for (const grant of grants) {
        const tenure = new Tenure(
          grant.resource,
          terms.timing,
          await confirm(settings, terms, grant),
        );
        holdings.push({ ...context, grant, tenure, minHoldSeconds: terms.minHoldSeconds });
      }
    } catch (error) {
      // The lease expired before its grant arrived. No work has started, so it is safe to queue
      // again.
      const ranOut = error instanceof LeaseLostError && error.reason === "expired";
      // A wait with no limit also outlasts a grant that was revoked, or could not be confirmed.
      const unconfirmed =
        grants.length > 0 && (isTransient(error) || error instanceof NotFoundError);
      const goesOn = endsAt === Infinity && (error instanceof LeaseLostError || unconfirmed);
      // A revoked lease's slot stays empty until it is released, and the rest of a batch may be live.
      const revoked = error instanceof LeaseLostError && error.reason === "revoked";
      if (ranOut ? grants.length > 1 : goesOn || revoked) {
        for (const { lease_id } of grants) {
          await perform(settings, releaseCall(lease_id, {})).catch(() => undefined);
        }
      }
      if (goesOn || (ranOut && now() < endsAt)) continue;
      if (error instanceof OutcomeUnknownError) {
        // Replace the server's advice to repeat the request_id, since a hold takes none.
        const advice = "; try again later: any lease that was granted will expire";
        error.message = error.message.replace(/;.*request_id.*/, advice);
      }
      throw error;
    }
    const short = holdings.find(({ tenure }) => !tenure.running());
    if (!short) return holdings;
    await giveBackUnused(holdings);
    throw new LeaseLostError(
      `The lease on ${JSON.stringify(short.grant.resource)} has less time left than its margin:` +
        " fit ttl_seconds to the network's delay and the policy's max_hold_seconds.",
      "deadline",
    );
  }
}

/** Returns the deadline. A grant that was slow to arrive is renewed first. */
async function confirm(
  settings: Settings,
  { request, timing }: Terms,
  grant: Grant & Timed,
): Promise<number> {
  let latest: Timed = grant;
  if (grant.seconds_left * 1000 <= (timing.ttlMs * 2) / 3) {
    latest = await perform(
      settings,
      renewalCall(grant.lease_id, { signal: request.signal }),
      timing,
    );
  }
  return now() + latest.seconds_left * 1000;
}
