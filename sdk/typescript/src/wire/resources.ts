/** Replies about resources. */

import type { Checkpoint, Completion, EndReason, Mode, Outcome } from "./leases.js";
import type { Actor } from "./projects.js";

export interface Holder {
  agent_id: string | null;
  fencing_token: string;
  slot: number;
  granted_at: string;
  last_renewed_at: string | null;
  expires_at: string;
  metadata: Record<string, unknown> | null;
  /** Shown to `admin` keys only. */
  lease_id?: string;
  mode: Mode;
  paths?: string[];
  run_id?: string;
}

export interface Waiter {
  /** Names the waiter in `cancel`. It stays the same when the waiter repeats its request. */
  waiter_id: string;
  priority: number;
  supersede?: number;
  metadata: Record<string, unknown> | null;
  agent_id: string | null;
  queued_at: string;
  mode: Mode;
  paths?: string[];
  run_id?: string;
}

/** A slot that an ended lease keeps empty: after a revoke, or in a lock delay or a minimum hold. */
export interface BlockedSlot {
  slot: number;
  agent_id: string | null;
  reason: EndReason;
  available_at: string;
  paths?: string[];
  /** Shown to `admin` keys only. Revoke it with `immediate` to free the slot. */
  lease_id?: string;
}

/** A pause in grants, so that any lease that the database may have lost can expire first. */
export interface Pause {
  cause: "new_server" | "lost_commits" | "unconfirmed_history" | "operator";
  until: string;
}

/** An admin has stopped all grants of a resource. Renewals go on, and waiters keep their places. */
export interface Freeze {
  reason: string | null;
  at: string;
  /** Its `id` is shown to `admin` keys only. */
  by: Actor;
}

/** A resource's latest ended lease. */
export interface LastLease {
  agent_id: string | null;
  run_id: string | null;
  reason: EndReason;
  outcome: Outcome | null;
  ended_at: string;
  fencing_token: string;
}

/** A snapshot. It grants nothing. */
export interface ResourceStatus {
  resource: string;
  status: "AVAILABLE" | "BUSY";
  active: number;
  capacity: number | null;
  mode: Mode | null;
  next_expiry: string | null;
  holders: Holder[];
  queued: number;
  waiters: Waiter[];
  completed_at: string | null;
  /** How many grants with `unless_completed` this run has had since it was last cleared. */
  attempts: number;
  /** Whether the run has used all its `max_attempts`, and the last attempt ended unfinished. */
  exhausted: boolean;
  /** The checkpoint without its data. A grant and `progress` return the data. */
  checkpoint: { fencing_token: string; saved_at: string } | null;
  /** Changes on a grant, an end, new metadata, a completion or a freeze. */
  version: string;
  blocked: BlockedSlot[];
  /** Names the lists that were cut short: any of `holders`, `blocked` and `waiters`. */
  left_out?: string[];
  pause?: Pause;
  frozen?: Freeze;
  /** The highest `supersede` number of any grant of the resource. */
  supersede?: number;
  last: LastLease | null;
  /** The latest completion of any run. */
  last_completed_at: string | null;
  overdue: boolean;
  /** Present while it is overdue. */
  overdue_cause?:
    | "no_completion"
    | "frozen"
    | "running"
    | "failed"
    | "lost"
    | "already_completed"
    | "not_started";
}

/** How far one run has come. */
export interface Progress extends Pick<ResourceStatus, "resource" | "attempts" | "exhausted"> {
  run_id: string | null;
  checkpoint: Checkpoint | null;
  completion: Completion | null;
}

/** What stands in the way of an acquire. It grants nothing. */
export interface Conflicts {
  resource: string;
  /** Each holder lists only the `paths` that conflict. */
  holders: Holder[];
  blocked: BlockedSlot[];
  /** Always `null`: the client has followed it. */
  next_cursor: string | null;
}

export interface WaitResult extends ResourceStatus {
  timed_out: boolean;
}

export interface ResourcePage {
  resources: ResourceStatus[];
  next_cursor: string | null;
}

/** The operator's rules for a resource. `null` means no rule. */
export interface Policy {
  resource: string;
  capacity: number | null;
  max_hold_seconds: number | null;
  lock_delay_seconds: number | null;
  expect_every_seconds: number | null;
}

export interface Cleared {
  status: "CLEARED";
  resource: string;
}

export interface Frozen {
  status: "FROZEN";
  resource: string;
  frozen: Freeze;
}

export interface Unfrozen {
  status: "UNFROZEN";
  resource: string;
  /** False if there was no freeze to lift. */
  was_frozen: boolean;
}

/** A wait that was ended. */
export interface Cancellation {
  status: "CANCELLED";
  resource: string;
  waiter_id: string;
}
