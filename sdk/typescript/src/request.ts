/** One logical call: sent again, unchanged, until it is answered or its time is up. */

import { now, sleepUntil } from "./clock.js";
import {
  type FencepostError,
  InvalidRequestError,
  OutcomeUnknownError,
  RateLimitedError,
  UnreachableError,
} from "./errors.js";
import type { Abortable } from "./options.js";
import { noReply, readReply } from "./replies.js";
import type { Settings } from "./settings.js";

/** The server answers within 5 s, with a 503 if it must. */
export const ATTEMPT_MS = 6000;

export interface Call<Reply> {
  method: "GET" | "POST" | "PUT" | "DELETE";
  path: string;
  /** A field that every success has, or null if the body is not used. */
  proof: (keyof Reply & string) | null;
  /** The body, or the query of a GET, and the caller's signal. */
  fields: Abortable & { request_id?: string };
  waitsMs?: number;
  repeatable?: false;
  needsKey?: false;
}

export interface Answered<Reply> {
  reply: Reply;
  /** When the attempt that was answered was sent. */
  sentAt: number;
}

export function identified<Fields extends object>(
  fields: Fields & { request_id?: string },
): Fields & { request_id: string } {
  return { ...fields, request_id: fields.request_id ?? crypto.randomUUID() };
}

export function isPassing(error: unknown): error is FencepostError {
  return [OutcomeUnknownError, RateLimitedError, UnreachableError].some(
    (kind) => error instanceof kind,
  );
}

/** Paces the attempts of one call, and remembers whether one of them may have had an effect. */
export class Retries {
  #failures = 0;
  #unknown: OutcomeUnknownError | undefined;

  nextAttemptAt(error: FencepostError): number {
    // Capped well below the 10 s for which the server keeps a waiter's place.
    const backoff = Math.min(100 * 2 ** ++this.#failures, 2000) * (0.5 + Math.random() / 2);
    return now() + Math.max(backoff, (error.retry_after_seconds ?? 0) * 1000);
  }

  async pauseOrThrow(error: FencepostError, giveUpAt: number, signal?: AbortSignal): Promise<void> {
    if (error instanceof OutcomeUnknownError) this.#unknown = error;
    const next = this.nextAttemptAt(error);
    if (next >= giveUpAt) throw this.#unknown ?? error;
    await sleepUntil(next, signal);
  }
}

export async function perform<Reply>(
  settings: Settings,
  call: Call<Reply>,
  { totalMs = settings.timeoutMs, attemptMs = ATTEMPT_MS } = {},
): Promise<Reply> {
  const waitsMs = call.waitsMs ?? 0;
  const giveUpAt = now() + totalMs + waitsMs;
  const retries = new Retries();
  for (;;) {
    try {
      return (await attempt(settings, call, Math.min(attemptMs + waitsMs, giveUpAt - now()))).reply;
    } catch (error) {
      if (!isPassing(error)) throw error;
      if (call.repeatable === false && error instanceof OutcomeUnknownError) throw error;
      await retries.pauseOrThrow(error, giveUpAt, call.fields.signal);
    }
  }
}

export async function attempt<Reply>(
  settings: Settings,
  call: Call<Reply>,
  timeoutMs: number,
): Promise<Answered<Reply>> {
  const { signal, ...fields } = call.fields;
  signal?.throwIfAborted();
  const request = build(settings, call, fields);
  const sentAt = now();
  try {
    const [response, text] = await exchange(settings, request, timeoutMs, signal);
    return { reply: readReply(response, text, call.proof) as Reply, sentAt };
  } catch (error) {
    if (error instanceof OutcomeUnknownError) error.request_id ??= fields.request_id;
    throw error;
  }
}

function build<Reply>(settings: Settings, call: Call<Reply>, fields: object): Request {
  const url = new URL(`${settings.url}/v1/${call.path}`);
  for (const [name, value] of Object.entries(fields)) {
    // JSON would turn it into null, which the server reads as "use the default".
    if (typeof value === "number" && !Number.isFinite(value)) {
      throw new InvalidRequestError(`${name} must be a finite number.`, name);
    }
    if (call.method === "GET" && value !== undefined && value !== null) {
      url.searchParams.set(name, String(value));
    }
  }
  return new Request(url, {
    method: call.method,
    headers: {
      "content-type": "application/json",
      "user-agent": "fencepost-typescript",
      ...(call.needsKey === false ? {} : settings.authorization()),
    },
    body: call.method === "GET" ? null : JSON.stringify(fields),
    redirect: "manual",
  });
}

async function exchange(
  settings: Settings,
  request: Request,
  timeoutMs: number,
  signal: AbortSignal | undefined,
): Promise<[Response, string]> {
  // By hand, because Node 20 can collect a timeout that is held only by `AbortSignal.any`.
  const ending = new AbortController();
  const end = () => {
    ending.abort(new Error("timed out"));
  };
  const timer = setTimeout(end, Math.max(timeoutMs, 50));
  signal?.addEventListener("abort", end);
  try {
    const response = await fetch(request, { signal: ending.signal });
    return [response, await response.text()];
  } catch (error) {
    signal?.throwIfAborted();
    throw noReply(settings.url, error as Error);
  } finally {
    clearTimeout(timer);
    signal?.removeEventListener("abort", end);
  }
}
