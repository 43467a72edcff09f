package fencepost

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"
)

// RunOptions are the options of [Client.Status] and [Client.ClearCheckpoint].
type RunOptions struct {
	// RunID names the run whose checkpoint and completion are meant.
	RunID string
}

// Status returns a snapshot of a resource's holders and waiters.
func (c *Client) Status(ctx context.Context, resource string, options *RunOptions) (*ResourceStatus, error) {
	status := onResource(http.MethodGet, resource, "status", "version", fields{"run_id": orDefaults(options).RunID})
	return perform[ResourceStatus](ctx, c, status)
}

// WaitOptions are the options of [Client.Wait].
type WaitOptions struct {
	// Timeout is at most a minute. The default is 10 s.
	Timeout time.Duration
	// ChangedSince waits for [ResourceStatus.Version] to differ from it, and not for availability.
	ChangedSince string
}

// Wait returns a resource's status once it is available, or when the timeout has passed. It
// reserves nothing: to queue, see [HoldOptions.Wait].
func (c *Client) Wait(ctx context.Context, resource string, options *WaitOptions) (*ResourceStatus, error) {
	o := orDefaults(options)
	wait := onResource(http.MethodPost, resource, "wait", "timed_out", fields{"timeout_seconds": o.Timeout, "changed_since": o.ChangedSince})
	wait.wait = cmp.Or(o.Timeout, 10*time.Second)
	return perform[ResourceStatus](ctx, c, wait)
}

// VerifyOptions are the options of [Client.Verify].
type VerifyOptions struct {
	// Operation is recorded in the history if the token is stale.
	Operation string
	// Paths requires that the lease is exclusive, and covers these.
	Paths []string
}

// Verify returns [ErrStale] unless the token's lease is live. It is not atomic with what the caller
// does next.
func (c *Client) Verify(ctx context.Context, resource string, fencingToken int64, options *VerifyOptions) (*Current, error) {
	o := orDefaults(options)
	f := fields{"fencing_token": strconv.FormatInt(fencingToken, 10), "operation": o.Operation, "paths": o.Paths}
	return perform[Current](ctx, c, onResource(http.MethodPost, resource, "verify", "valid_for_ms", f))
}

// ConflictsOptions are the options of [Client.Conflicts].
type ConflictsOptions struct {
	// Paths defaults to the whole tree.
	Paths []string
	// Mode is [Exclusive], which is the default, or [Shared].
	Mode Mode
	// ExceptAgentID leaves out that agent's leases.
	ExceptAgentID string
}

// Conflicts lists the holders that stand in the way of an acquire. It grants nothing.
func (c *Client) Conflicts(ctx context.Context, resource string, options *ConflictsOptions) (*Conflicts, error) {
	o := orDefaults(options)
	f := fields{"paths": o.Paths, "mode": string(o.Mode), "except_agent_id": o.ExceptAgentID}
	return perform[Conflicts](ctx, c, onResource(http.MethodPost, resource, "conflicts", "holders", f))
}

// PageOptions select one page of a list.
type PageOptions struct {
	// Limit is at most 1,000. The default is 100.
	Limit int
	// Cursor is the NextCursor of the page before.
	Cursor string
}

func (o PageOptions) fields() fields { return fields{"limit": o.Limit, "cursor": o.Cursor} }

// History returns one page of a resource's leases, newest first.
func (c *Client) History(ctx context.Context, resource string, options *PageOptions) (*LeasePage, error) {
	return perform[LeasePage](ctx, c, onResource(http.MethodGet, resource, "history", "leases", orDefaults(options).fields()))
}

// ListResourcesOptions are the options of [Client.ListResources].
type ListResourcesOptions struct {
	// Prefix keeps the names that start with it.
	Prefix string
	// Overdue keeps the jobs that have not completed as often as their policy expects.
	Overdue bool
	// Limit and Cursor are as in [PageOptions].
	Limit  int
	Cursor string
}

// ListResources returns one page of the project's resources, each with its status.
func (c *Client) ListResources(ctx context.Context, options *ListResourcesOptions) (*ResourcePage, error) {
	o := orDefaults(options)
	f := fields{"prefix": o.Prefix, "overdue": o.Overdue, "limit": o.Limit, "cursor": o.Cursor}
	return perform[ResourcePage](ctx, c, call{method: http.MethodGet, route: "resources", proof: "resources", fields: f})
}

// ClearCheckpoint forgets a run's checkpoint and completion, so that its work can run again. It
// needs an admin key, and is not retried after an unknown outcome.
func (c *Client) ClearCheckpoint(ctx context.Context, resource string, options *RunOptions) error {
	forget := onResource(http.MethodDelete, resource, "checkpoint", "resource", fields{"run_id": orDefaults(options).RunID})
	forget.unrepeatable = true
	_, err := perform[struct{}](ctx, c, forget)
	return err
}
