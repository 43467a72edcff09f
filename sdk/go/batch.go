package fencepost

import (
	"cmp"
	"context"
	"math/rand/v2"
	"net/http"
	"time"
)

// BatchOptions are the options of [Client.AcquireBatch]. They mean what they do in [AcquireOptions].
type BatchOptions struct {
	TTL              time.Duration
	AgentID          string
	Metadata         any
	ProcessSessionID string
	RequestID        string
	// Count, from 1 to 32, takes that many of up to 1,000 resources, choosing the ones that have been
	// free longest.
	Count int
	// RunID, UnlessCompleted and MaxAttempts need a Count. Completed and exhausted resources are
	// skipped, so there may be fewer leases than Count.
	RunID           string
	UnlessCompleted bool
	MaxAttempts     int
}

// AcquireBatch takes an exclusive lease on each of up to 32 resources, or on [BatchOptions.Count]
// of them. If too few are free, it takes none. It does not queue.
func (c *Client) AcquireBatch(ctx context.Context, resources []string, options *BatchOptions) (*BatchGrant, error) {
	return perform[BatchGrant](ctx, c, batchCall(resources, orDefaults(options)))
}

func batchCall(resources []string, o BatchOptions) call {
	batch := call{method: http.MethodPost, route: "leases/batch", requiredField: "leases", subject: subject{count: o.Count}, fields: fields{
		"resources": resources, "ttl_seconds": o.TTL, "agent_id": o.AgentID, "metadata": unlessNil(o.Metadata),
		"count": o.Count, "run_id": o.RunID, "unless_completed": o.UnlessCompleted, "max_attempts": o.MaxAttempts,
		"process_session_id": o.ProcessSessionID, "request_id": requestID(o.RequestID),
	}}
	for _, resource := range resources {
		batch.subject.rows = append(batch.subject.rows, subject{resource: resource})
	}
	return batch
}

// batchPauses paces a batch, which has no place in a queue and so must ask again.
func batchPauses() func(retryAfter time.Duration) time.Duration {
	backoff := 250 * time.Millisecond
	return func(retryAfter time.Duration) time.Duration {
		backoff = min(2*backoff, 8*time.Second)
		pause := min(backoff, cmp.Or(retryAfter, backoff))
		return pause/2 + rand.N(pause/2)
	}
}
