/** One logical call: sent again, unchanged, until it is answered or its time is up. */

import type { Address, Incoming, Outgoing } from "./addresses.js";
import { now, sleepUntil } from "./clock.js";
import {
  ConfigurationError,
  FencepostError,
  OutcomeUnknownError,
  RateLimitedError,
  UnexpectedReplyError,
  UnreachableError,
} from "./errors.js";
import { noReply } from "./failures.js";
import type { Abortable } from "./options.js";
import { leasePath, resourceTarget } from "./paths.js";
import { type Echoes, httpStatusOf, readReply } from "./replies.js";
import type { Settings } from "./settings.js";
import { jsonCopy, nameOf } from "./values.js";
import type { Timed } from "./wire/leases.js";

/** The timeout of one attempt. The server answers within 5 s, with a 503 if it must. */
export const ATTEMPT_MS = 6000;

/**
 * The pause between tries of an endless wait while the quota is spent. The plan may be upgraded at
 * any time.
 */
export const QUOTA_PAUSE_MS = 10_000;

class TimedOut extends Error {}

export interface Call<Reply> {
  method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  path: string;
  /** A field that every success has, or null if the body is not used. */
  requiredField: (keyof Reply & string) | null;
  /** The call's fields, and the caller's signal. */
  fields: Abortable & { request_id?: string };
  query?: Record<string, string>;
  echoes?: Echoes;
  waitsMs?: number;
  repeatable?: false;
  needsKey?: false;
}

export interface Answered<Reply> {
  reply: Reply;
  /** When the successful attempt was sent. Deadlines count from here. */
  sentAt: number;
}

/** Where a call goes, and what its reply must be about. */
export type Target = Pick<Call<unknown>, "path" | "query" | "echoes">;

export function onLease(leaseId: string, ...action: string[]): Target {
  return { path: leasePath(leaseId, ...action), echoes: { lease_id: nameOf("lease_id", leaseId) } };
}

export function onResource(resource: string, action: string): Target {
  const name = nameOf("resource", resource);
  return { ...resourceTarget(name, action), echoes: { resource: name } };
}

/** Checks and copies the fields, so that every attempt sends the same values. */
export function checkedFields<Fields extends Abortable>({ signal, ...fields }: Fields): Fields {
  const copies = Object.entries(fields)
    .filter(([name, value]) => value !== undefined || name === "data")
    .map(([name, value]) => [name, jsonCopy(name, value)]);
  return { ...Object.fromEntries(copies), signal } as Fields;
}

export function withRequestId<Fields extends object>(
  fields: Fields & { request_id?: string },
): Fields & { request_id: string } {
  return { ...fields, request_id: fields.request_id ?? crypto.randomUUID() };
}

/** Whether to retry. An unexpected reply counts, since a gateway may lose its route for a while. */
export function isTransient(error: unknown): error is FencepostError {
  return [OutcomeUnknownError, RateLimitedError, UnexpectedReplyError, UnreachableError].some(
    (kind) => error instanceof kind,
  );
}

function nodeFailed(error: FencepostError): boolean {
  return noNodeReplied(error) || (httpStatusOf(error) ?? 0) >= 500;
}

function noNodeReplied(error: FencepostError): boolean {
  const isSilence = error instanceof OutcomeUnknownError || error instanceof UnreachableError;
  return (isSilence && !httpStatusOf(error)) || error instanceof UnexpectedReplyError;
}

/** Paces the attempts of one call, and remembers whether one of them may have had an effect. */
export class Retries {
  #failures = 0;
  #unknown: OutcomeUnknownError | undefined;
  #untried: number;

  /** With `settings`, untried addresses are tried at once. Without, every failure pauses. */
  constructor(settings?: Settings) {
    this.#untried = settings?.addresses.count ?? 1;
  }

  nextAttemptAt(error: FencepostError): number {
    if (nodeFailed(error) && --this.#untried > 0 && noNodeReplied(error)) return now();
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

export interface Timeouts {
  totalMs?: number;
  attemptMs?: number;
}

export async function perform<Reply>(
  settings: Settings,
  call: Call<Reply>,
  { totalMs = settings.timeoutMs, attemptMs = ATTEMPT_MS }: Timeouts = {},
): Promise<Reply> {
  call = { ...call, fields: checkedFields(call.fields) };
  const waitsMs = call.waitsMs ?? 0;
  const giveUpAt = now() + totalMs + waitsMs;
  const retries = new Retries(settings);
  for (;;) {
    try {
      return (await attempt(settings, call, Math.min(attemptMs + waitsMs, giveUpAt - now()))).reply;
    } catch (error) {
      if (!isTransient(error)) throw error;
      const mayHaveActed =
        error instanceof OutcomeUnknownError || error instanceof UnexpectedReplyError;
      if (call.repeatable === false && mayHaveActed) throw error;
      await retries.pauseOrThrow(error, giveUpAt, call.fields.signal);
    }
  }
}

/** Asks the client's current address, and moves the client on if that node fails. */
export async function attempt<Reply>(
  settings: Settings,
  call: Call<Reply>,
  timeoutMs: number,
): Promise<Answered<Reply>> {
  const { signal, ...fields } = call.fields;
  signal?.throwIfAborted();
  const [address, moves] = settings.addresses.current();
  const [url, request] = build(settings, address, call, fields);
  const sentAt = now();
  try {
    const probes = Boolean(call.waitsMs) && settings.addresses.count > 1;
    const [response, text] = await exchange(address, url, request, { timeoutMs, probes }, signal);
    const reply = readReply(address, response, text, call);
    for (const each of Array.isArray(reply.leases) ? reply.leases : [reply]) {
      addDeadline(each as object, sentAt);
    }
    return { reply: reply as Reply, sentAt };
  } catch (error) {
    if (error instanceof OutcomeUnknownError) error.request_id ??= fields.request_id;
    if (signal?.aborted || !(error instanceof FencepostError && nodeFailed(error))) throw error;
    // A timeout within the requested wait is not the node's fault, so stay on that node.
    const cutShort = error.cause instanceof TimedOut && timeoutMs <= (call.waitsMs ?? 0);
    if (!cutShort) settings.addresses.moveOn(moves);
    if (settings.addresses.count > 1 && !error.message.includes(address.url)) {
      error.message = `${address.url}: ${error.message}`;
    }
    throw error;
  }
}

/**
 * Adds `seconds_left` and `deadline`. They are not enumerable, so the reply still equals its JSON.
 */
function addDeadline(reply: { valid_for_ms?: unknown }, sentAt: number): void {
  if (typeof reply.valid_for_ms !== "number") return;
  const endsAt = sentAt + reply.valid_for_ms;
  const properties: Record<keyof Timed, PropertyDescriptor> = {
    seconds_left: { get: () => Math.max(endsAt - now(), 0) / 1000 },
    deadline: { get: () => performance.now() + endsAt - now() },
  };
  Object.defineProperties(reply, properties);
}

function build<Reply>(
  settings: Settings,
  address: Address,
  call: Call<Reply>,
  fields: object,
): [URL, Outgoing] {
  const url = new URL(`${address.url}/v1/${call.path}`);
  // Some gateways drop the body of a DELETE, so its fields go in the query too.
  const inQuery = call.method === "GET" || call.method === "DELETE";
  url.search = new URLSearchParams(call.query).toString();
  for (const [name, value] of inQuery ? Object.entries(fields) : []) {
    if (value !== undefined && value !== null) url.searchParams.append(name, String(value));
  }
  const headers = {
    "content-type": "application/json",
    "user-agent": "fencepost-typescript",
    ...(call.needsKey === false ? {} : settings.authorization()),
  };
  const body = inQuery ? null : JSON.stringify(fields);
  return [url, { method: call.method, headers, body, redirect: "manual" }];
}

async function exchange(
  address: Address,
  url: URL,
  request: Outgoing,
  { timeoutMs, probes }: { timeoutMs: number; probes: boolean },
  signal: AbortSignal | undefined,
): Promise<[Incoming, string]> {
  if (typeof fetch !== "function") {
    throw new ConfigurationError("There is no global fetch: in Jest, use the node environment.");
  }
  // Not `AbortSignal.any`: Node 20 can garbage-collect a timeout signal that only it refers to.
  const ending = new AbortController();
  const end = () => {
    ending.abort(new TimedOut("timed out"));
  };
  const timer = setTimeout(end, Math.max(timeoutMs, 50));
  signal?.addEventListener("abort", end);
  const hangUp = () => {
    ending.abort(new Error("it hangs"));
  };
  const stopProbing = probes ? address.probe.watch(hangUp) : undefined;
  try {
    const response = await address.fetch(url, request, ending.signal);
    return [response, await response.text()];
  } catch (error) {
    signal?.throwIfAborted();
    throw error instanceof ConfigurationError ? error : noReply(address, error as Error);
  } finally {
    clearTimeout(timer);
    stopProbing?.();
    signal?.removeEventListener("abort", end);
  }
}
