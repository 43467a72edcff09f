package fencepost

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"time"
	"unicode"
	"unicode/utf8"
)

// HoldOptions are the options of [Client.Hold].
type HoldOptions struct {
	// TTL is how long the lease outlives a process that dies: 1 s to 24 h. The default is a minute.
	TTL time.Duration
	// Wait is how long to queue: any length, or [Forever]. It also rides out a server that is down.
	// By default a busy resource gives [ErrDenied] at once.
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
	o := orDefaults(options)
	if o.OncePer != "" {
		if o.RunID != "" {
			return invalid("once_per", "OncePer makes the RunID: give only one of them")
		}
		// The run is named before the wait, which may last into the next period.
		runID, err := RunIDFor(o.OncePer, time.Now())
		if err != nil {
			return err
		}
		o.Once, o.RunID = true, runID
	}
	if o.MaxAttempts != 0 && !o.Once {
		return invalid("max_attempts", "MaxAttempts counts the tries at one job, so it needs Once or OncePer")
	}
	if o.Once && (o.Mode == Shared || (len(o.Paths) > 0 && !slices.Contains(o.Paths, "."))) {
		return invalid("once", "a shared lease, or one on paths, cannot complete the whole name, so it cannot have Once: give the job a name of its own")
	}
	lease, err := c.take(ctx, resource, o)
	if err != nil {
		return err
	}
	return lease.run(ctx, o.Once, work)
}

// The server's advice is to repeat a request id, and a hold takes none.
var requestIDAdvice = regexp.MustCompile(`;[^;]*request_id.*`)

// take returns a lease that has time left for work to start.
func (c *Client) take(ctx context.Context, resource string, o HoldOptions) (*Lease, error) {
	timing, err := newTiming(o.TTL, o.Margin)
	if err != nil {
		return nil, err
	}
	request := AcquireOptions{
		TTL: timing.ttl, Wait: o.Wait, Capacity: o.Capacity, Mode: o.Mode, Paths: o.Paths, RunID: o.RunID,
		UnlessCompleted: o.Once, MaxAttempts: o.MaxAttempts, AgentID: o.AgentID, Metadata: o.Metadata,
		ProcessSessionID: o.ProcessSessionID,
	}
	for waitEnds := now().add(o.Wait); ; {
		var lease *Lease
		grant, err := c.acquire(ctx, resource, request, waitEnds)
		if err == nil {
			if lease, err = c.confirm(ctx, grant, timing); err == nil {
				return lease, nil
			}
			_, _ = c.giveBack(ctx, grant.LeaseID, 0, ReleaseOptions{}) // If this fails, it expires.
		}
		// No work has started, so it is safe to queue again. A wait with no limit also outlasts a
		// grant that was revoked, or could not be confirmed.
		reason := details(err).Reason
		ranOut := is(err, ErrLeaseLost) && reason == ReasonExpired
		unusable := is(err, ErrLeaseLost) && reason != ReasonDeadline || grant != nil && (isTransient(err) || is(err, ErrNotFound))
		switch {
		case ctx.Err() != nil:
			return nil, contextError(ctx)
		case ranOut && now() < waitEnds, unusable && waitEnds == never:
			continue
		case is(err, ErrOutcomeUnknown):
			unknown := details(err)
			unknown.Message = requestIDAdvice.ReplaceAllString(unknown.Message, "; try again later: any lease that was granted will expire")
		}
		return nil, err
	}
}

// confirm renews a grant that was slow to arrive, and starts its tenure.
func (c *Client) confirm(ctx context.Context, grant *Grant, timing timing) (*Lease, error) {
	deadline := grant.deadline
	if deadline.left() <= timing.ttl*2/3 {
		renew := renewCall(grant.LeaseID, RenewOptions{})
		renew.patience = patience{c.timeout, timing.attempt}
		renewal, err := perform[Renewal](ctx, c, renew)
		if err != nil {
			return nil, err
		}
		deadline = renewal.deadline
	}
	if err := contextError(ctx); err != nil {
		return nil, err
	}
	t := newTenure(ctx, grant.Resource, timing, deadline)
	if !t.view().running() {
		return nil, lost(ReasonDeadline, "the lease on %q has less time left than its margin: fit the TTL to the network's delay and the policy's max_hold_seconds", grant.Resource)
	}
	return newLease(c, grant, t), nil
}

// run keeps the lease while work runs, and then records how that ended.
func (l *Lease) run(ctx context.Context, once bool, work func(context.Context, *Lease) error) (err error) {
	stopRenewing := l.client.scheduler.keepAlive(l.LeaseID, l.tenure)
	// Work that panics or exits its goroutine leaves this as it is. Nothing is recovered, so that a
	// panic keeps its stack.
	failure := "panic"
	defer func() {
		l.tenure.end()
		stopRenewing()
		err = l.finish(ctx, once, failure, err)
	}()
	err = work(l.tenure.work, l)
	if err == nil {
		// Work that was told to stop may have returned early, so it does not count as done.
		err = contextError(ctx)
	}
	failure = typeName(err)
	// For a service, being told to stop is no failure.
	if !once && l.RunID == "" && errors.Is(ctx.Err(), context.Canceled) {
		failure = ""
	}
	return err
}

// finish releases the lease after the work has stopped. The failure is "" for work that is done.
func (l *Lease) finish(ctx context.Context, once bool, failure string, workErr error) error {
	loss := l.tenure.loss()
	var options ReleaseOptions
	if loss != nil {
		// The server knows of every loss but those that the holder decided on.
		failure = ""
		if reason := details(loss).Reason; reason == ReasonDeadline || reason == ReasonMaxHold {
			failure = "lease lost: " + string(reason)
		}
	}
	if failure != "" {
		options = ReleaseOptions{Outcome: Failed, Result: map[string]string{"error": failure}}
	} else if once && loss == nil {
		options = ReleaseOptions{Outcome: Completed, Result: orDefaults(l.result.Load())}
	}
	release, err := l.client.giveBack(ctx, l.LeaseID, l.TimeLeft(), options)
	if options.Outcome == Completed && is(err, ErrInvalidRequest) {
		// Only the result is at fault. The job is done, and must not run again.
		workErr = err
		release, err = l.client.giveBack(ctx, l.LeaseID, l.TimeLeft(), ReleaseOptions{Outcome: Completed})
	}
	switch {
	case err != nil && options.Outcome == Completed:
		return err
	case err != nil && loss == nil:
		l.client.warn("the release failed, so the lease may be left to expire", l.Resource, err)
	case err == nil && loss == nil && release.Status == "NOT_ACTIVE":
		loss = lost(release.Reason, "the lease on %q had ended before the work did (%s)", l.Resource, release.Reason)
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

// giveBack releases even if ctx has ended. It tries less hard as the lease's time runs out.
func (c *Client) giveBack(ctx context.Context, leaseID string, left time.Duration, options ReleaseOptions) (*Release, error) {
	// Each node may take this long to connect, and then one must still have time to answer.
	least := failoverConnectTimeout * time.Duration(len(c.transport.nodes))
	total := min(c.timeout, max(left, least))
	return c.release(context.WithoutCancel(ctx), leaseID, options, patience{total, max(total/3, 2*time.Second)})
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
