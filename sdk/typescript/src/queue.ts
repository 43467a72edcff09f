/** Acquiring, for however long the caller will wait, without losing the place in the queue. */

import { now, sleepUntil } from "./clock.js";
import { DeniedError, InvalidRequestError, UnreachableError } from "./errors.js";
import type { AcquireOptions } from "./options.js";
import { type Answered, ATTEMPT_MS, attempt, identified, isPassing, Retries } from "./request.js";
import type { Settings } from "./settings.js";
import type { Grant } from "./wire/leases.js";

/** The server allows 60, which is also where many proxies cut an idle request. */
const LONGEST_POLL_SECONDS = 55;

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
): Promise<Answered<Grant>> {
  const identity = identified(request);
  // A wrong URL fails fast. Once the server has been reached, the wait rides out an outage.
  let giveUpAt = now() + settings.timeoutMs;
  const afterTheWait = endsAt + settings.timeoutMs;
  let retries = new Retries();
  for (;;) {
    const poll = Math.ceil(Math.min(Math.max(endsAt - now(), 0) / 1000, LONGEST_POLL_SECONDS));
    const fields = { ...identity, wait_seconds: poll };
    try {
      return await attempt<Grant>(
        settings,
        { method: "POST", path: "leases", proof: "valid_for_ms", fields },
        Math.min(poll * 1000 + ATTEMPT_MS, afterTheWait + 1000 - now()),
      );
    } catch (error) {
      if (error instanceof DeniedError && now() < endsAt) {
        [giveUpAt, retries] = [afterTheWait, new Retries()];
        const retryAt = now() + (error.retry_after_seconds ?? 1) * 1000;
        await sleepUntil(Math.min(retryAt, endsAt), request.signal);
      } else if (isPassing(error)) {
        if (!(error instanceof UnreachableError)) giveUpAt = afterTheWait;
        await retries.pauseOrThrow(error, giveUpAt, request.signal);
      } else {
        throw error;
      }
    }
  }
}
