package fencepost

import (
	"encoding/json"
	"time"
)

// A Mode says whom a lease excludes.
type Mode string

// The modes of a lease.
const (
	Exclusive Mode = "exclusive" // the only holder of the resource, or of its paths
	Semaphore Mode = "semaphore" // one of up to Capacity holders, each with a slot
	Shared    Mode = "shared"    // a reader, which excludes only writers and must not write
)

// A Reason says why a lease ended, or why its holder counts it as lost.
type Reason string

// The server gives the first three reasons, and the holder the rest.
const (
	ReasonExpired      Reason = "expired"
	ReasonReleased     Reason = "released"
	ReasonRevoked      Reason = "revoked"
	ReasonDeadline     Reason = "deadline"     // no renewal succeeded in time
	ReasonMaxHold      Reason = "max_hold"     // it reached its policy's MaxHoldSeconds
	ReasonUnauthorized Reason = "unauthorized" // the API key stopped working
	ReasonNotFound     Reason = "not_found"    // the server does not know the lease
)

// An Outcome records how the work under a lease ended.
type Outcome string

// The outcomes that a release can record.
const (
	Completed Outcome = "completed"
	Failed    Outcome = "failed"
)

// A Grant is a lease that the caller must renew. Use TimeLeft to see how long it lasts: ValidForMS
// includes WaitedMS, and ExpiresAt is on the database's clock.
type Grant struct {
	countdown
	LeaseID      string      `json:"lease_id"` // a secret, with which any worker can renew or release
	Resource     string      `json:"resource"`
	FencingToken int64       `json:"fencing_token,string"`
	Slot         int         `json:"slot"`
	Mode         Mode        `json:"mode"`
	Capacity     int         `json:"capacity"`
	Paths        []string    `json:"paths"` // as the server normalized them
	RunID        string      `json:"run_id"`
	Attempt      int         `json:"attempt"` // from 1, with UnlessCompleted
	ExpiresAt    time.Time   `json:"expires_at"`
	ValidForMS   int64       `json:"valid_for_ms"`
	WaitedMS     int64       `json:"waited_ms"`
	Checkpoint   *Checkpoint `json:"checkpoint"`
	Previous     *Previous   `json:"previous"`
	Replayed     bool        `json:"replayed"`
	// LeftOut has "checkpoint" if the checkpoint did not fit a batch's reply. Read it with
	// [Client.Progress].
	LeftOut []string `json:"left_out"`
}

func (g *Grant) countFrom(sentAt instant) { g.start(sentAt, g.ValidForMS) }

// A BatchGrant has a lease for each resource that was taken, in the order asked.
type BatchGrant struct {
	Leases   []Grant `json:"leases"`
	Replayed bool    `json:"replayed"`
}

func (b *BatchGrant) countFrom(sentAt instant) {
	for i := range b.Leases {
		b.Leases[i].countFrom(sentAt)
	}
}

// A Checkpoint is the progress that an earlier holder saved.
type Checkpoint struct {
	Data         json.RawMessage `json:"data"`
	FencingToken int64           `json:"fencing_token,string"`
	SavedAt      time.Time       `json:"saved_at"`
}

// Previous is a resource's previous holder, and how its lease ended.
type Previous struct {
	AgentID      string  `json:"agent_id"`
	FencingToken int64   `json:"fencing_token,string"`
	Reason       Reason  `json:"reason"`
	Outcome      Outcome `json:"outcome"`
	RunID        string  `json:"run_id"`
}

// A Renewal is the reply to [Client.Renew].
type Renewal struct {
	countdown
	Status       string    `json:"status"` // "RENEWED", except in a [RenewalEntry]
	LeaseID      string    `json:"lease_id"`
	FencingToken int64     `json:"fencing_token,string"`
	ExpiresAt    time.Time `json:"expires_at"`
	ValidForMS   int64     `json:"valid_for_ms"`
	Renewable    bool      `json:"renewable"` // false once the policy's MaxHoldSeconds caps the lease
	Reason       Reason    `json:"reason"`
	Replayed     bool      `json:"replayed"`
}

func (r *Renewal) countFrom(sentAt instant) { r.start(sentAt, r.ValidForMS) }

// A RenewalEntry is one lease's part of [Client.RenewMany]. Its Status is "RENEWED", "EXPIRED",
// "NOT_FOUND", "FORBIDDEN" or "UNAVAILABLE". The last means that its resource was locked: renew
// that lease alone.
type RenewalEntry struct {
	Renewal
	Message string `json:"message"`
}

// A Release is the reply to [Client.Release].
type Release struct {
	// Status is "RELEASED", or "NOT_ACTIVE" if the lease had ended and no outcome was recorded.
	Status   string  `json:"status"`
	LeaseID  string  `json:"lease_id"`
	Reason   Reason  `json:"reason"`
	Outcome  Outcome `json:"outcome"`
	Replayed bool    `json:"replayed"`
	// CompletionRecorded is true if the name is now completed. A shared lease, or one on paths,
	// cannot complete it.
	CompletionRecorded bool `json:"completion_recorded"`
	// AvailableAt is when the slot is free, if a MinHold keeps it empty.
	AvailableAt time.Time `json:"available_at"`
}

// A ReleaseEntry is one lease's part of [Client.ReleaseMany]. Its Status can also be "NOT_FOUND",
// "FORBIDDEN" or "UNAVAILABLE", as in a [RenewalEntry].
type ReleaseEntry struct {
	Release
	Message string `json:"message"`
}

// Saved is the reply to [Client.Checkpoint].
type Saved struct {
	LeaseID      string `json:"lease_id"`
	FencingToken int64  `json:"fencing_token,string"`
	Replayed     bool   `json:"replayed"`
}

// CheckpointDropped is the reply to [Client.DropCheckpoint].
type CheckpointDropped struct {
	LeaseID      string `json:"lease_id"`
	Resource     string `json:"resource"`
	FencingToken int64  `json:"fencing_token,string"`
	Replayed     bool   `json:"replayed"`
}

// Current describes a token whose lease was live when it was verified.
type Current struct {
	countdown
	Resource     string    `json:"resource"`
	FencingToken int64     `json:"fencing_token,string"`
	Slot         int       `json:"slot"`
	ExpiresAt    time.Time `json:"expires_at"`
	ValidForMS   int64     `json:"valid_for_ms"`
}

func (c *Current) countFrom(sentAt instant) { c.start(sentAt, c.ValidForMS) }

// A Revocation is the reply to [Client.Revoke].
type Revocation struct {
	Status      string    `json:"status"` // "REVOKED" or "NOT_ACTIVE"
	LeaseID     string    `json:"lease_id"`
	AvailableAt time.Time `json:"available_at"` // when the slot is free, at the latest
}

// A Completion is the receipt of finished work.
type Completion struct {
	Outcome      Outcome         `json:"outcome"`
	Result       json.RawMessage `json:"result"`
	AgentID      string          `json:"agent_id"`
	FencingToken int64           `json:"fencing_token,string"`
	RunID        string          `json:"run_id"`
	CompletedAt  time.Time       `json:"completed_at"`
}

// A Failure says why a run failed, as "fencepost run" and the SDKs record it.
type Failure struct {
	ExitCode *int   `json:"exit_code"`
	Signal   string `json:"signal"`
	Error    string `json:"error"` // the error's type
}

// A StaleAttempt is a call made with a lease after its slot could have gone to another holder.
type StaleAttempt struct {
	At        time.Time `json:"at"`
	Call      string    `json:"call"`
	Operation string    `json:"operation"`
}

// A LeaseRecord is a lease as the server has it, live or ended.
type LeaseRecord struct {
	Status              string          `json:"status"`   // "ACTIVE", "RELEASED", "EXPIRED" or "REVOKED"
	LeaseID             string          `json:"lease_id"` // for admin keys, and a caller that named it
	Resource            string          `json:"resource"`
	AgentID             string          `json:"agent_id"`
	FencingToken        int64           `json:"fencing_token,string"`
	Slot                int             `json:"slot"`
	Mode                Mode            `json:"mode"`
	Capacity            int             `json:"capacity"`
	Paths               []string        `json:"paths"`
	RunID               string          `json:"run_id"`
	Attempt             int             `json:"attempt"` // from 1, with UnlessCompleted
	KeyID               string          `json:"key_id"`  // of the key that took it, for admin keys
	TTLSeconds          int             `json:"ttl_seconds"`
	Metadata            json.RawMessage `json:"metadata"`
	ProcessSessionID    string          `json:"process_session_id"`
	GrantedAt           time.Time       `json:"granted_at"`
	ExpiresAt           time.Time       `json:"expires_at"`
	Renewals            int64           `json:"renewals"`
	LastRenewedAt       time.Time       `json:"last_renewed_at"`
	EndedAt             time.Time       `json:"ended_at"`
	Reason              Reason          `json:"reason"`
	RevokeReason        string          `json:"revoke_reason"`
	RevokedBy           *Actor          `json:"revoked_by"` // for admin keys
	Outcome             Outcome         `json:"outcome"`
	Result              json.RawMessage `json:"result"` // not in lists
	Failure             *Failure        `json:"failure"`
	StaleAttempts       int64           `json:"stale_attempts"`
	RecentStaleAttempts []StaleAttempt  `json:"recent_stale_attempts"`
	TakeoverMS          *int64          `json:"takeover_ms"` // from its end to the next grant of its slot
}

// A LeasePage is one page of leases.
type LeasePage struct {
	Leases     []LeaseRecord `json:"leases"`
	NextCursor string        `json:"next_cursor"` // empty on the last page
}
