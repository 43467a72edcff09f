/** Acquiring, for however long the caller will wait, without losing the place in the queue. */

import { now, sleepUntil } from "./clock.js";
import {
  DeniedError,
  InvalidRequestError,
  QuotaExceededError,
  RateLimitedError,
} from "./errors.js";
import { isTlsFailure } from "./failures.js";
import type { AcquireOptions } from "./options.js";
import {
  type Answered,
  ATTEMPT_MS,
  attempt,
  checkedFields,
  identified,
  isPassing,
  QUOTA_PAUSE_MS,
  Retries,
} from "./request.js";
import type { Settings } from "./settings.js";
import { nameOf } from "./values.js";
import type { Grant, Timed } from "./wire/leases.js";

/** The server allows 60, which is also where many proxies cut an idle request. */
export const LONGEST_POLL_SECONDS = 55;

export function waitEndsAt(waitSeconds = 0): number {
  if (!(waitSeconds >= 0)) {
    throw new InvalidRequestError("wait_seconds must be 0 or more.", "wait_seconds");
  }
  return now() + waitSeconds * 1000;
}

export async function acquireBy(
  settings: Settings,
  request: AcquireOptions & { resource: string },
  endsAt: number,
): Promise<Answered<Grant & Timed>> {
  const resource = nameOf("resource", request.resource);
  const identity = identified(checkedFields({ ...request, resource, wait_seconds: undefined }));
  const afterTheTimeout = now() + settings.timeoutMs;
  const afterTheWait = endsAt + settings.timeoutMs;
  let [retries, reached, warned] = [new Retries(settings), false, false];
  let warnedOfQuota = false;
  for (;;) {
    const poll = Math.ceil(Math.min(Math.max(endsAt - now(), 0) / 1000, LONGEST_POLL_SECONDS));
    const fields = { ...identity, wait_seconds: poll };
    try {
      return await attempt<Grant & Timed>(
        settings,
        {
          method: "POST",
          path: "leases",
          proof: "valid_for_ms",
          fields,
          echoes: { resource },
          waitsMs: poll * 1000,
        },
        Math.min(poll * 1000 + ATTEMPT_MS, afterTheWait + 1000 - now()),
      );
    } catch (error) {
      if (error instanceof DeniedError && now() < endsAt) {
        [retries, reached] = [new Retries(settings), true];
        const retryAt = now() + (error.retry_after_seconds ?? 1) * 1000;
        await sleepUntil(Math.min(retryAt, endsAt), request.signal);
      } else if (error instanceof DeniedError && error.queue_position && !request.request_id) {
        throw withoutRequestIdAdvice(error, resource);
      } else if (error instanceof QuotaExceededError && endsAt === Infinity) {
        const waiting = `Waiting for units, to acquire ${JSON.stringify(resource)}.`;
        if (!warnedOfQuota) process.emitWarning(`${waiting} ${error.message}`, "FencepostWarning");
        reached = warnedOfQuota = true;
        await sleepUntil(now() + QUOTA_PAUSE_MS, request.signal);
      } else if (!isPassing(error)) {
        throw error;
      } else if (!reached && isTlsFailure(error)) {
        // The wait rides out an outage. A wrong certificate or scheme is no outage.
        await retries.pauseOrThrow(error, afterTheTimeout, request.signal);
      } else {
        if (poll > 0 && !warned && !(error instanceof RateLimitedError)) {
          const waiting = `Still trying for ${JSON.stringify(resource)}, until the wait runs out.`;
          process.emitWarning(`${waiting} ${error.message}`, "FencepostWarning");
          warned = true;
        }
        await retries.pauseOrThrow(error, afterTheWait, request.signal);
      }
    }
  }
}

/** The server's advice is to send the request_id again, and the caller has none. */
function withoutRequestIdAdvice(denial: DeniedError, resource: string): DeniedError {
  const message =
    `${JSON.stringify(resource)} was still busy when the wait ran out: try again later, or give` +
    " a longer wait_seconds.";
  return Object.assign(new DeniedError(message), denial);
}
