package fencepost

import (
	"context"
	"regexp"
	"slices"
	"strings"
)

// An acquirer gets one lease, or a batch of them, before the wait ends.
type acquirer func(ctx context.Context, waitEnds instant) ([]Grant, error)

func (c *Client) queueFor(resource string, o terms) acquirer {
	request := AcquireOptions{
		TTL: o.timing.ttl, Wait: o.Wait, Capacity: o.Capacity, Mode: o.Mode, Paths: o.Paths, RunID: o.RunID,
		UnlessCompleted: o.Once, MaxAttempts: o.MaxAttempts, Priority: o.Priority, Supersede: o.Supersede,
		AgentID: o.AgentID, Metadata: o.Metadata, ProcessSessionID: o.ProcessSessionID,
	}
	return func(ctx context.Context, waitEnds instant) ([]Grant, error) {
		grant, err := c.acquire(ctx, resource, request, waitEnds)
		if err != nil {
			return nil, err
		}
		return []Grant{*grant}, nil
	}
}

// batchOf asks for count of the resources, or with 0 for all.
func (c *Client) batchOf(resources []string, count int, o terms) acquirer {
	request := BatchOptions{
		TTL: o.timing.ttl, Count: count, RunID: o.RunID, UnlessCompleted: o.Once, MaxAttempts: o.MaxAttempts,
		AgentID: o.AgentID, Metadata: o.Metadata, ProcessSessionID: o.ProcessSessionID,
	}
	label := strings.Join(resources[:min(len(resources), 3)], ", ")
	return func(ctx context.Context, waitEnds instant) ([]Grant, error) {
		w := waiting{resource: label, length: o.Wait, ends: waitEnds, pause: batchPauses()}
		batch, err := retryUntilGranted[BatchGrant](ctx, c, batchCall(resources, request), w)
		return orDefaults(batch).Leases, err
	}
}

// gather calls each acquirer in turn, within one wait, and renews the leases that it has so far. If
// one of them is lost meanwhile, it releases all and starts again. After an error it releases all.
func (c *Client) gather(ctx context.Context, o terms, acquirers ...acquirer) (*LeaseGroup, error) {
	for waitEnds := now().add(o.Wait); ; {
		group := newLeaseGroup(ctx)
		var err, loss error
		for _, acquire := range acquirers {
			err = c.take(ctx, group, acquire, o.timing, waitEnds)
			if loss = group.loss(); err != nil || loss != nil {
				break
			}
		}
		if err == nil && loss == nil {
			group.Leases = slices.Clone(group.members)
			return group, nil
		}
		group.end()
		for _, lease := range group.members {
			_, _ = c.giveBack(ctx, lease.LeaseID, lease.TimeLeft(), ReleaseOptions{}) // If this fails, it expires.
		}
		if err != nil {
			return nil, err
		}
		if now() >= waitEnds {
			return nil, loss
		}
	}
}

// requestIDAdvice matches the server's advice to repeat the request id, which a hold's caller
// cannot do.
var requestIDAdvice = regexp.MustCompile(`;[^;]*request_id.*`)

// take gets leases from one acquirer, checks that they have enough time left, and adds them to the
// group.
func (c *Client) take(ctx context.Context, group *LeaseGroup, acquire acquirer, timing timing, waitEnds instant) error {
	for {
		grants, err := acquire(ctx, waitEnds)
		for i := 0; err == nil && i < len(grants); i++ {
			err = c.confirm(ctx, &grants[i], timing)
		}
		if err == nil {
			return c.keep(ctx, group, grants, timing)
		}
		for _, grant := range grants {
			_, _ = c.giveBack(ctx, grant.LeaseID, 0, ReleaseOptions{}) // If this fails, it expires.
		}
		// No work has started, so it is safe to queue again. A wait with no limit also outlasts a
		// grant that was revoked, or could not be confirmed.
		reason := details(err).Reason
		ranOut := is(err, ErrLeaseLost) && reason == ReasonExpired
		unusable := is(err, ErrLeaseLost) && reason != ReasonDeadline || grants != nil && (isTransient(err) || is(err, ErrNotFound))
		switch {
		case ctx.Err() != nil:
			return contextError(ctx)
		case ranOut && now() < waitEnds, unusable && waitEnds == never:
			continue
		case is(err, ErrOutcomeUnknown):
			unknown := details(err)
			unknown.Message = requestIDAdvice.ReplaceAllString(unknown.Message, "; try again later: any lease that was granted will expire")
		}
		return err
	}
}

// confirm renews a grant that was slow to arrive, and checks that more than the margin is left.
func (c *Client) confirm(ctx context.Context, grant *Grant, timing timing) error {
	if grant.TimeLeft() <= timing.ttl*2/3 {
		renew := renewCall(grant.LeaseID, RenewOptions{})
		renew.timeouts = timeouts{c.timeout, timing.attempt}
		renewal, err := perform[Renewal](ctx, c, renew)
		if err != nil {
			return err
		}
		grant.deadline = renewal.deadline
	}
	if err := contextError(ctx); err != nil {
		return err
	}
	if grant.TimeLeft() <= timing.margin {
		return lost(ReasonDeadline, "the lease on %q has less time left than its margin: fit the TTL to the network's delay and the policy's max_hold_seconds", grant.Resource)
	}
	return nil
}

// keep starts the renewals. It then reads each checkpoint that did not fit the reply, or the work
// would start from the beginning.
func (c *Client) keep(ctx context.Context, group *LeaseGroup, grants []Grant, timing timing) error {
	leases := make([]*Lease, len(grants))
	for i := range grants {
		leases[i] = group.add(c, &grants[i], timing)
	}
	for i, grant := range grants {
		if slices.Contains(grant.LeftOut, "checkpoint") {
			progress, err := c.Progress(ctx, grant.Resource, &RunOptions{RunID: grant.RunID})
			if err != nil {
				return err
			}
			leases[i].Checkpoint = progress.Checkpoint
		}
	}
	return nil
}
