package fencepost

import (
	"context"
	"net/http"
	"time"
)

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
	many := call{method: http.MethodPost, route: "leases/" + action, proof: "leases", fields: fields{"lease_ids": leaseIDs, "ttl_seconds": ttl}}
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
