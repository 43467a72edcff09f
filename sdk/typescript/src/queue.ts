/** Acquiring, for however long the caller will wait, without losing the place in the queue. */

import { batchCall } from "./calls.js";
import { now, sleepUntil } from "./clock.js";
import {
  DeniedError,
  InvalidRequestError,
  QuotaExceededError,
  RateLimitedError,
} from "./errors.js";
import { isTlsFailure, warn } from "./failures.js";
import type { AcquireOptions, BatchOptions } from "./options.js";
import {
  ATTEMPT_MS,
  attempt,
  type Call,
  checkedFields,
  withRequestId,
  isTransient,
  QUOTA_PAUSE_MS,
  Retries,
} from "./request.js";
import type { Settings } from "./settings.js";
import { nameOf } from "./values.js";
import type { BatchGrant, Grant, Timed } from "./wire/leases.js";

/** The longest wait in one request. The server allows 60 s, but many proxies cut a request then. */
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
): Promise<Grant & Timed> {
  const resource = nameOf("resource", request.resource);
  const identity = withRequestId(checkedFields({ ...request, resource, wait_seconds: undefined }));
  const nextCall = (): Call<Grant & Timed> => {
    const poll = Math.ceil(Math.min(Math.max(endsAt - now(), 0) / 1000, LONGEST_POLL_SECONDS));
    const fields = { ...identity, wait_seconds: poll };
    const echoes = { resource };
    return {
      method: "POST",
      path: "leases",
      requiredField: "valid_for_ms",
      fields,
      echoes,
      waitsMs: poll * 1000,
    };
  };
  try {
    return await retryUntilGranted(
      settings,
      JSON.stringify(resource),
      nextCall,
      (ms) => ms,
      endsAt,
    );
  } catch (error) {
    const hadPlace = error instanceof DeniedError && error.queue_position;
    throw hadPlace && !request.request_id ? withoutRequestIdAdvice(error, resource) : error;
  }
}

/** A batch has no place in a queue, so it asks again, less and less often. */
export function batchBy(
  settings: Settings,
  resources: string[],
  options: BatchOptions,
  endsAt: number,
): Promise<BatchGrant<Grant & Timed>> {
  const call = batchCall(resources, checkedFields(options));
  let backoffMs = 250;
  const pauseMs = (retryAfterMs: number) => {
    backoffMs = Math.min(backoffMs * 2, 8000);
    return Math.min(backoffMs, retryAfterMs || backoffMs) * (0.5 + Math.random() / 2);
  };
  return retryUntilGranted(
    settings,
    `a batch of ${String(resources.length)} names`,
    () => call,
    pauseMs,
    endsAt,
  );
}

/** Repeats a call through denials and outages, until the wait ends. */
async function retryUntilGranted<Reply>(
  settings: Settings,
  subject: string,
  nextCall: () => Call<Reply>,
  pauseMs: (retryAfterMs: number) => number,
  endsAt: number,
): Promise<Reply> {
  const afterTheTimeout = now() + settings.timeoutMs;
  const afterTheWait = endsAt + settings.timeoutMs;
  let [retries, reached, warned] = [new Retries(settings), false, false];
  let warnedOfQuota = false;
  for (;;) {
    const [call, isWaiting] = [nextCall(), now() < endsAt];
    const { signal } = call.fields;
    const timeoutMs = Math.min((call.waitsMs ?? 0) + ATTEMPT_MS, afterTheWait + 1000 - now());
    try {
      return (await attempt(settings, call, timeoutMs)).reply;
    } catch (error) {
      if (error instanceof DeniedError && now() < endsAt) {
        [retries, reached] = [new Retries(settings), true];
        const retryAt = now() + pauseMs((error.retry_after_seconds ?? 1) * 1000);
        await sleepUntil(Math.min(retryAt, endsAt), signal);
      } else if (error instanceof QuotaExceededError && endsAt === Infinity) {
        const waiting = `Waiting for units, to acquire ${subject}.`;
        if (!warnedOfQuota) warn(waiting, error);
        reached = warnedOfQuota = true;
        await sleepUntil(now() + QUOTA_PAUSE_MS, signal);
      } else if (!isTransient(error)) {
        throw error;
      } else if (!reached && isTlsFailure(error)) {
        // A wrong certificate or scheme is no outage, so it gets only the timeout, not the wait.
        await retries.pauseOrThrow(error, afterTheTimeout, signal);
      } else {
        if (isWaiting && !warned && !(error instanceof RateLimitedError)) {
          const waiting = `Still trying for ${subject}, until the wait runs out.`;
          warn(waiting, error);
          warned = true;
        }
        await retries.pauseOrThrow(error, afterTheWait, signal);
      }
    }
  }
}

/** Replaces the server's advice to repeat the request_id, since the caller never saw that id. */
function withoutRequestIdAdvice(denial: DeniedError, resource: string): DeniedError {
  const message =
    `${JSON.stringify(resource)} was still busy when the wait ran out: try again later, or give` +
    " a longer wait_seconds.";
  return Object.assign(new DeniedError(message), denial);
}
