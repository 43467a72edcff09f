package fencepost

import (
	"context"
	"slices"
)

// A LeaseGroup is what the work sees of the leases of [Client.HoldAny] or [Client.HoldAll]. Its
// methods are safe for concurrent use.
type LeaseGroup struct {
	// Leases are in the order asked.
	Leases []*Lease

	// members has the leases in the order granted. It is a private copy, since the work can change
	// Leases.
	members []*Lease
	// work is the work's context. It ends when any lease ends, or with the caller's context. Renewals
	// do not depend on it.
	work         context.Context
	stopWork     context.CancelCauseFunc
	stopRenewing []func()
}

// Safe reports whether every lease is [Lease.Safe].
func (g *LeaseGroup) Safe() bool {
	return !slices.ContainsFunc(g.members, func(lease *Lease) bool { return !lease.Safe() })
}

// WaitUntilSafe returns nil once the group is [LeaseGroup.Safe]. Call it before each piece of work.
// It returns [ErrLeaseLost] if any lease is over.
func (g *LeaseGroup) WaitUntilSafe(ctx context.Context) error {
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	for _, lease := range g.members {
		defer context.AfterFunc(lease.tenure.over, stop)()
	}
	for {
		for _, lease := range g.members {
			if !lease.tenure.view().running() {
				return context.Cause(lease.tenure.over)
			}
		}
		unsafe := slices.IndexFunc(g.members, func(lease *Lease) bool { return !lease.Safe() })
		if unsafe < 0 || ctx.Err() != nil {
			return contextError(ctx)
		}
		_ = g.members[unsafe].WaitUntilSafe(waiting) // The next pass of the loop finds out why it returned.
	}
}

func newLeaseGroup(ctx context.Context) *LeaseGroup {
	g := new(LeaseGroup)
	ctx, g.stopWork = context.WithCancelCause(ctx)
	g.work = workContext{ctx, g}
	return g
}

// add has the lease renewed until end is called.
func (g *LeaseGroup) add(c *Client, grant *Grant, timing timing) *Lease {
	lease := newLease(c, grant, newTenure(grant.Resource, timing, grant.deadline, g.stopWork))
	g.members = append(g.members, lease)
	g.stopRenewing = append(g.stopRenewing, c.scheduler.keepAlive(lease.LeaseID, lease.tenure))
	return lease
}

func (g *LeaseGroup) end() {
	for i, lease := range g.members {
		lease.tenure.end()
		g.stopRenewing[i]()
	}
	g.stopWork(nil)
}

// loss is nil unless a lease is lost.
func (g *LeaseGroup) loss() error {
	for _, lease := range g.members {
		if loss := lease.tenure.loss(); loss != nil {
			return loss
		}
	}
	return nil
}

// A workContext checks the clock for a loss in Done and Err, so it is right before any timer has
// run.
type workContext struct {
	context.Context
	group *LeaseGroup
}

func (c workContext) Done() <-chan struct{} {
	_ = c.group.loss()
	return c.Context.Done()
}

func (c workContext) Err() error {
	_ = c.group.loss()
	return c.Context.Err()
}
