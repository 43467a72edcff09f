package fencepost

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"
)

// HoldOptions are the options of [Client.Hold].
type HoldOptions struct {
	// TTL is how long the lease outlives a process that dies: 1 s to 24 h. The default is a minute.
	TTL time.Duration
	// Wait is how long to queue: any length, or [Forever]. During the wait, the client also keeps
	// trying if the server is down. By default a busy resource gives [ErrDenied] at once.
	Wait time.Duration
	// Margin is the time that the work has to stop after a loss. It is at most half of the TTL, and
	// a fifth by default.
	Margin time.Duration
	// Once records the work as completed if it returns nil, and gives [ErrCompleted] instead of
	// starting work that is completed.
	Once bool
	// OncePer is Once, with a RunID from this host's clock as the hold starts. See [RunIDFor].
	OncePer string
	// MaxAttempts gives [ErrExhausted] once the work has been tried this often. It needs Once or OncePer.
	MaxAttempts int
	// RunID names a run of a recurring job. Each has its own checkpoint and completion.
	RunID string
	// Capacity above 1 makes the resource a semaphore.
	Capacity int
	// Mode defaults to [Exclusive], or to [Semaphore] with a Capacity.
	Mode Mode
	// Paths limits the lease to these files or folders of the resource, and all below them.
	Paths []string
	// Priority is from -100 to 100. In the queue, higher goes first. It never disturbs a holder.
	Priority int
	// Supersede is an increasing number, such as a build number, from 0 to 2^53-1. It gives
	// [ErrSuperseded] if a request with a higher number waits for the resource or has been granted it.
	Supersede *int64
	// MinHold keeps everyone out until this long after the grant, however soon the work ends: up to 24 h.
	MinHold time.Duration
	// AgentID is a label that others see.
	AgentID string
	// Metadata is shown to others. It must encode as a JSON object of up to 1 KiB.
	Metadata any
	// ProcessSessionID is a UUID that is kept with the lease.
	ProcessSessionID string
}

// Hold takes a lease, calls work on the calling goroutine, and releases the lease when work has
// returned. It renews the lease meanwhile, also after ctx has ended.
//
// The work's context is cancelled when ctx is, when work returns, and when the lease is lost. After
// a loss, [context.Cause] gives an [ErrLeaseLost], and work has [HoldOptions.Margin] to return
// before anyone else can be granted. Work must wait for the goroutines that it starts.
//
// Hold returns nil only if work did, the lease was never lost and ctx did not end first. After a
// loss the error matches [ErrLeaseLost], and also any error of the work's own. Otherwise an error of
// the work is returned as it is, and its type is recorded as the lease's failure. If work panics or
// calls [runtime.Goexit], that is recorded too, and the panic goes on.
//
// A plain release that fails is only logged, and the lease expires. A completion that gets no answer
// is an [ErrOutcomeUnknown].
func (c *Client) Hold(ctx context.Context, resource string, options *HoldOptions, work func(context.Context, *Lease) error) error {
	o, err := orDefaults(options).checked()
	if err != nil {
		return err
	}
	group, err := c.gather(ctx, o, c.queueFor(resource, o))
	if err != nil {
		return err
	}
	return group.run(ctx, o, func(ctx context.Context, group *LeaseGroup) error { return work(ctx, group.Leases[0]) })
}

// terms are a hold's options, once they are checked.
type terms struct {
	HoldOptions
	timing timing
}

func (o HoldOptions) checked() (terms, error) {
	if o.OncePer != "" {
		if o.RunID != "" {
			return terms{}, invalid("once_per", "OncePer makes the RunID: give only one of them")
		}
		// The run is named before the wait, which may last into the next period.
		runID, err := RunIDFor(o.OncePer, time.Now())
		if err != nil {
			return terms{}, err
		}
		o.Once, o.RunID = true, runID
	}
	if o.MaxAttempts != 0 && !o.Once {
		return terms{}, invalid("max_attempts", "MaxAttempts counts the tries at one job, so it needs Once or OncePer")
	}
	if o.Once && (o.Mode == Shared || (len(o.Paths) > 0 && !slices.Contains(o.Paths, "."))) {
		return terms{}, invalid("once", "a shared lease, or one on paths, cannot complete the whole name, so it cannot have Once: give the job a name of its own")
	}
	// Check MinHold now, since the server sees it only in the release, after the work.
	if o.MinHold != 0 && (o.MinHold < time.Millisecond || o.MinHold > 24*time.Hour) {
		return terms{}, invalid("min_hold_seconds", "MinHold is %v: give up to 24h, such as 30*time.Second", o.MinHold)
	}
	timing, err := newTiming(o.TTL, o.Margin)
	return terms{o, timing}, err
}

// run calls the work, and then records how that ended.
func (g *LeaseGroup) run(ctx context.Context, o terms, work func(context.Context, *LeaseGroup) error) (err error) {
	// If the work panics or exits its goroutine, failure keeps this value. The panic is not recovered,
	// so that it keeps its stack.
	failure := "panic"
	defer func() { err = g.finish(ctx, o, failure, err) }()
	err = work(g.work, g)
	if err == nil {
		// Work that was told to stop may have returned early, so it does not count as done.
		err = contextError(ctx)
	}
	failure = typeName(err)
	// For a service, being told to stop is no failure.
	if !o.Once && o.RunID == "" && errors.Is(ctx.Err(), context.Canceled) {
		failure = ""
	}
	return err
}

// finish releases every lease after the work has stopped. The failure is "" for work that is done.
func (g *LeaseGroup) finish(ctx context.Context, o terms, failure string, workErr error) error {
	g.end()
	loss := g.loss()
	for _, lease := range g.members {
		if loss != nil {
			failure = "lease lost: another in its group"
		}
		ended, err := lease.finish(ctx, o, failure)
		loss, workErr = cmp.Or(loss, ended), cmp.Or(workErr, err)
	}
	switch {
	case loss == nil:
		return workErr
	case workErr == nil || errors.Is(workErr, context.Canceled) && ctx.Err() == nil:
		// Callers take context.Canceled for a clean shutdown, which a loss is not.
		return loss
	case errors.Is(workErr, loss):
		return workErr
	}
	return fmt.Errorf("%w; the work said: %w", loss, workErr)
}

// finish releases one lease. It returns ended if the server says that the lease had already ended,
// and unrecorded if the completion or its result could not be recorded.
func (l *Lease) finish(ctx context.Context, o terms, failure string) (ended, unrecorded error) {
	loss := l.tenure.loss()
	options := ReleaseOptions{MinHold: o.MinHold}
	if loss != nil {
		// Record a failure only for a loss that the client detected. The server knows of the others.
		failure = ""
		if reason := details(loss).Reason; reason == ReasonDeadline || reason == ReasonMaxHold {
			failure = "lease lost: " + string(reason)
		}
	}
	if failure != "" {
		options.Outcome, options.Result = Failed, map[string]string{"error": failure}
	} else if o.Once && loss == nil {
		options.Outcome, options.Result = Completed, orDefaults(l.result.Load())
	}
	release, err := l.client.giveBack(ctx, l.LeaseID, l.TimeLeft(), options)
	if options.Outcome == Completed && is(err, ErrInvalidRequest) {
		// The server refused the result. Release without it, so that finished work does not run again.
		unrecorded, options.Result = err, nil
		release, err = l.client.giveBack(ctx, l.LeaseID, l.TimeLeft(), options)
	}
	switch {
	case err != nil && options.Outcome == Completed:
		return nil, err
	case err != nil && loss == nil:
		l.client.warn("the release failed, so the lease may be left to expire", l.Resource, err)
	case err == nil && loss == nil && release.Status == "NOT_ACTIVE":
		ended = lost(release.Reason, "the lease on %q had ended before the work did (%s)", l.Resource, release.Reason)
	}
	return ended, unrecorded
}

// giveBack releases a lease even if ctx has ended. The less time the lease has left, the sooner it
// gives up.
func (c *Client) giveBack(ctx context.Context, leaseID string, left time.Duration, options ReleaseOptions) (*Release, error) {
	// Allow at least enough time to try a connection to every node.
	least := failoverConnectTimeout * time.Duration(len(c.transport.nodes))
	total := min(c.timeout, max(left, least))
	return c.release(context.WithoutCancel(ctx), leaseID, options, timeouts{total, max(total/3, 2*time.Second)})
}

// typeName gives the first exported type in an error's chain, and never its message, which may
// hold a secret. It is "" for nil.
func typeName(err error) string {
	if err == nil {
		return ""
	}
	for link := err; link != nil; link = errors.Unwrap(link) {
		kind := reflect.TypeOf(link)
		if kind.Kind() == reflect.Pointer {
			kind = kind.Elem()
		}
		if first, _ := utf8.DecodeRuneInString(kind.Name()); unicode.IsUpper(first) {
			return kind.Name()
		}
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "Canceled"
	case errors.Is(err, context.DeadlineExceeded):
		return "DeadlineExceeded"
	}
	return "error"
}
