/** Replies about resources. */

import type { Checkpoint, Completion, EndReason, Mode, Outcome } from "./leases.js";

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
  agent_id: string | null;
  queued_at: string;
  mode: Mode;
  paths?: string[];
  run_id?: string;
}

/** A slot that an ended lease keeps empty, after a revoke or during a lock delay. */
export interface BlockedSlot {
  slot: number;
  agent_id: string | null;
  reason: EndReason;
  available_at: string;
  paths?: string[];
  /** Shown to `admin` keys only. Revoke it with `immediate` to free the slot. */
  lease_id?: string;
}

/** A time with no grants, in which any holder that the database has forgotten runs out. */
export interface Pause {
  cause: "new_server" | "lost_commits" | "unconfirmed_history" | "operator";
  until: string;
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
  /** The grants with `unless_completed` that this run has had since it was last cleared. */
  attempts: number;
  /** Whether it has used all its `max_attempts`, and the last has ended with no completion. */
  exhausted: boolean;
  /** Without its data, which a grant and `progress` carry. */
  checkpoint: { fencing_token: string; saved_at: string } | null;
  /** Changes on a grant, an end, new metadata or a completion. */
  version: string;
  blocked: BlockedSlot[];
  /** Those of `holders`, `blocked` and `waiters` that do not show all. */
  left_out?: string[];
  pause?: Pause;
  last: LastLease | null;
  /** Over all runs. */
  last_completed_at: string | null;
  overdue: boolean;
  /** Present while it is overdue. */
  overdue_cause?:
    "no_completion" | "running" | "failed" | "lost" | "already_completed" | "not_started";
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
  /** Each with only those of its `paths` that conflict. */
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
