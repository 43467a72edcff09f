package fencepost

import (
	"context"
	"iter"
	"time"
)

// The least time from a call that found no change to the next.
const pollInterval = time.Second

// Observe yields a resource's status at once and after each change, and keeps trying through
// outages. It gives the latest state, and may skip steps. It makes no calls while the loop's body
// runs.
//
// The sequence ends when the loop is left, or after it has yielded an error: the error of ctx, or a
// refusal that waiting cannot fix.
func (c *Client) Observe(ctx context.Context, resource string) iter.Seq2[*ResourceStatus, error] {
	return func(yield func(*ResourceStatus, error) bool) {
		var seen string
		for {
			askedAt := now()
			status, err := c.nextStatus(ctx, resource, seen)
			if err != nil {
				yield(nil, err)
				return
			}
			if status.Version == seen {
				_ = sleepUntil(ctx, askedAt.add(pollInterval)) // The next call reports the end of ctx.
				continue
			}
			seen = status.Version
			if !yield(status, nil) {
				return
			}
		}
	}
}

// nextStatus retries until it gets a status. seen is the last version, or "" on the first call.
func (c *Client) nextStatus(ctx context.Context, resource, seen string) (*ResourceStatus, error) {
	var tries retries
	for warned, warnedOfQuota := false, false; ; {
		status, err := c.statusSince(ctx, resource, seen)
		switch {
		case ctx.Err() != nil:
			return nil, contextError(ctx)
		case is(err, ErrQuotaExceeded):
			if !warnedOfQuota {
				c.warn("waiting for units, to observe", resource, err)
			}
			warnedOfQuota = true
			_ = sleepUntil(ctx, now().add(quotaPause))
			continue
		case !isTransient(err), seen == "" && isTLSFailure(err):
			return status, err
		case !warned && !is(err, ErrRateLimited):
			c.warn("still trying to observe", resource, err)
			warned = true
		}
		_ = sleepUntil(ctx, tries.nextAttemptAt(err))
	}
}

func (c *Client) statusSince(ctx context.Context, resource, version string) (*ResourceStatus, error) {
	if version == "" {
		return c.Status(ctx, resource, nil)
	}
	status, err := c.Wait(ctx, resource, &WaitOptions{Timeout: longestPoll, ChangedSince: version})
	if err == nil {
		status.TimedOut = false
	}
	return status, err
}
