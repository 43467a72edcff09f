package fencepost

import (
	"context"
	"time"
)

// CampaignOptions are the options of [Client.Campaign]. They mean what they do in [HoldOptions].
type CampaignOptions struct {
	TTL              time.Duration
	Margin           time.Duration
	RunID            string
	Capacity         int
	Mode             Mode
	Paths            []string
	Priority         int
	Supersede        *int64
	MinHold          time.Duration
	AgentID          string
	Metadata         any
	ProcessSessionID string
}

// Campaign runs for leader, and calls lead for each term that it wins, as [Client.Hold] calls its
// work. It keeps trying through outages. Lead must return when its context is cancelled.
//
// When lead returns, the lease is released. The campaign queues again if lead returned nil, or if
// the lease was lost, whatever lead returned.
//
// Campaign never returns nil. It ends when ctx does, when lead returns an error while the lease is
// still held, or on a refusal that waiting cannot fix, such as [ErrUnauthorized] or [ErrCancelled].
func (c *Client) Campaign(ctx context.Context, resource string, options *CampaignOptions, lead func(context.Context, *Lease) error) error {
	o := orDefaults(options)
	term, err := HoldOptions{
		Wait: Forever, TTL: o.TTL, Margin: o.Margin, RunID: o.RunID, Capacity: o.Capacity, Mode: o.Mode,
		Paths: o.Paths, AgentID: o.AgentID, Metadata: o.Metadata, ProcessSessionID: o.ProcessSessionID,
		Priority: o.Priority, Supersede: o.Supersede, MinHold: o.MinHold,
	}.checked()
	if err != nil {
		return err
	}
	for {
		group, err := c.gather(ctx, term, c.queueFor(resource, term))
		if err != nil {
			return err
		}
		var resigned bool
		err = group.run(ctx, term, func(ctx context.Context, group *LeaseGroup) error {
			err := lead(ctx, group.Leases[0])
			resigned = err == nil
			return err
		})
		if group.loss() != nil {
			c.warn("the term was lost", resource, err)
		} else if !resigned {
			return err
		}
	}
}
