package fencepost

import (
	"context"
	"net/http"
	"time"
)

// Usage returns the project's units in this month.
func (c *Client) Usage(ctx context.Context) (*Usage, error) {
	return c.UsageIn(ctx, "")
}

// UsageIn returns the project's units in one of the last 13 months, such as "2026-12".
func (c *Client) UsageIn(ctx context.Context, month string) (*Usage, error) {
	return perform[Usage](ctx, c, call{method: http.MethodGet, route: "usage", requiredField: "units_used", fields: fields{"month": month}})
}

// UsageBreakdownOptions are the options of [Client.UsageBreakdown].
type UsageBreakdownOptions struct {
	// Month is one of the last 13 months, such as "2026-12". The default is this month.
	Month string
	// Limit and Cursor are as in [PageOptions].
	Limit  int
	Cursor string
}

// UsageBreakdown returns one page of which key spent units on what. It needs an admin key with no prefix.
func (c *Client) UsageBreakdown(ctx context.Context, options *UsageBreakdownOptions) (*UsageBreakdown, error) {
	o := orDefaults(options)
	f := fields{"month": o.Month, "limit": o.Limit, "cursor": o.Cursor}
	list := call{method: http.MethodGet, route: "usage/breakdown", requiredField: "rows", fields: f}
	return fullPage(ctx, c, list, (*UsageBreakdown).parts)
}

// Audit returns one page of who changed what, newest first. It needs an admin key with no prefix.
func (c *Client) Audit(ctx context.Context, options *PageOptions) (*AuditPage, error) {
	list := call{method: http.MethodGet, route: "audit", requiredField: "entries", fields: orDefaults(options).fields()}
	return fullPage(ctx, c, list, (*AuditPage).parts)
}

// ListKeys returns one page of the project's keys. It needs an admin key.
func (c *Client) ListKeys(ctx context.Context, options *PageOptions) (*KeyPage, error) {
	list := call{method: http.MethodGet, route: "keys", requiredField: "keys", fields: orDefaults(options).fields()}
	return fullPage(ctx, c, list, (*KeyPage).parts)
}

// KeyOptions are the options of [Client.CreateKey].
type KeyOptions struct {
	// Name is a label.
	Name string
	// Role defaults to [RoleWorker].
	Role Role
	// Prefix confines the key to the resources whose names start with it.
	Prefix string
	// ExpiresAt defaults to never.
	ExpiresAt time.Time
}

// CreateKey makes an API key. It needs an admin key, and is not retried after an unknown outcome.
func (c *Client) CreateKey(ctx context.Context, options *KeyOptions) (*IssuedKey, error) {
	o := orDefaults(options)
	f := fields{"name": o.Name, "role": string(o.Role), "prefix": o.Prefix, "expires_at": o.ExpiresAt}
	return perform[IssuedKey](ctx, c, call{method: http.MethodPost, route: "keys", requiredField: "api_key", fields: f, unrepeatable: true})
}

// RotateKeyOptions are the options of [Client.RotateKey].
type RotateKeyOptions struct {
	// Overlap is how long the old key goes on working.
	Overlap time.Duration
}

// RotateKey replaces a key. It needs an admin key, and is not retried after an unknown outcome.
func (c *Client) RotateKey(ctx context.Context, keyID string, options *RotateKeyOptions) (*IssuedKey, error) {
	f := fields{"overlap_seconds": orDefaults(options).Overlap}
	return perform[IssuedKey](ctx, c, call{method: http.MethodPost, route: "keys/{key_id}/rotate", target: keyID, requiredField: "api_key", fields: f, unrepeatable: true})
}

// RevokeKey ends a key, and none of its leases. It needs an admin key.
func (c *Client) RevokeKey(ctx context.Context, keyID string) (*Key, error) {
	revoked, err := c.RevokeKeyWith(ctx, keyID, nil)
	if err != nil {
		return nil, err
	}
	return &revoked.Key, nil
}

// RevokeKeyOptions are the options of [Client.RevokeKeyWith].
type RevokeKeyOptions struct {
	// RevokeMadeKeys also revokes the keys that this key made or rotated, directly or through other
	// keys. The caller's own key is never among them.
	RevokeMadeKeys bool
	// RevokeLeases also revokes up to 500 leases. Repeat the call while the reply has LiveLeases.
	RevokeLeases bool
	// Immediate frees those leases' slots now, while their holders may still be working.
	Immediate bool
}

// RevokeKeyWith is [Client.RevokeKey] with options, and says which of the key's leases and keys are left.
func (c *Client) RevokeKeyWith(ctx context.Context, keyID string, options *RevokeKeyOptions) (*RevokedKey, error) {
	o := orDefaults(options)
	f := fields{"revoke_made_keys": o.RevokeMadeKeys, "revoke_leases": o.RevokeLeases, "immediate": o.Immediate}
	return perform[RevokedKey](ctx, c, call{method: http.MethodDelete, route: "keys/{key_id}", target: keyID, requiredField: "key_id", fields: f})
}

// SignUp asks the server to mail a confirmation link. It needs no key, and is not retried after an
// unknown outcome.
func (c *Client) SignUp(ctx context.Context, email, project string) error {
	f := fields{"email": email, "project": project}
	_, err := perform[struct{}](ctx, c, call{method: http.MethodPost, route: "signups", requiredField: "status", fields: f, unrepeatable: true, anonymous: true})
	return err
}

// ConfirmSignUp trades the mailed token for a project and its first key. It needs no key, and is
// not retried after an unknown outcome.
func (c *Client) ConfirmSignUp(ctx context.Context, token string) (*NewProject, error) {
	f := fields{"token": token}
	return perform[NewProject](ctx, c, call{method: http.MethodPost, route: "signups/confirm", requiredField: "api_key", fields: f, unrepeatable: true, anonymous: true})
}
