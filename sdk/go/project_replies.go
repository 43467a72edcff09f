package fencepost

import (
	"encoding/json"
	"time"
)

// A Role says what a key may do.
type Role string

// Each role can do all that the one before it can.
const (
	RoleReader Role = "reader" // reads, waits and verifies
	RoleWorker Role = "worker" // holds leases
	RoleAdmin  Role = "admin"  // revokes, and manages keys and policies
)

// A Key is an API key without its secret.
type Key struct {
	KeyID      string    `json:"key_id"`
	Status     string    `json:"status"` // "ACTIVE", "EXPIRED" or "REVOKED"
	Name       string    `json:"name"`
	Role       Role      `json:"role"`
	Prefix     string    `json:"prefix"`
	CreatedAt  time.Time `json:"created_at"`
	CreatedBy  *Actor    `json:"created_by"`   // nil if that is not on record
	LastUsedAt time.Time `json:"last_used_at"` // to the minute
	ExpiresAt  time.Time `json:"expires_at"`
	RevokedAt  time.Time `json:"revoked_at"`
}

// An IssuedKey is a new key with its secret, which is shown only in this reply.
type IssuedKey struct {
	Key
	APIKey string `json:"api_key"`
}

// A RevokedKey is a revoked key, with the leases and keys that it leaves behind.
type RevokedKey struct {
	Key
	RevokedKeys   int           `json:"revoked_keys"`   // other keys that this call revoked
	RevokedLeases int           `json:"revoked_leases"` // by this call
	LiveLeases    []LeaseRecord `json:"live_leases"`    // the first 100
	MadeKeys      []Key         `json:"made_keys"`      // the first 100 that are active
	// LeftOut names the lists that were cut short: "live_leases", "made_keys" or both.
	LeftOut []string `json:"left_out"`
}

// A KeyPage is one page of keys.
type KeyPage struct {
	Keys       []Key  `json:"keys"`
	NextCursor string `json:"next_cursor"` // empty on the last page
}

// Usage is a project's units in one UTC month. A nil limit means no cap.
type Usage struct {
	Plan         string    `json:"plan"`
	Period       string    `json:"period"`
	UnitsUsed    int64     `json:"units_used"`
	UnitsLimit   *int64    `json:"units_limit"`
	ReserveUsed  int64     `json:"reserve_used"`
	ReserveLimit *int64    `json:"reserve_limit"`
	ResetsAt     time.Time `json:"resets_at"`
}

// A UsageRow has the units that one key spent on one day, on one kind of call with one outcome.
type UsageRow struct {
	Day     string `json:"day"` // in UTC, such as "2026-12-25"
	KeyID   string `json:"key_id"`
	KeyName string `json:"key_name"`
	Call    string `json:"call"` // such as "acquire", or "unattributed" if no node has reported them
	Status  string `json:"status"`
	Units   int64  `json:"units"`
}

// A UsageBreakdown is one page of a month's units.
type UsageBreakdown struct {
	Rows       []UsageRow `json:"rows"`
	NextCursor string     `json:"next_cursor"` // empty on the last page
}

// A NewProject comes with its first key, which is shown only in this reply.
type NewProject struct {
	ProjectID string `json:"project_id"`
	APIKey    string `json:"api_key"`
}

// An Actor is who made a change.
type Actor struct {
	Kind string `json:"kind"` // "key", "account", "operator" or "billing"
	ID   string `json:"id"`
	Name string `json:"name"`
}

// An AuditEntry is one change to a project.
type AuditEntry struct {
	At       time.Time       `json:"at"`
	Actor    Actor           `json:"actor"`
	Action   string          `json:"action"`
	Resource string          `json:"resource"`
	Detail   json.RawMessage `json:"detail"` // an object, whose keys depend on the action
}

// An AuditPage is one page of the audit trail.
type AuditPage struct {
	Entries    []AuditEntry `json:"entries"`
	NextCursor string       `json:"next_cursor"` // empty on the last page
}
