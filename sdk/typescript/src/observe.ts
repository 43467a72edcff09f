/** Follows a resource's status as it changes. */

import { now, sleepUntil } from "./clock.js";
import { QuotaExceededError, RateLimitedError } from "./errors.js";
import { isTlsFailure, warn } from "./failures.js";
import type { Abortable, RunOptions, WaitOptions } from "./options.js";
import { LONGEST_POLL_SECONDS } from "./queue.js";
import { isTransient, onResource, perform, QUOTA_PAUSE_MS, Retries } from "./request.js";
import type { Settings } from "./settings.js";
import type { ResourceStatus, WaitResult } from "./wire/resources.js";

/** The least time from a call that found no change to the next. */
const POLL_MS = 1000;

export function status(
  settings: Settings,
  resource: string,
  fields: RunOptions,
): Promise<ResourceStatus> {
  const target = onResource(resource, "status");
  return perform<ResourceStatus>(settings, {
    method: "GET",
    ...target,
    requiredField: "version",
    fields,
  });
}

export function wait(
  settings: Settings,
  resource: string,
  fields: WaitOptions,
): Promise<WaitResult> {
  const waitsMs = Math.min(Math.max(fields.timeout_seconds || 10, 0), 60) * 1000;
  const target = onResource(resource, "wait");
  return perform<WaitResult>(settings, {
    method: "POST",
    ...target,
    requiredField: "timed_out",
    fields,
    waitsMs,
  });
}

export async function* observe(
  settings: Settings,
  resource: string,
  options: Abortable,
): AsyncGenerator<ResourceStatus, void, undefined> {
  let seen: string | undefined;
  for (;;) {
    const askedAt = now();
    const latest = await throughOutages(resource, seen !== undefined, options, () =>
      nextStatus(settings, resource, seen, options),
    );
    if (latest.version === seen) {
      await sleepUntil(askedAt + POLL_MS, options.signal);
    } else {
      seen = latest.version;
      yield latest;
    }
  }
}

async function nextStatus(
  settings: Settings,
  resource: string,
  changed_since: string | undefined,
  options: Abortable,
): Promise<ResourceStatus> {
  if (!changed_since) return status(settings, resource, options);
  const fields = { ...options, changed_since, timeout_seconds: LONGEST_POLL_SECONDS };
  const latest: ResourceStatus & Partial<WaitResult> = await wait(settings, resource, fields);
  delete latest.timed_out;
  return latest;
}

async function throughOutages(
  resource: string,
  reached: boolean,
  { signal }: Abortable,
  ask: () => Promise<ResourceStatus>,
): Promise<ResourceStatus> {
  const retries = new Retries();
  for (let warned = false, warnedOfQuota = false; ;) {
    try {
      return await ask();
    } catch (error) {
      if (error instanceof QuotaExceededError) {
        const waiting = `Waiting for units, to observe ${JSON.stringify(resource)}.`;
        if (!warnedOfQuota) warn(waiting, error);
        warnedOfQuota = true;
        await sleepUntil(now() + QUOTA_PAUSE_MS, signal);
        continue;
      }
      // A wrong certificate or scheme is no outage.
      if (!isTransient(error) || (!reached && isTlsFailure(error))) throw error;
      if (!warned && !(error instanceof RateLimitedError)) {
        const trying = `Still trying to observe ${JSON.stringify(resource)}.`;
        warn(trying, error);
        warned = true;
      }
      await sleepUntil(retries.nextAttemptAt(error), signal);
    }
  }
}
