package fencepost

import (
	"context"
	"net/http"
)

// A Policy is the operator's rules for a resource. Zero means no rule. Its calls need an admin key.
type Policy struct {
	// Resource is set in replies only.
	Resource string `json:"resource"`
	// Capacity replaces what callers of a semaphore ask for.
	Capacity int `json:"capacity"`
	// MaxHoldSeconds caps a lease's whole life.
	MaxHoldSeconds int `json:"max_hold_seconds"`
	// LockDelaySeconds keeps a slot empty after its lease expires.
	LockDelaySeconds int `json:"lock_delay_seconds"`
	// ExpectEverySeconds makes the resource overdue after this long with no completion.
	ExpectEverySeconds int `json:"expect_every_seconds"`
}

// A PolicyUpdate changes some rules of a [Policy]. Nil leaves a rule as it is, and a pointer to zero
// removes it.
type PolicyUpdate struct {
	Capacity           *int
	MaxHoldSeconds     *int
	LockDelaySeconds   *int
	ExpectEverySeconds *int
}

// GetPolicy returns a resource's policy, which has no rules if none was set.
func (c *Client) GetPolicy(ctx context.Context, resource string) (*Policy, error) {
	return c.policyCall(ctx, http.MethodGet, resource, nil)
}

// SetPolicy replaces a resource's whole policy.
func (c *Client) SetPolicy(ctx context.Context, resource string, policy Policy) (*Policy, error) {
	return c.policyCall(ctx, http.MethodPut, resource, fields{
		"capacity": policy.Capacity, "max_hold_seconds": policy.MaxHoldSeconds,
		"lock_delay_seconds": policy.LockDelaySeconds, "expect_every_seconds": policy.ExpectEverySeconds,
	})
}

// UpdatePolicy changes only the rules that the update names.
func (c *Client) UpdatePolicy(ctx context.Context, resource string, update PolicyUpdate) (*Policy, error) {
	change := func(rule *int) any {
		switch {
		case rule == nil:
			return nil
		case *rule == 0:
			return always{nil}
		}
		return *rule
	}
	return c.policyCall(ctx, http.MethodPatch, resource, fields{
		"capacity": change(update.Capacity), "max_hold_seconds": change(update.MaxHoldSeconds),
		"lock_delay_seconds": change(update.LockDelaySeconds), "expect_every_seconds": change(update.ExpectEverySeconds),
	})
}

// DeletePolicy removes all of a resource's rules.
func (c *Client) DeletePolicy(ctx context.Context, resource string) error {
	_, err := c.policyCall(ctx, http.MethodDelete, resource, nil)
	return err
}

func (c *Client) policyCall(ctx context.Context, method, resource string, f fields) (*Policy, error) {
	return perform[Policy](ctx, c, onResource(method, resource, "policy", "resource", f))
}
