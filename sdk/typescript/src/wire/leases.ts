/** Replies about one lease. Tokens are decimal strings: compare them as numbers, never as text. */

export type Mode = "exclusive" | "semaphore";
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
}

/** A granted lease. Nothing renews it: `hold` does that. */
export interface Grant {
  status: "GRANTED";
  lease_id: string;
  resource: string;
  fencing_token: string;
  expires_at: string;
  /** Counts from when the request was sent, so it includes time spent in the queue. */
  valid_for_ms: number;
  slot: number;
  mode: Mode;
  capacity: number;
  replayed: boolean;
  checkpoint?: Checkpoint;
  previous?: Previous;
}

export interface BatchGrant {
  status: "GRANTED";
  /** In the order asked. */
  leases: Grant[];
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
  replayed: boolean;
}

export interface Saved {
  status: "SAVED";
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
}

/** A lease as the server has it, live or ended. */
export interface LeaseRecord {
  status: "ACTIVE" | "RELEASED" | "EXPIRED" | "REVOKED";
  /** Shown to `admin` keys, and to a caller that named it. */
  lease_id?: string;
  resource: string;
  agent_id: string | null;
  fencing_token: string;
  slot: number;
  mode: Mode;
  capacity: number;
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
  outcome: Outcome | null;
  result?: unknown;
  stale_attempts: number;
  recent_stale_attempts: { at: string; call: string; operation: string | null }[];
  takeover_ms: number | null;
}

export interface LeasePage {
  leases: LeaseRecord[];
  next_cursor: string | null;
}
