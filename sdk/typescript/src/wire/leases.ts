/** Replies about one lease. Tokens are decimal strings: compare them as numbers, never as text. */

import type { Actor } from "./projects.js";

export type Mode = "exclusive" | "semaphore" | "shared";
export type EndReason = "expired" | "released" | "revoked";
export type Outcome = "completed" | "failed";

/** Progress saved by a holder. */
export interface Checkpoint {
  data: unknown;
  fencing_token: string;
  saved_at: string;
}

/** A resource's previous holder. */
export interface Previous {
  agent_id: string | null;
  fencing_token: string;
  reason: EndReason;
  outcome?: Outcome;
  run_id?: string;
}

/** What the client adds to a reply that has `valid_for_ms`. A copy of the reply lacks both. */
export interface Timed {
  /** The time left at this moment. It never reaches past the server's expiry. */
  readonly seconds_left: number;
  /** The time by which the work must have stopped, comparable with `performance.now()`. */
  readonly deadline: number;
}

/** A granted lease. Nothing renews it: `hold` does that. */
export interface Grant {
  status: "GRANTED";
  lease_id: string;
  resource: string;
  fencing_token: string;
  expires_at: string;
  /** Counts from when the request was sent, so it includes `waited_ms`. */
  valid_for_ms: number;
  /** The time spent in the queue. */
  waited_ms: number;
  slot: number;
  mode: Mode;
  capacity: number;
  /** As the server normalized them. Absent if the lease named none. */
  paths?: string[];
  run_id?: string;
  /** With `unless_completed`: which attempt at this run it is, from 1. */
  attempt?: number;
  replayed: boolean;
  checkpoint?: Checkpoint;
  previous?: Previous;
  /**
   * In a batch: `["checkpoint"]` if the checkpoint did not fit the reply. `progress` returns it.
   */
  left_out?: string[];
}

export interface BatchGrant<Lease = Grant> {
  status: "GRANTED";
  /** In the order asked. With `count`, only the resources that were taken. */
  leases: Lease[];
  replayed: boolean;
}

export interface Renewal {
  status: "RENEWED";
  lease_id: string;
  fencing_token: string;
  expires_at: string;
  valid_for_ms: number;
  /** False once a policy's `max_hold_seconds` caps the lease. */
  renewable: boolean;
  replayed: boolean;
}

export interface Release {
  /** With `NOT_ACTIVE`, the lease had ended and no outcome was recorded. */
  status: "RELEASED" | "NOT_ACTIVE";
  lease_id: string;
  reason?: EndReason;
  outcome?: Outcome;
  /** With `completed`: false for a shared lease or one on paths, which cannot complete a name. */
  completion_recorded?: boolean;
  /** When the slot is free, if `min_hold_seconds` keeps it empty. */
  available_at?: string;
  replayed: boolean;
}

/**
 * A lease that `renewMany` or `releaseMany` left unchanged. `UNAVAILABLE` means that its resource
 * was locked.
 */
export interface RefusedEntry {
  status: "NOT_FOUND" | "FORBIDDEN" | "UNAVAILABLE";
  lease_id: string;
  message: string;
}

export interface ExpiredEntry {
  status: "EXPIRED";
  lease_id: string;
  reason: EndReason;
  fencing_token: string;
  replayed: boolean;
}

export type RenewalEntry =
  | Renewal
  | ((ExpiredEntry | RefusedEntry) & {
      expires_at: null;
      valid_for_ms: number;
      renewable: boolean;
    });

export interface Renewals<Entry = RenewalEntry> {
  /** In the order asked. */
  leases: Entry[];
}

export type ReleaseEntry = Release | RefusedEntry;

export interface Releases {
  /** In the order asked. */
  leases: ReleaseEntry[];
}

export interface Saved {
  status: "SAVED";
  lease_id: string;
  fencing_token: string;
  replayed: boolean;
}

/** A resource whose holder dropped its checkpoint, if it had one. */
export interface CheckpointDropped {
  status: "CLEARED";
  lease_id: string;
  resource: string;
  fencing_token: string;
  replayed: boolean;
}

/** A token whose lease was live when it was checked. */
export interface Current {
  status: "CURRENT";
  resource: string;
  fencing_token: string;
  slot: number;
  expires_at: string;
  valid_for_ms: number;
}

export interface Revocation {
  status: "REVOKED" | "NOT_ACTIVE";
  lease_id: string;
  available_at: string;
}

/** The receipt of finished work. */
export interface Completion {
  outcome: "completed";
  result: unknown;
  agent_id: string | null;
  fencing_token: string;
  completed_at: string;
  run_id?: string;
}

/** Why a run failed, as `fencepost run` and the SDKs record it. */
export interface Failure {
  exit_code?: number;
  signal?: string;
  /** The error's type. */
  error?: string;
}

/** A lease as the server has it, live or ended. */
export interface LeaseRecord {
  status: "ACTIVE" | "RELEASED" | "EXPIRED" | "REVOKED";
  /** Shown to `admin` keys, and to a caller that asked for the lease by this id. */
  lease_id?: string;
  resource: string;
  agent_id: string | null;
  fencing_token: string;
  slot: number;
  mode: Mode;
  capacity: number;
  paths?: string[];
  run_id?: string;
  /** With `unless_completed`: which attempt at this run it is, from 1. */
  attempt?: number;
  /** The key that took it. Shown to `admin` keys only. */
  key_id?: string;
  ttl_seconds: number;
  metadata: Record<string, unknown> | null;
  process_session_id: string | null;
  granted_at: string;
  expires_at: string;
  renewals: number;
  last_renewed_at: string | null;
  ended_at: string | null;
  reason: EndReason | null;
  revoke_reason: string | null;
  /** Shown to admin keys only. */
  revoked_by?: Actor;
  outcome: Outcome | null;
  result?: unknown;
  failure?: Failure;
  stale_attempts: number;
  recent_stale_attempts: { at: string; call: string; operation: string | null }[];
  takeover_ms: number | null;
}

export interface LeasePage {
  leases: LeaseRecord[];
  next_cursor: string | null;
}
