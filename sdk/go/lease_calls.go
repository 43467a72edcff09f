package fencepost

import (
	"context"
	"net/http"
	"time"
)

// RenewOptions are the options of [Client.Renew].
type RenewOptions struct {
	// TTL defaults to the one that the lease was acquired with.
	TTL time.Duration
	// Metadata replaces the lease's metadata, unless it is nil.
	Metadata any
	// RequestID is random by default.
	RequestID string
	// ProcessSessionID is a UUID that is kept with the lease, if it has none yet.
	ProcessSessionID string
}

// Renew extends a live lease. It returns [ErrLeaseLost] for one that has ended.
func (c *Client) Renew(ctx context.Context, leaseID string, options *RenewOptions) (*Renewal, error) {
	return perform[Renewal](ctx, c, renewCall(leaseID, orDefaults(options)))
}

func renewCall(leaseID string, o RenewOptions) call {
	f := fields{"ttl_seconds": o.TTL, "metadata": unlessNil(o.Metadata), "process_session_id": o.ProcessSessionID, "request_id": requestID(o.RequestID)}
	return onLease(http.MethodPost, leaseID, "renew", "valid_for_ms", f)
}

// ReleaseOptions are the options of [Client.Release].
type ReleaseOptions struct {
	// Outcome records how the work ended.
	Outcome Outcome
	// Result goes with the Outcome: any value that encodes as up to 32 KiB of JSON.
	Result any
	// MinHold keeps the slot empty until this long after the grant: up to 24 h.
	MinHold time.Duration
	// RequestID is random by default.
	RequestID string
	// ProcessSessionID is a UUID that is kept with the lease, if it has none yet.
	ProcessSessionID string
}

// Release ends a lease. One that has ended already is not an error: see [Release.Status].
func (c *Client) Release(ctx context.Context, leaseID string, options *ReleaseOptions) (*Release, error) {
	return c.release(ctx, leaseID, orDefaults(options), timeouts{})
}

func (c *Client) release(ctx context.Context, leaseID string, o ReleaseOptions, limits timeouts) (*Release, error) {
	result, err := toJSON("result", o.Result)
	if err != nil {
		return nil, err
	}
	f := fields{"outcome": string(o.Outcome), "min_hold_seconds": o.MinHold, "process_session_id": o.ProcessSessionID, "request_id": requestID(o.RequestID)}
	if !isNull(result) {
		f["result"] = result
	}
	release := onLease(http.MethodPost, leaseID, "release", "lease_id", f)
	release.timeouts = limits
	return perform[Release](ctx, c, release)
}

// CheckpointOptions are the options of [Client.Checkpoint] and [Client.DropCheckpoint].
type CheckpointOptions struct {
	// Sequence numbers a lease's changes from 1, so that a delayed one cannot undo a later one.
	Sequence int
	// RequestID is random by default.
	RequestID string
	// ProcessSessionID is a UUID that is kept with the lease, if it has none yet.
	ProcessSessionID string
}

// Checkpoint saves data, as up to 32 KiB of JSON, for the next holder. It returns [ErrStale] if the
// lease has ended.
func (c *Client) Checkpoint(ctx context.Context, leaseID string, data any, options *CheckpointOptions) (*Saved, error) {
	return perform[Saved](ctx, c, checkpointCall(leaseID, data, orDefaults(options)))
}

func checkpointCall(leaseID string, data any, o CheckpointOptions) call {
	f := fields{"data": always{data}, "sequence": o.Sequence, "process_session_id": o.ProcessSessionID, "request_id": requestID(o.RequestID)}
	return onLease(http.MethodPut, leaseID, "checkpoint", "lease_id", f)
}

// DropCheckpoint lets the next holder start afresh. It returns [ErrStale] if the lease has ended.
func (c *Client) DropCheckpoint(ctx context.Context, leaseID string, options *CheckpointOptions) (*CheckpointDropped, error) {
	return perform[CheckpointDropped](ctx, c, dropCall(leaseID, orDefaults(options)))
}

func dropCall(leaseID string, o CheckpointOptions) call {
	f := fields{"sequence": o.Sequence, "process_session_id": o.ProcessSessionID, "request_id": requestID(o.RequestID)}
	return onLease(http.MethodDelete, leaseID, "checkpoint", "lease_id", f)
}

// RevokeOptions are the options of [Client.Revoke].
type RevokeOptions struct {
	// Reason is kept in the lease's history.
	Reason string
	// Immediate frees the slot now, while the holder may still be working.
	Immediate bool
}

// Revoke ends someone else's lease. It needs an admin key.
func (c *Client) Revoke(ctx context.Context, leaseID string, options *RevokeOptions) (*Revocation, error) {
	o := orDefaults(options)
	return perform[Revocation](ctx, c, onLease(http.MethodPost, leaseID, "revoke", "available_at", fields{"reason": o.Reason, "immediate": o.Immediate}))
}

// GetLease returns one lease, live or ended.
func (c *Client) GetLease(ctx context.Context, leaseID string) (*LeaseRecord, error) {
	return perform[LeaseRecord](ctx, c, onLease(http.MethodGet, leaseID, "", "fencing_token", nil))
}

// ListLeasesOptions are the options of [Client.ListLeases].
type ListLeasesOptions struct {
	// Prefix keeps the leases on resources whose names start with it.
	Prefix string
	// AgentID keeps that agent's leases.
	AgentID string
	// Limit and Cursor are as in [PageOptions].
	Limit  int
	Cursor string
}

// ListLeases returns one page of the live leases.
func (c *Client) ListLeases(ctx context.Context, options *ListLeasesOptions) (*LeasePage, error) {
	o := orDefaults(options)
	f := fields{"prefix": o.Prefix, "agent_id": o.AgentID, "limit": o.Limit, "cursor": o.Cursor}
	list := call{method: http.MethodGet, route: "leases", requiredField: "leases", fields: f, subject: subject{prefix: o.Prefix}}
	return fullPage(ctx, c, list, (*LeasePage).parts)
}

// IncidentsOptions are the options of [Client.Incidents].
type IncidentsOptions struct {
	// Prefix keeps the leases on resources whose names start with it.
	Prefix string
	// Limit and Cursor are as in [PageOptions].
	Limit  int
	Cursor string
}

// Incidents returns one page of the leases that expired, were revoked, failed or had a stale
// attempt, newest first.
func (c *Client) Incidents(ctx context.Context, options *IncidentsOptions) (*LeasePage, error) {
	o := orDefaults(options)
	f := fields{"prefix": o.Prefix, "limit": o.Limit, "cursor": o.Cursor}
	list := call{method: http.MethodGet, route: "incidents", requiredField: "leases", fields: f, subject: subject{prefix: o.Prefix}}
	return fullPage(ctx, c, list, (*LeasePage).parts)
}

type entries[Entry any] struct {
	Leases []Entry `json:"leases"`
}

type renewals entries[RenewalEntry]

func (r *renewals) countFrom(sentAt instant) {
	for i := range r.Leases {
		r.Leases[i].countFrom(sentAt)
	}
}

func manyCall(action string, leaseIDs []string, ttl time.Duration) call {
	many := call{method: http.MethodPost, route: "leases/" + action, requiredField: "leases", fields: fields{"lease_ids": leaseIDs, "ttl_seconds": ttl}}
	for _, id := range leaseIDs {
		many.subject.rows = append(many.subject.rows, subject{leaseID: id})
	}
	return many
}

// RenewManyOptions are the options of [Client.RenewMany].
type RenewManyOptions struct {
	// TTL defaults to each lease's own.
	TTL time.Duration
}

// RenewMany extends up to 1,000 leases, and answers in the order asked. A lease that is not renewed
// is no error: see each entry's Status.
func (c *Client) RenewMany(ctx context.Context, leaseIDs []string, options *RenewManyOptions) ([]RenewalEntry, error) {
	reply, err := perform[renewals](ctx, c, manyCall("renew", leaseIDs, orDefaults(options).TTL))
	return orDefaults(reply).Leases, err
}

// ReleaseMany ends up to 1,000 leases, and answers in the order asked. A lease that is not released
// is no error: see each entry's Status.
func (c *Client) ReleaseMany(ctx context.Context, leaseIDs []string) ([]ReleaseEntry, error) {
	reply, err := perform[entries[ReleaseEntry]](ctx, c, manyCall("release", leaseIDs, 0))
	return orDefaults(reply).Leases, err
}
