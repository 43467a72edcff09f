/** Replies about a project's keys, usage and audit trail. */

import type { LeaseRecord } from "./leases.js";

export type Role = "reader" | "worker" | "admin";

/** An API key without its secret. */
export interface Key {
  key_id: string;
  status: "ACTIVE" | "EXPIRED" | "REVOKED";
  name: string;
  role: Role;
  prefix: string | null;
  created_at: string;
  /** `null` if that is not on record. */
  created_by: Actor | null;
  /** Accurate to the minute. `null` if no use is on record. */
  last_used_at: string | null;
  expires_at: string | null;
  revoked_at: string | null;
}

export interface IssuedKey extends Key {
  /** The secret. It is shown only in this reply. */
  api_key: string;
}

/** A revoked key, with the leases and keys that it leaves behind. */
export interface RevokedKey extends Key {
  /** How many other keys this call revoked, with `revoke_made_keys`. */
  revoked_keys: number;
  revoked_leases: number;
  /** Up to 100 of its leases that are still live. */
  live_leases: LeaseRecord[];
  /** Up to 100 active keys that this key made or rotated, directly or through other keys. */
  made_keys: Key[];
  /** Names the lists that were cut short: `live_leases`, `made_keys` or both. */
  left_out?: string[];
}

export interface KeyPage {
  keys: Key[];
  next_cursor: string | null;
}

/** A project's units in one UTC month. A limit of `null` means no cap. */
export interface Usage {
  plan: string;
  period: string;
  units_used: number;
  units_limit: number | null;
  reserve_used: number;
  reserve_limit: number | null;
  resets_at: string;
}

/** The units that one key spent on one UTC day, on one kind of call with one outcome. */
export interface UsageRow {
  day: string;
  key_id: string | null;
  key_name: string | null;
  /** Such as `acquire`. Or `unattributed`, for units that no node has reported. */
  call: string;
  status: string | null;
  units: number;
}

export interface UsageBreakdown {
  rows: UsageRow[];
  next_cursor: string | null;
}

export interface NewProject {
  project_id: string;
  /** The secret. It is shown only in this reply. */
  api_key: string;
}

/** Who made a change. */
export interface Actor {
  kind: "key" | "account" | "operator" | "billing";
  id: string | null;
  name: string;
}

/** One change to a project. The keys of `detail` depend on `action`. */
export interface AuditEntry {
  at: string;
  actor: Actor;
  action: string;
  resource: string | null;
  detail: Record<string, unknown>;
}

export interface AuditPage {
  entries: AuditEntry[];
  next_cursor: string | null;
}
