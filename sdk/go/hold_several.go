package fencepost

import (
	"cmp"
	"context"
	"slices"
	"time"
)

const maxNames = 32

// HoldAnyOptions are the options of [Client.HoldAny]. They mean what they do in [HoldOptions].
type HoldAnyOptions struct {
	// Count is how many to hold, up to 32. The default is 1.
	Count            int
	TTL              time.Duration
	Wait             time.Duration
	Margin           time.Duration
	MinHold          time.Duration
	Once             bool
	OncePer          string
	MaxAttempts      int
	RunID            string
	AgentID          string
	Metadata         any
	ProcessSessionID string
}

// HoldAny is like [Client.Hold] for some of up to 1,000 resources, choosing the ones that have been
// free longest. It has no place in a queue. With a Wait it asks again, up to 8 s apart. The loss of
// any lease cancels the work's context, and then no lease is recorded as completed.
//
// With Once, each resource is a separate task. Completed and exhausted tasks are skipped, so the
// group may have fewer leases than Count. When no task is left, the error is [ErrCompleted].
func (c *Client) HoldAny(ctx context.Context, resources []string, options *HoldAnyOptions, work func(context.Context, *LeaseGroup) error) error {
	given := orDefaults(options)
	o, err := HoldOptions{
		TTL: given.TTL, Wait: given.Wait, Margin: given.Margin, MinHold: given.MinHold, Once: given.Once,
		OncePer: given.OncePer, MaxAttempts: given.MaxAttempts, RunID: given.RunID, AgentID: given.AgentID,
		Metadata: given.Metadata, ProcessSessionID: given.ProcessSessionID,
	}.checked()
	if err != nil {
		return err
	}
	group, err := c.gather(ctx, o, c.batchOf(resources, cmp.Or(given.Count, 1), o))
	if err != nil {
		return err
	}
	return group.run(ctx, o, work)
}

// HoldAllOptions are the options of [Client.HoldAll]. They mean what they do in [HoldOptions].
type HoldAllOptions struct {
	TTL              time.Duration
	Wait             time.Duration
	Margin           time.Duration
	MinHold          time.Duration
	RunID            string
	Capacity         int
	Mode             Mode
	Paths            []string
	Priority         int
	Supersede        *int64
	AgentID          string
	Metadata         any
	ProcessSessionID string
}

// HoldAll is like [Client.Hold] for all of up to 32 resources. With a Wait it queues for them one
// by one in name order, so two such holds cannot deadlock. If it fails part of the way, it releases
// what it has. The loss of any lease cancels the work's context.
func (c *Client) HoldAll(ctx context.Context, resources []string, options *HoldAllOptions, work func(context.Context, *LeaseGroup) error) error {
	given := orDefaults(options)
	o, err := HoldOptions{
		TTL: given.TTL, Wait: given.Wait, Margin: given.Margin, MinHold: given.MinHold, RunID: given.RunID,
		Capacity: given.Capacity, Mode: given.Mode, Paths: given.Paths, Priority: given.Priority, Supersede: given.Supersede,
		AgentID: given.AgentID, Metadata: given.Metadata, ProcessSessionID: given.ProcessSessionID,
	}.checked()
	if err != nil {
		return err
	}
	// Every SDK takes the names in UTF-8 byte order, so that two holds cannot deadlock.
	sorted := slices.Compact(slices.Sorted(slices.Values(resources)))
	if len(sorted) == 0 || len(sorted) > maxNames || len(sorted) != len(resources) {
		return invalid("resources", "resources must be 1 to %d different names", maxNames)
	}
	var acquirers []acquirer
	if o.Wait == 0 && o.RunID == "" && o.Capacity == 0 && o.Mode == "" && o.Paths == nil && o.Priority == 0 && o.Supersede == nil {
		acquirers = append(acquirers, c.batchOf(resources, 0, o))
	} else {
		for _, resource := range sorted {
			acquirers = append(acquirers, c.queueFor(resource, o))
		}
	}
	group, err := c.gather(ctx, o, acquirers...)
	if err != nil {
		return err
	}
	slices.SortFunc(group.Leases, func(a, b *Lease) int {
		return slices.Index(resources, a.Resource) - slices.Index(resources, b.Resource)
	})
	return group.run(ctx, o, work)
}
