/** Replies about a project's keys, usage and audit trail. */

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
  expires_at: string | null;
  revoked_at: string | null;
}

export interface IssuedKey extends Key {
  /** Shown this once. */
  api_key: string;
}

export interface KeyPage {
  keys: Key[];
  next_cursor: string | null;
}

/** A project's units in the current UTC month. A limit of `null` means no cap. */
export interface Usage {
  plan: string;
  period: string;
  units_used: number;
  units_limit: number | null;
  reserve_used: number;
  reserve_limit: number | null;
  resets_at: string;
}

export interface NewProject {
  project_id: string;
  /** Shown this once. */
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
