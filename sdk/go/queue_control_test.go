package fencepost

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"time"
)

func TestAFrozenNameIsDeniedUntilItIsUnfrozen(t *testing.T) {
	ctx, c, name := start(t)
	frozen := try(c.Freeze(ctx, name, &FreezeOptions{Reason: "incident"})).ok(t).Frozen
	check(t, frozen.Reason == "incident" && frozen.By.Kind == "key", frozen)
	equal(t, try(c.Acquire(ctx, name, nil)).fails(t, ErrDenied).Frozen, &frozen)
	equal(t, try(c.Status(ctx, name, nil)).ok(t).Frozen, &frozen)
	for _, was := range []bool{true, false} {
		equal(t, try(c.Unfreeze(ctx, name)).ok(t).WasFrozen, was)
	}
	noError(t, c.Hold(ctx, name, nil, idle))
}

func TestACancelEndsACampaign(t *testing.T) {
	ctx, c, name := start(t)
	try(c.Freeze(ctx, name, nil)).ok(t)
	ended := make(chan error)
	go func() {
		ended <- c.Campaign(ctx, name, &CampaignOptions{Priority: -3, Supersede: new(int64), Metadata: map[string]int{"build": 0}}, idle)
	}()
	waiter := firstWaiter(ctx, t, c, name)
	check(t, waiter.Priority == -3 && *waiter.Supersede == 0 && string(waiter.Metadata) == `{"build":0}`, waiter)
	equal(t, try(c.Cancel(ctx, name, waiter.WaiterID, &CancelOptions{Reason: "not today"})).ok(t).WaiterID, waiter.WaiterID)
	equal(t, errorIs(t, <-ended, ErrCancelled).CancelReason, "not today")
}

func firstWaiter(ctx context.Context, t *testing.T, c *Client, name string) Waiter {
	var waiters []Waiter
	eventually(t, func() bool {
		waiters = try(c.Status(ctx, name, nil)).ok(t).Waiters
		return len(waiters) > 0
	})
	return waiters[0]
}

// behind gives a client whose calls go through intercept.
func behind(t *testing.T, intercept func(http.ResponseWriter, *http.Request, http.Handler)) *Client {
	return connect(t, Config{URL: front(t, intercept).URL, APIKey: server(t).APIKey})
}

func TestAnUnfreezeOrACancelWithAnUnknownOutcomeIsNotRetried(t *testing.T) {
	ctx, _, name := start(t)
	var sent atomic.Int32
	c := behind(t, func(http.ResponseWriter, *http.Request, http.Handler) {
		sent.Add(1)
		hangUp()
	})
	try(c.Unfreeze(ctx, name)).fails(t, ErrOutcomeUnknown)
	try(c.Cancel(ctx, name, requestID(""), nil)).fails(t, ErrOutcomeUnknown)
	equal(t, sent.Load(), 2)
}

func TestZeroIsASupersedeNumber(t *testing.T) {
	ctx, c, name := start(t)
	highest := int64(1<<53 - 1)
	noError(t, c.Hold(ctx, name, &HoldOptions{Supersede: &highest}, idle))
	err := c.Hold(ctx, name, &HoldOptions{Supersede: new(int64), Wait: Forever}, idle)
	equal(t, errorIs(t, err, ErrSuperseded).SupersededBy, highest)
	equal(t, try(c.Status(ctx, name, nil)).ok(t).Supersede, &highest)
	noError(t, c.Hold(ctx, name, nil, idle))
}

func TestAReleaseSaysWhenItsMinimumHoldEnds(t *testing.T) {
	ctx, c, name := start(t)
	grant := try(c.Acquire(ctx, name, nil)).ok(t)
	release := try(c.Release(ctx, grant.LeaseID, &ReleaseOptions{MinHold: time.Hour})).ok(t)
	equal(t, try(c.Status(ctx, name, nil)).ok(t).Blocked[0].AvailableAt, release.AvailableAt)
}

func TestABadMinimumHoldAcquiresNothing(t *testing.T) {
	ctx, c, name := start(t)
	for _, hold := range []time.Duration{-time.Second, 30, 24*time.Hour + time.Second} {
		equal(t, errorIs(t, c.Hold(ctx, name, &HoldOptions{MinHold: hold}, idle), ErrInvalidRequest).Field, "min_hold_seconds")
	}
	equal(t, len(try(c.History(ctx, name, nil)).ok(t).Leases), 0)
}
