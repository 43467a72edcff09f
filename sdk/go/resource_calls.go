package fencepost

import (
	"cmp"
	"context"
	"net/http"
	"strconv"
	"time"
)

// RunOptions are the options of [Client.Status], [Client.Progress] and [Client.ClearCheckpoint].
type RunOptions struct {
	// RunID names the run whose checkpoint and completion are meant.
	RunID string
}

// Status returns a snapshot of a resource's holders and waiters.
func (c *Client) Status(ctx context.Context, resource string, options *RunOptions) (*ResourceStatus, error) {
	status := onResource(http.MethodGet, resource, "status", "version", fields{"run_id": orDefaults(options).RunID})
	return perform[ResourceStatus](ctx, c, status)
}

// Progress returns a run's attempts, checkpoint and completion. It takes no lease.
func (c *Client) Progress(ctx context.Context, resource string, options *RunOptions) (*Progress, error) {
	progress := onResource(http.MethodGet, resource, "progress", "attempts", fields{"run_id": orDefaults(options).RunID})
	return perform[Progress](ctx, c, progress)
}

// WaitOptions are the options of [Client.Wait].
type WaitOptions struct {
	// Timeout is at most a minute. The default is 10 s.
	Timeout time.Duration
	// ChangedSince is an earlier [ResourceStatus.Version]. The call then waits for the version to
	// change, instead of for the resource to be available.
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
	// Cursor starts from a next_cursor of the HTTP API.
	Cursor string
}

// Conflicts lists all the holders that stand in the way of an acquire. It grants nothing.
func (c *Client) Conflicts(ctx context.Context, resource string, options *ConflictsOptions) (*Conflicts, error) {
	o := orDefaults(options)
	f := fields{"paths": o.Paths, "mode": string(o.Mode), "except_agent_id": o.ExceptAgentID, "cursor": o.Cursor}
	ask := onResource(http.MethodPost, resource, "conflicts", "holders", f)
	found, err := perform[Conflicts](ctx, c, ask)
	for err == nil && found.NextCursor != "" {
		before := found
		ask.fields["cursor"] = before.NextCursor
		if found, err = perform[Conflicts](ctx, c, ask); err == nil {
			found.Holders = append(before.Holders, found.Holders...)
			found.Blocked = append(before.Blocked, found.Blocked...)
		}
	}
	return found, err
}

// History returns one page of a resource's leases, newest first.
func (c *Client) History(ctx context.Context, resource string, options *PageOptions) (*LeasePage, error) {
	list := onResource(http.MethodGet, resource, "history", "leases", orDefaults(options).fields())
	return fullPage(ctx, c, list, (*LeasePage).parts)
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
	list := call{method: http.MethodGet, route: "resources", requiredField: "resources", fields: f, subject: subject{prefix: o.Prefix}}
	return fullPage(ctx, c, list, (*ResourcePage).parts)
}

// ClearCheckpoint forgets a run's checkpoint, completion and attempts, so that its work can run
// again. It needs an admin key, and is not retried after an unknown outcome.
func (c *Client) ClearCheckpoint(ctx context.Context, resource string, options *RunOptions) error {
	forget := onResource(http.MethodDelete, resource, "checkpoint", "resource", fields{"run_id": orDefaults(options).RunID})
	forget.unrepeatable = true
	_, err := perform[struct{}](ctx, c, forget)
	return err
}

// FreezeOptions are the options of [Client.Freeze].
type FreezeOptions struct {
	// Reason is shown in the status, and to each caller that is denied.
	Reason string
}

// Freeze stops all grants of a resource until it is unfrozen. Holders and waiters stay. It needs an
// admin key.
func (c *Client) Freeze(ctx context.Context, resource string, options *FreezeOptions) (*Frozen, error) {
	return perform[Frozen](ctx, c, onResource(http.MethodPost, resource, "freeze", "frozen", fields{"reason": orDefaults(options).Reason}))
}

// Unfreeze lifts a freeze. It needs an admin key, and is not retried after an unknown outcome, since
// that could lift a later freeze.
func (c *Client) Unfreeze(ctx context.Context, resource string) (*Unfrozen, error) {
	unfreeze := onResource(http.MethodPost, resource, "unfreeze", "was_frozen", nil)
	unfreeze.unrepeatable = true
	return perform[Unfrozen](ctx, c, unfreeze)
}

// CancelOptions are the options of [Client.Cancel].
type CancelOptions struct {
	// Reason is told to the waiter.
	Reason string
}

// Cancel ends a wait with [ErrCancelled]. It returns [ErrNotFound] if there is no such waiter. It
// needs an admin key, and is not retried after an unknown outcome.
func (c *Client) Cancel(ctx context.Context, resource, waiterID string, options *CancelOptions) (*Cancellation, error) {
	cancel := onResource(http.MethodPost, resource, "cancel", "waiter_id", fields{"waiter_id": waiterID, "reason": orDefaults(options).Reason})
	cancel.unrepeatable = true
	return perform[Cancellation](ctx, c, cancel)
}
