package fencepost

import (
	"context"
	"fmt"
	"math"
	"net/http"
	"time"
)

// Forever is a Wait that ends only with the context. It also keeps waiting while the quota is
// spent.
const Forever time.Duration = math.MaxInt64

// The longest wait in one request. The server allows 60 s, but many proxies cut an idle request
// then.
const longestPoll = 55 * time.Second

// AcquireOptions are the options of [Client.Acquire].
type AcquireOptions struct {
	// TTL is how long the lease lasts unless it is renewed: 1 s to 24 h. The default is a minute.
	TTL time.Duration
	// Wait is how long to queue: any length, or [Forever]. During the wait, the client also keeps
	// trying if the server is down.
	Wait time.Duration
	// Capacity above 1 makes the resource a semaphore.
	Capacity int
	// Mode defaults to [Exclusive], or to [Semaphore] with a Capacity.
	Mode Mode
	// Paths limits the lease to these files or folders of the resource, and all below them.
	Paths []string
	// RunID names a run of a recurring job. Each has its own checkpoint and completion.
	RunID string
	// UnlessCompleted gives [ErrCompleted] if the work has been done.
	UnlessCompleted bool
	// MaxAttempts gives [ErrExhausted] once the work has been tried this often. It needs UnlessCompleted.
	MaxAttempts int
	// Priority is from -100 to 100. In the queue, higher goes first. It never disturbs a holder.
	Priority int
	// Supersede is an increasing number, such as a build number, from 0 to 2^53-1. It gives
	// [ErrSuperseded] if a request with a higher number waits for the resource or has been granted it.
	Supersede *int64
	// AgentID is a label that others see.
	AgentID string
	// Metadata is shown to others. It must encode as a JSON object of up to 1 KiB.
	Metadata any
	// ProcessSessionID is a UUID that is kept with the lease.
	ProcessSessionID string
	// RequestID is random by default. After [ErrOutcomeUnknown], pass [Error.RequestID] to find out
	// what happened.
	RequestID string
}

// Acquire takes a lease that the caller must renew and release. [Client.Hold] does both.
func (c *Client) Acquire(ctx context.Context, resource string, options *AcquireOptions) (*Grant, error) {
	o := orDefaults(options)
	return c.acquire(ctx, resource, o, now().add(o.Wait))
}

// acquire repeats one request id until waitEnds, which keeps its place in the queue.
func (c *Client) acquire(ctx context.Context, resource string, o AcquireOptions, waitEnds instant) (*Grant, error) {
	acquire := call{method: http.MethodPost, route: "leases", requiredField: "fencing_token", subject: subject{resource: resource}, fields: fields{
		"resource": resource, "ttl_seconds": o.TTL, "capacity": o.Capacity, "mode": string(o.Mode),
		"paths": o.Paths, "run_id": o.RunID, "unless_completed": o.UnlessCompleted, "max_attempts": o.MaxAttempts,
		"agent_id": o.AgentID, "metadata": unlessNil(o.Metadata), "process_session_id": o.ProcessSessionID,
		"priority": o.Priority, "supersede": o.Supersede, "request_id": requestID(o.RequestID),
	}}
	grant, err := retryUntilGranted[Grant](ctx, c, acquire, waiting{
		resource: resource, length: o.Wait, ends: waitEnds, queues: true,
		pause: func(retryAfter time.Duration) time.Duration { return retryAfter },
	})
	if is(err, ErrDenied) && details(err).QueuePosition > 0 && o.RequestID == "" {
		// The server advises repeating the request id, but the caller never saw the generated id.
		details(err).Message = fmt.Sprintf("%q was still busy when the wait ran out: try again later, or give a longer Wait", resource)
	}
	return grant, err
}

// waiting says how a call waits for its grant.
type waiting struct {
	// resource is named in warnings.
	resource string
	length   time.Duration
	ends     instant
	// queues is set if the server can be asked to wait.
	queues bool
	// pause gives the time from a denial to the next attempt.
	pause func(retryAfter time.Duration) time.Duration
}

// retryUntilGranted repeats a call through denials and outages, until the wait ends.
func retryUntilGranted[Reply any](ctx context.Context, c *Client, ask call, w waiting) (*Reply, error) {
	// A tiny Wait is most likely a number of seconds with no unit, which Go reads as nanoseconds.
	if w.length != 0 && w.length < time.Millisecond {
		return nil, invalid("wait_seconds", "Wait is %v: give a duration such as time.Hour, or fencepost.Forever", w.length)
	}
	if err := ask.prepare(); err != nil {
		return nil, err
	}
	afterTheTimeout, afterTheWait := now().add(c.timeout), w.ends.add(c.timeout)
	var tries retries
	var reached, warned, warnedOfQuota bool
	for {
		left := w.ends.left()
		if w.queues {
			ask.wait = min(left, longestPoll)
			ask.setSeconds("wait_seconds", ask.wait)
		}
		reply := new(Reply)
		timeout := min(ask.wait+attemptTimeout, afterTheWait.add(time.Second).left())
		err := c.transport.attempt(ctx, &ask, &tries, timeout, reply)
		switch {
		case err == nil:
			return reply, nil
		case is(err, ErrDenied) && now() < w.ends:
			tries, reached = retries{}, true
			err = sleepUntil(ctx, min(now().add(w.pause(details(err).RetryAfter)), w.ends))
		case is(err, ErrQuotaExceeded) && w.ends == never:
			if !warnedOfQuota {
				c.warn("waiting for units, to acquire", w.resource, err)
			}
			tries, reached, warnedOfQuota = retries{}, true, true
			err = sleepUntil(ctx, now().add(quotaPause))
		case !isTransient(err):
			return nil, err
		case !reached && isTLSFailure(err):
			// A wrong certificate or scheme is no outage, so give up after the timeout and not after the
			// wait.
			err = tries.pause(ctx, err, afterTheTimeout)
		default:
			if left > 0 && !warned && !tries.moveOn && !is(err, ErrRateLimited) && ctx.Err() == nil {
				c.warn("still trying to acquire, until the wait runs out", w.resource, err)
				warned = true
			}
			err = tries.pause(ctx, err, afterTheWait)
		}
		if err != nil {
			return nil, err
		}
	}
}
