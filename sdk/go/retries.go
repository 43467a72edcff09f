package fencepost

import (
	"context"
	"math/rand/v2"
	"time"
)

// The pause between tries of an endless wait while the quota is spent. The plan may be upgraded at
// any time.
const quotaPause = 10 * time.Second

// retries paces the attempts of one call.
type retries struct {
	backoffs int
	// failed has a bit for each node that gave no reply or a 5xx.
	failed uint32
	// moveOn is set when the last attempt got no reply, and some node is still untried.
	moveOn bool
	// unknown is the error of the last attempt that may have had an effect.
	unknown *Error
}

func (r *retries) nextAttemptAt(err error) instant {
	if r.moveOn {
		return now()
	}
	// Capped well below the 10 s for which the server keeps a waiter's place.
	r.backoffs = min(r.backoffs+1, 5)
	backoff := min(100*time.Millisecond<<r.backoffs, 2*time.Second)
	return now().add(max(backoff/2+rand.N(backoff/2), details(err).RetryAfter))
}

// pause waits for the next attempt, or returns the error that ends the call.
func (r *retries) pause(ctx context.Context, err error, giveUpAt instant) error {
	if is(err, ErrOutcomeUnknown) {
		r.unknown = details(err)
	}
	if next := r.nextAttemptAt(err); next < giveUpAt || ctx.Err() != nil {
		if err = sleepUntil(ctx, next); err == nil || r.unknown == nil {
			return err
		}
		interrupted := *r.unknown
		interrupted.Message = err.Error() + ": " + interrupted.Message
		return interrupted.causedBy(err)
	}
	if r.unknown != nil {
		return r.unknown
	}
	return err
}
