/** Options of the calls. They carry the API's field names, and the server refuses unknown ones. */

import type { Mode, Outcome } from "./wire/leases.js";
import type { Role } from "./wire/projects.js";

export interface ClientOptions {
  /**
   * One node, or several separated by commas. Defaults to `FENCEPOST_URL`, then to
   * `http://127.0.0.1:8080`.
   */
  url?: string | URL;
  /** Defaults to `FENCEPOST_API_KEY`. */
  api_key?: string;
  /** How long a call is retried, beyond any wait that it asks for. Defaults to 15. */
  timeout_seconds?: number;
}

export interface Abortable {
  signal?: AbortSignal;
}

export interface Mutation extends Abortable {
  /** Made for you. Pass the one from an `OutcomeUnknownError` to learn what happened. */
  request_id?: string;
  process_session_id?: string;
}

interface GrantOptions extends Mutation {
  /** Defaults to 60. */
  ttl_seconds?: number;
  agent_id?: string;
  metadata?: Record<string, unknown>;
  /** Which run of a recurring job this is. Each has its own checkpoint and completion. */
  run_id?: string | null;
  unless_completed?: boolean;
  /**
   * Throws `ExhaustedError` once the work has been tried this often, and a batch passes over it. It
   * needs `unless_completed`, or in a hold `once` or `once_per`.
   */
  max_attempts?: number;
}

export interface BatchOptions extends GrantOptions {
  /**
   * Takes this many, up to 32, of up to 1,000 resources: those that have been free longest. `run_id`,
   * `unless_completed` and `max_attempts` need it.
   */
  count?: number;
}

export interface AcquireOptions extends GrantOptions {
  /** How long to queue: any length, `Infinity` too. Defaults to 0. */
  wait_seconds?: number;
  /** Above 1, makes the resource a semaphore. */
  capacity?: number;
  mode?: Mode;
  /** Holds only these files or folders of the resource, and all that lies below them. */
  paths?: readonly string[];
  /** From -100 to 100. In the queue, higher goes first. It never disturbs a holder. */
  priority?: number;
  /** A number such as a build's. Throws `SupersededError` if a higher one waits or was granted. */
  supersede?: number;
}

export interface HoldOptions extends Omit<AcquireOptions, "request_id" | "unless_completed"> {
  /** Records the work as completed when it returns, and never starts work that is completed. */
  once?: boolean;
  /**
   * `once`, with a `run_id` from this host's clock: `minute`, `hour`, `day`, `week`, `month`, or a
   * count such as `15m` or `6h`.
   */
  once_per?: string | null;
  /** How long before the lease can expire its loss is signalled. Defaults to a fifth of the TTL. */
  margin_seconds?: number;
  /** Keeps everyone out until this long after the grant, however soon the work ends. Up to 86,400. */
  min_hold_seconds?: number;
}

export interface HoldAnyOptions extends Omit<
  HoldOptions,
  "capacity" | "mode" | "paths" | "priority" | "supersede"
> {
  /** How many to hold, up to 32. Defaults to 1. */
  count?: number;
}

export type HoldAllOptions = Omit<HoldOptions, "once" | "once_per" | "max_attempts">;

export type CampaignOptions = Omit<
  HoldOptions,
  "wait_seconds" | "once" | "once_per" | "max_attempts"
>;

export interface RenewOptions extends Mutation {
  ttl_seconds?: number;
  /** Replaces the lease's metadata. */
  metadata?: Record<string, unknown>;
}

export interface RenewManyOptions extends Omit<Mutation, "request_id"> {
  /** Defaults to each lease's own. */
  ttl_seconds?: number;
}

export type ReleaseManyOptions = Omit<Mutation, "request_id">;

export interface RunOptions extends Abortable {
  /** The run whose checkpoint and completion are meant. Defaults to the run with no id. */
  run_id?: string | null;
}

export interface WaitOptions extends Abortable {
  timeout_seconds?: number;
  /** Waits for the status's `version` to differ from this one, and not for availability. */
  changed_since?: string;
}

export interface VerifyOptions extends Abortable {
  operation?: string;
  /** The lease must also be exclusive, and cover these. */
  paths?: readonly string[];
}

export interface ConflictsOptions extends Abortable {
  /** Defaults to the whole tree. */
  paths?: readonly string[];
  mode?: "exclusive" | "shared";
  /** Leaves out this agent's leases. */
  except_agent_id?: string;
  /** Starts from a `next_cursor` of the HTTP API. */
  cursor?: string | null;
}

export interface ReleaseOptions extends Mutation {
  outcome?: Outcome;
  result?: unknown;
  /** Keeps the slot empty until this long after the grant. Up to 86,400. */
  min_hold_seconds?: number;
}

export interface CheckpointOptions extends Mutation {
  sequence?: number;
}

export interface RevokeOptions extends Abortable {
  reason?: string;
  /** Frees the slot now, while the holder may still be working. */
  immediate?: boolean;
}

export interface ReasonOptions extends Abortable {
  /** Told to the callers that are turned away. */
  reason?: string;
}

export interface PageOptions extends Abortable {
  limit?: number;
  /** The `next_cursor` of the page before. */
  cursor?: string | null;
}

export interface UsageOptions extends Abortable {
  /** One of the last 13, such as `2026-12`. Defaults to this month. */
  month?: string;
}

export interface PolicyOptions extends Abortable {
  capacity?: number | null;
  max_hold_seconds?: number | null;
  lock_delay_seconds?: number | null;
  /** The resource is overdue when this long has passed with no completion. */
  expect_every_seconds?: number | null;
}

export interface KeyOptions extends Abortable {
  name?: string;
  /** Defaults to `worker`. */
  role?: Role;
  prefix?: string;
  expires_at?: Date | string;
}

export interface RevokeKeyOptions extends Abortable {
  /** Also revokes the keys that it made or rotated, and theirs. The caller's own is spared. */
  revoke_made_keys?: boolean;
  /** Also revokes up to 500 leases. Repeat the call while the reply has `live_leases`. */
  revoke_leases?: boolean;
  /** With `revoke_leases`: frees their slots now, while their holders may still be working. */
  immediate?: boolean;
}
