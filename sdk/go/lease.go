package fencepost

import (
	"context"
	"sync/atomic"
	"time"
)

// A Lease is what the work sees of the lease that it runs under. Its fields do not change, and its
// methods are safe for concurrent use.
type Lease struct {
	// Resource is the name that is held.
	Resource string
	// LeaseID is a secret, with which any worker key can renew or release the lease.
	LeaseID string
	// FencingToken is above every earlier token of the resource. Send it with each guarded write.
	FencingToken int64
	// Slot tells a semaphore's holders apart, from 0. Send it with the token.
	Slot int
	// Mode is the lease's mode. A [Shared] holder must not write.
	Mode Mode
	// Paths are the lease's paths as the server normalized them, or nil for the whole resource.
	Paths []string
	// RunID names the run, if there is one.
	RunID string
	// Attempt says which attempt at the work this is, from 1. It is 0 without Once or OncePer.
	Attempt int
	// Checkpoint is what an earlier holder last saved, or nil.
	Checkpoint *Checkpoint
	// Previous is the previous holder, or nil.
	Previous *Previous

	client *Client
	tenure *tenure
	result atomic.Pointer[any]
	// turn lets one change run at a time. None can then be out of sequence, so STALE means that the
	// lease has ended.
	turn     chan struct{}
	sequence int
}

func newLease(client *Client, grant *Grant, t *tenure) *Lease {
	return &Lease{
		Resource: grant.Resource, LeaseID: grant.LeaseID, FencingToken: grant.FencingToken, Slot: grant.Slot,
		Mode: grant.Mode, Paths: grant.Paths, RunID: grant.RunID, Attempt: grant.Attempt, Checkpoint: grant.Checkpoint,
		Previous: grant.Previous, client: client, tenure: t, turn: make(chan struct{}, 1),
	}
}

// State returns the lease's state. It reads the clock, so it is right even just after a pause.
func (l *Lease) State() State { return l.tenure.view().state }

// Safe reports whether to start more work. It is false from a failed renewal until one succeeds,
// and for good after a loss.
func (l *Lease) Safe() bool { return l.State() == StateHeld }

// TimeLeft returns the time to the deadline, which is never later than the server's expiry. The
// loss is signalled a margin before it.
func (l *Lease) TimeLeft() time.Duration { return l.tenure.view().deadline.left() }

// WaitUntilSafe returns nil once the lease is [Lease.Safe], which is at once unless renewals are
// failing. Call it before each piece of work. It returns [ErrLeaseLost] if the lease is over.
func (l *Lease) WaitUntilSafe(ctx context.Context) error {
	for {
		v := l.tenure.view()
		if !v.running() {
			return context.Cause(l.tenure.over)
		}
		if v.state == StateHeld || ctx.Err() != nil {
			return contextError(ctx)
		}
		select {
		case <-v.settled:
		case <-l.tenure.over.Done():
		case <-ctx.Done():
		}
	}
}

// SetResult sets the value that [HoldOptions.Once] puts in the receipt, as up to 32 KiB of JSON. If
// the value is too large or cannot be encoded, the work is still recorded as completed, and Hold
// returns [ErrInvalidRequest].
func (l *Lease) SetResult(result any) { l.result.Store(&result) }

// SaveCheckpoint saves data, as up to 32 KiB of JSON, for the next holder to resume from. It
// returns [ErrLeaseLost] if the lease has ended. To save a last checkpoint in the margin after a
// loss, pass a context made by [context.WithoutCancel].
func (l *Lease) SaveCheckpoint(ctx context.Context, data any) error {
	return l.change(ctx, func(limits timeouts) error {
		save := checkpointCall(l.LeaseID, data, CheckpointOptions{Sequence: l.sequence})
		save.timeouts = limits
		_, err := perform[Saved](ctx, l.client, save)
		return err
	})
}

// DropCheckpoint lets the next holder start afresh. It returns [ErrLeaseLost] if the lease has ended.
func (l *Lease) DropCheckpoint(ctx context.Context) error {
	return l.change(ctx, func(limits timeouts) error {
		drop := dropCall(l.LeaseID, CheckpointOptions{Sequence: l.sequence})
		drop.timeouts = limits
		_, err := perform[CheckpointDropped](ctx, l.client, drop)
		return err
	})
}

// Publish replaces the metadata that observers see, such as a leader's address. It must encode as a
// JSON object of up to 1 KiB. Publish returns [ErrLeaseLost] if the lease has ended.
func (l *Lease) Publish(ctx context.Context, metadata any) error {
	encoded, err := toJSON("metadata", metadata)
	if err != nil {
		return err
	}
	// The server would read null as no change.
	if isNull(encoded) {
		return invalid("metadata", "metadata must be a JSON object, and cannot be nil")
	}
	return l.change(ctx, func(limits timeouts) error {
		// Publishing also renews, and a lease that is lost or released must not be renewed.
		if !l.tenure.view().running() {
			return context.Cause(l.tenure.over)
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(l.tenure.over, cancel)()
		renew := renewCall(l.LeaseID, RenewOptions{Metadata: encoded})
		renew.timeouts = limits
		renewal, err := perform[Renewal](ctx, l.client, renew)
		if err == nil {
			l.tenure.renewed(renewal)
		}
		return err
	})
}

// change sends one call at a time and numbers it, so that a call delayed in the network cannot undo
// a later call.
func (l *Lease) change(ctx context.Context, send func(timeouts) error) (err error) {
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
		left := l.TimeLeft()
		if left == 0 || l.State() == StateReleased {
			l.tenure.view() // Records the loss, if the deadline has passed just now.
			return context.Cause(l.tenure.over)
		}
		l.sequence++
		err = send(timeouts{min(l.client.timeout, left), attemptTimeout})
	case <-ctx.Done():
		err = contextError(ctx)
	}
	l.tenure.loseIfFinal(err)
	if loss := l.tenure.loss(); err != nil && loss != nil {
		return loss
	}
	return err
}
