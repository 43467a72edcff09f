package fencepost

import (
	"cmp"
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

// A State tells the holder of a lease whether it may work.
type State string

// The states of a [Lease]. The last two are final.
const (
	StateHeld      State = "held"      // go on
	StateUncertain State = "uncertain" // a renewal has failed: start nothing new until one succeeds
	StateLost      State = "lost"      // stop
	StateReleased  State = "released"  // the work has returned
)

type timing struct {
	ttl, margin time.Duration
	// attempt is the timeout of one renewal. It is short, so that an unanswered attempt leaves time
	// for another.
	attempt time.Duration
}

func newTiming(ttl, margin time.Duration) (timing, error) {
	ttl = cmp.Or(ttl, time.Minute)
	if ttl < time.Second || ttl > 24*time.Hour {
		return timing{}, invalid("ttl_seconds", "TTL is %v: give from 1s to 24h, such as 30*time.Second", ttl)
	}
	ttl = time.Duration(wholeSeconds(ttl)) * time.Second
	margin = cmp.Or(margin, ttl/5)
	if margin < time.Millisecond || margin > ttl/2 {
		return timing{}, invalid("margin_seconds", "Margin is %v: give from 1ms to half of the TTL, which leaves time for a renewal", margin)
	}
	return timing{ttl, margin, min(max(ttl/6, 500*time.Millisecond), attemptTimeout)}, nil
}

// A tenure is the state machine of one held lease. It does no I/O, and checks the clock each time
// it is read, so it is right after a pause even before any timer has run.
type tenure struct {
	timing
	resource string
	// over ends with the tenure. Its cause is an ErrLeaseLost, also after a release.
	over       context.Context
	cancelOver context.CancelCauseFunc
	// stopWork cancels the context of the work, which all the leases of a hold share.
	stopWork context.CancelCauseFunc

	mu                sync.Mutex
	state             State
	deadline, renewAt instant
	// pendingLoss is the cause to report if the margin begins before a renewal succeeds.
	pendingLoss lossCause
	// settled is closed when an uncertain lease is renewed.
	settled chan struct{}
}

type lossCause struct {
	reason Reason
	why    string
}

var (
	unanswered = lossCause{ReasonDeadline, "no renewal was answered in time"}
	capped     = lossCause{ReasonMaxHold, "it reached its policy's max_hold_seconds"}
)

func newTenure(resource string, timing timing, deadline instant, stopWork context.CancelCauseFunc) *tenure {
	t := &tenure{timing: timing, resource: resource, state: StateHeld, deadline: deadline, pendingLoss: unanswered, stopWork: stopWork}
	t.over, t.cancelOver = context.WithCancelCause(context.Background())
	t.renewAt = t.nextRenewalAt()
	return t
}

// A view is a tenure at one moment.
type view struct {
	state                     State
	renewAt, lossAt, deadline instant
	settled                   <-chan struct{}
}

func (v view) running() bool { return v.state == StateHeld || v.state == StateUncertain }

func (t *tenure) view() view {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.running()
	return view{t.state, t.renewAt, t.deadline.add(-t.margin), t.deadline, t.settled}
}

// loss is nil unless the lease is lost.
func (t *tenure) loss() error {
	if t.view().state != StateLost {
		return nil
	}
	return context.Cause(t.over)
}

// update makes a change, unless the tenure is over.
func (t *tenure) update(change func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.running() {
		change()
	}
}

func (t *tenure) renewed(renewal *Renewal) {
	t.update(func() {
		if t.state == StateUncertain {
			close(t.settled)
		}
		t.state, t.deadline = StateHeld, max(t.deadline, renewal.deadline)
		t.renewAt, t.pendingLoss = t.nextRenewalAt(), unanswered
		if !renewal.Renewable {
			// Keep renewing a lease at its max_hold_seconds, to learn of a revoke or a raised limit.
			t.renewAt, t.pendingLoss = now().add(t.ttl/3), capped
		}
	})
}

func (t *tenure) markUncertain(err error) {
	t.update(func() {
		if t.state == StateHeld {
			t.settled = make(chan struct{})
		}
		t.state = StateUncertain
		t.pendingLoss = lossCause{ReasonDeadline, "it could not be renewed in time: " + details(err).Message}
	})
}

// loseIfFinal ends the tenure if the error is one that no retry can mend.
func (t *tenure) loseIfFinal(err error) {
	var final lossCause
	switch refusal := details(err); refusal.kind {
	case ErrLeaseLost, ErrStale:
		reason := cmp.Or(refusal.Reason, ReasonExpired)
		final = lossCause{reason, "the server says that it ended (" + string(reason) + ")"}
	case ErrUnauthorized:
		final = lossCause{ReasonUnauthorized, refusal.Message}
	case ErrNotFound:
		final = lossCause{ReasonNotFound, refusal.Message}
	default:
		return
	}
	t.update(func() { t.lose(final) })
}

// end says that the work has stopped, so nothing that happens from now on is a loss.
func (t *tenure) end() {
	t.update(func() {
		t.state = StateReleased
		t.cancelOver(lost(ReasonReleased, "the lease on %q has been released", t.resource))
		t.stopWork(nil)
	})
}

// The methods below need t.mu.

func (t *tenure) running() bool {
	if t.over.Err() == nil && now() >= t.deadline.add(-t.margin) {
		t.lose(t.pendingLoss)
	}
	return t.over.Err() == nil
}

func (t *tenure) lose(cause lossCause) {
	t.state = StateLost
	loss := lost(cause.reason, "the lease on %q is lost: %s", t.resource, cause.why)
	t.cancelOver(loss)
	t.stopWork(loss)
}

func (t *tenure) nextRenewalAt() instant {
	return t.deadline.add(-t.ttl*2/3 - rand.N(t.ttl/30))
}
