package fencepost

import (
	"encoding/json"
	"time"
)

// A ResourceStatus is a snapshot of a resource. It grants nothing.
type ResourceStatus struct {
	Resource        string             `json:"resource"`
	Status          string             `json:"status"` // "AVAILABLE" or "BUSY"
	Active          int                `json:"active"`
	Capacity        int                `json:"capacity"`
	Mode            Mode               `json:"mode"`
	NextExpiry      time.Time          `json:"next_expiry"`
	Holders         []Holder           `json:"holders"` // the first 100
	Queued          int                `json:"queued"`
	Waiters         []Waiter           `json:"waiters"` // the first 100
	Blocked         []BlockedSlot      `json:"blocked"`
	Pause           *Pause             `json:"pause"`
	Frozen          *Freeze            `json:"frozen"`
	Supersede       *int64             `json:"supersede"` // the highest number of any grant
	Checkpoint      *CheckpointSummary `json:"checkpoint"`
	CompletedAt     time.Time          `json:"completed_at"`
	Last            *LastLease         `json:"last"`
	LastCompletedAt time.Time          `json:"last_completed_at"` // over all runs
	Overdue         bool               `json:"overdue"`
	OverdueCause    string             `json:"overdue_cause"` // such as "no_completion", "frozen" or "failed"
	// Attempts counts the grants with UnlessCompleted that this run has had since it was last cleared.
	Attempts int `json:"attempts"`
	// Exhausted is true if the run has used all its MaxAttempts, and the last attempt has ended with
	// no completion.
	Exhausted bool `json:"exhausted"`
	// LeftOut names the lists that were cut short: any of "holders", "blocked" and "waiters".
	LeftOut []string `json:"left_out"`
	// Version changes when a lease is granted or ends, when a holder's metadata changes, and with a freeze.
	Version string `json:"version"`
	// TimedOut is set by [Client.Wait] only.
	TimedOut bool `json:"timed_out"`
}

// Progress says how far one run has come. Attempts and Exhausted are as in a [ResourceStatus].
type Progress struct {
	Resource   string      `json:"resource"`
	RunID      string      `json:"run_id"`
	Attempts   int         `json:"attempts"`
	Exhausted  bool        `json:"exhausted"`
	Checkpoint *Checkpoint `json:"checkpoint"`
	Completion *Completion `json:"completion"`
}

// A Holder is a live lease, as others see it.
type Holder struct {
	AgentID       string          `json:"agent_id"`
	FencingToken  int64           `json:"fencing_token,string"`
	Slot          int             `json:"slot"`
	Mode          Mode            `json:"mode"`
	Paths         []string        `json:"paths"`
	RunID         string          `json:"run_id"`
	Metadata      json.RawMessage `json:"metadata"`
	GrantedAt     time.Time       `json:"granted_at"`
	LastRenewedAt time.Time       `json:"last_renewed_at"`
	ExpiresAt     time.Time       `json:"expires_at"`
	LeaseID       string          `json:"lease_id"` // for admin keys
}

// A Waiter is a caller in a resource's queue.
type Waiter struct {
	WaiterID  string          `json:"waiter_id"` // names it in Cancel
	AgentID   string          `json:"agent_id"`
	Mode      Mode            `json:"mode"`
	Paths     []string        `json:"paths"`
	RunID     string          `json:"run_id"`
	Priority  int             `json:"priority"`
	Supersede *int64          `json:"supersede"`
	Metadata  json.RawMessage `json:"metadata"`
	QueuedAt  time.Time       `json:"queued_at"`
}

// A Freeze stops all grants of a resource. Renewals go on, and waiters keep their places.
type Freeze struct {
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	By     Actor     `json:"by"` // with its ID for admin keys
}

// Frozen is the reply to [Client.Freeze].
type Frozen struct {
	Resource string `json:"resource"`
	Frozen   Freeze `json:"frozen"`
}

// Unfrozen is the reply to [Client.Unfreeze].
type Unfrozen struct {
	Resource  string `json:"resource"`
	WasFrozen bool   `json:"was_frozen"` // false if there was no freeze to lift
}

// A Cancellation is the reply to [Client.Cancel].
type Cancellation struct {
	Resource string `json:"resource"`
	WaiterID string `json:"waiter_id"`
}

// A Pause stops grants for a time, so that any lease that the database may have lost can expire
// first.
type Pause struct {
	Cause string    `json:"cause"`
	Until time.Time `json:"until"`
}

// A BlockedSlot is a slot that an ended lease keeps empty: after a revoke, or during a lock delay
// or a minimum hold.
type BlockedSlot struct {
	Slot        int       `json:"slot"`
	AgentID     string    `json:"agent_id"`
	Paths       []string  `json:"paths"`
	Reason      Reason    `json:"reason"`
	AvailableAt time.Time `json:"available_at"`
	LeaseID     string    `json:"lease_id"` // for admin keys
}

// A CheckpointSummary is a [Checkpoint] without its data. A [Grant] and [Progress] have the data.
type CheckpointSummary struct {
	FencingToken int64     `json:"fencing_token,string"`
	SavedAt      time.Time `json:"saved_at"`
}

// A LastLease is the newest of a resource's leases that has ended.
type LastLease struct {
	AgentID      string    `json:"agent_id"`
	FencingToken int64     `json:"fencing_token,string"`
	RunID        string    `json:"run_id"`
	Reason       Reason    `json:"reason"`
	Outcome      Outcome   `json:"outcome"`
	EndedAt      time.Time `json:"ended_at"`
}

// Conflicts is what stands in the way of an acquire.
type Conflicts struct {
	Resource string        `json:"resource"`
	Holders  []Holder      `json:"holders"` // each lists only the paths that conflict
	Blocked  []BlockedSlot `json:"blocked"`
	// NextCursor is always empty: the client has followed it.
	NextCursor string `json:"next_cursor"`
}

// A ResourcePage is one page of resources.
type ResourcePage struct {
	Resources  []ResourceStatus `json:"resources"`
	NextCursor string           `json:"next_cursor"` // empty on the last page
}
