package fencepost

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func numbered(name string, count int) (names []string) {
	for i := range count {
		names = append(names, name+"/"+strconv.Itoa(i))
	}
	return names
}

func heldNames(group *LeaseGroup) (names []string) {
	for _, lease := range group.Leases {
		names = append(names, lease.Resource)
	}
	return names
}

// endings says how each name's last lease ended, such as "released failed".
func endings(ctx context.Context, t *testing.T, c *Client, names []string) (found []string) {
	for _, name := range names {
		last := orDefaults(try(c.Status(ctx, name, nil)).ok(t).Last)
		found = append(found, strings.TrimSpace(string(last.Reason)+" "+string(last.Outcome)))
	}
	return found
}

func neverStarts(context.Context, *LeaseGroup) error { return errors.New("the work started") }

func TestEachTaskIsCompletedOrExhausted(t *testing.T) {
	ctx, c, name := start(t)
	names, failure := numbered(name, 3), errors.New("failed")
	options := &HoldAnyOptions{Once: true, RunID: "monday", MaxAttempts: 1}
	errorIs(t, c.HoldAny(ctx, names, options, func(context.Context, *LeaseGroup) error { return failure }), failure)
	options.Count = 3
	noError(t, c.HoldAny(ctx, names, options, func(ctx context.Context, group *LeaseGroup) error {
		equal(t, heldNames(group), names[1:])
		group.Leases[1].SetResult(7)
		return group.WaitUntilSafe(ctx)
	}))
	equal(t, string(try(c.Progress(ctx, names[2], &RunOptions{RunID: "monday"})).ok(t).Completion.Result), "7")
	done := errorIs(t, c.HoldAny(ctx, names, options, neverStarts), ErrCompleted)
	check(t, len(done.Exhausted) == 1 && done.Exhausted[0] == names[0] && done.Receipt == nil, done)
}

func TestTheBatchPauseDoublesUpToItsLimits(t *testing.T) {
	next := batchPauses()
	for _, most := range []time.Duration{500, 1000, 2000, 4000, 8000, 8000} {
		pause := next(time.Minute)
		check(t, pause >= most*time.Millisecond/2 && pause <= most*time.Millisecond, pause)
	}
	check(t, next(time.Second) <= time.Second, "a pause beyond Retry-After")
}

func TestAReplyAboutOtherNamesIsRefused(t *testing.T) {
	asked := batchCall([]string{"a", "b", "c"}, BatchOptions{Count: 2}).subject
	for answered, fits := range map[string]bool{"b": true, "ac": true, "": false, "abc": false, "ba": false, "aa": false, "d": false} {
		leases := []map[string]string{}
		for _, name := range answered {
			leases = append(leases, map[string]string{"resource": string(name)})
		}
		body := try(json.Marshal(map[string]any{"leases": leases})).ok(t)
		check(t, (asked.mismatch(body) == "") == fits, answered)
	}
}

func TestCheckpointsThatWereLeftOutAreReadFirst(t *testing.T) {
	ctx, c, name := start(t)
	names, data := numbered(name, 9), strings.Repeat("x", 32_000)
	options := &HoldAnyOptions{Count: 9, RunID: "monday"}
	noError(t, c.HoldAny(ctx, names, options, func(ctx context.Context, group *LeaseGroup) error {
		for _, lease := range group.Leases {
			noError(t, lease.SaveCheckpoint(ctx, data))
		}
		return nil
	}))
	noError(t, c.HoldAny(ctx, names, options, func(_ context.Context, group *LeaseGroup) error {
		for _, lease := range group.Leases {
			check(t, lease.Checkpoint != nil && string(lease.Checkpoint.Data) == strconv.Quote(data), lease.Resource)
		}
		return nil
	}))

	refused := behind(t, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/progress") {
			http.Error(w, `{"status": "FORBIDDEN", "message": "no"}`, http.StatusForbidden)
		} else {
			upstream.ServeHTTP(w, r)
		}
	})
	options.MinHold = time.Hour
	errorIs(t, refused.HoldAny(ctx, names, options, neverStarts), ErrForbidden)
	equal(t, len(try(c.AcquireBatch(ctx, names, nil)).ok(t).Leases), 9)
}

func TestAfterALossNoLeaseIsCompleted(t *testing.T) {
	ctx, c, name := start(t)
	names := numbered(name, 3)
	errorIs(t, c.HoldAny(ctx, names, &HoldAnyOptions{Count: 3, Once: true}, func(work context.Context, group *LeaseGroup) error {
		try(c.Revoke(ctx, group.Leases[1].LeaseID, nil)).ok(t)
		errorIs(t, group.Leases[1].SaveCheckpoint(ctx, 1), ErrLeaseLost)
		<-work.Done()
		equal(t, errorIs(t, context.Cause(work), ErrLeaseLost).Reason, ReasonRevoked)
		errorIs(t, group.WaitUntilSafe(ctx), ErrLeaseLost)
		equal(t, group.Safe(), false)
		return nil
	}), ErrLeaseLost)
	equal(t, endings(ctx, t, c, names), []string{"released failed", "revoked", "released failed"})
}

func TestNoLeaseIsCompletedAfterALossThatAReleaseFinds(t *testing.T) {
	ctx, c, name := start(t)
	names := numbered(name, 2)
	errorIs(t, c.HoldAny(ctx, names, &HoldAnyOptions{Count: 2, Once: true}, func(ctx context.Context, group *LeaseGroup) error {
		return try(c.Revoke(ctx, group.Leases[0].LeaseID, nil)).err
	}), ErrLeaseLost)
	equal(t, endings(ctx, t, c, names), []string{"revoked", "released failed"})
}

func TestEveryReleaseIsTried(t *testing.T) {
	ctx, c, name := start(t)
	names := numbered(name, 2)
	errorIs(t, c.HoldAny(ctx, names, &HoldAnyOptions{Count: 2, Once: true}, func(_ context.Context, group *LeaseGroup) error {
		group.Leases[0].SetResult(func() {})
		return nil
	}), ErrInvalidRequest)
	equal(t, endings(ctx, t, c, names), []string{"released completed", "released completed"})
}

func TestAllAreTakenInOneBatchOrInByteOrder(t *testing.T) {
	ctx, _, name := start(t)
	names := []string{name + "\U0001F600", name + "a", name + "\uFF5E"}
	var lock sync.Mutex
	var asked []string
	c := behind(t, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var request struct{ Resource string }
		if json.Unmarshal(body, &request) == nil && request.Resource != "" {
			lock.Lock()
			asked = append(asked, request.Resource)
			lock.Unlock()
		}
		upstream.ServeHTTP(w, r)
	})
	for _, options := range []*HoldAllOptions{nil, {Wait: time.Minute}, {Mode: Shared}} {
		noError(t, c.HoldAll(ctx, names, options, func(_ context.Context, group *LeaseGroup) error {
			equal(t, heldNames(group), names)
			return nil
		}))
	}
	lock.Lock()
	defer lock.Unlock()
	equal(t, asked, []string{names[1], names[2], names[0], names[1], names[2], names[0]})
}

func TestHoldAllTakes1To32DifferentNames(t *testing.T) {
	ctx, c, name := start(t)
	for _, names := range [][]string{nil, {name, name}, numbered(name, 33)} {
		err := c.HoldAll(ctx, names, &HoldAllOptions{Wait: time.Second}, neverStarts)
		equal(t, errorIs(t, err, ErrInvalidRequest).Field, "resources")
	}
}

func TestHoldAllStartsAgainIfAnEarlierLeaseWasLost(t *testing.T) {
	ctx, c, name := start(t)
	names := numbered(name, 2)
	rival := try(c.Acquire(ctx, names[1], nil)).ok(t)
	var token int64
	ended := make(chan error)
	go func() {
		ended <- c.HoldAll(ctx, names, &HoldAllOptions{TTL: 3 * time.Second, Wait: Forever}, func(_ context.Context, group *LeaseGroup) error {
			token = group.Leases[0].FencingToken
			return nil
		})
	}()
	firstWaiter(ctx, t, c, names[1])
	first := loseLease(ctx, t, c, names[0])
	try(c.Release(ctx, rival.LeaseID, nil)).ok(t)
	noError(t, <-ended)
	check(t, token > first.FencingToken, token)
}

func TestWithNoWaitLeftHoldAllFailsWithAnEarlierLoss(t *testing.T) {
	ctx, _, name := start(t)
	names := numbered(name, 3)
	var acquires atomic.Int32
	arrived, goOn, ended := make(chan struct{}), make(chan struct{}), make(chan error)
	c := behind(t, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if r.URL.Path == "/v1/leases" && acquires.Add(1) == 2 {
			close(arrived)
			<-goOn
		}
		upstream.ServeHTTP(w, r)
	})
	go func() {
		ended <- c.HoldAll(ctx, names, &HoldAllOptions{TTL: 3 * time.Second, Mode: Shared}, neverStarts)
	}()
	<-arrived
	loseLease(ctx, t, c, names[0])
	close(goOn)
	errorIs(t, <-ended, ErrLeaseLost)
	equal(t, endings(ctx, t, c, names[1:]), []string{"released", ""})
}

// loseLease revokes the client's one lease, and waits for a renewal to find that out.
func loseLease(ctx context.Context, t *testing.T, c *Client, name string) Holder {
	holder := try(c.Status(ctx, name, nil)).ok(t).Holders[0]
	try(c.Revoke(ctx, holder.LeaseID, &RevokeOptions{Immediate: true})).ok(t)
	eventually(t, func() bool {
		c.scheduler.mu.Lock()
		defer c.scheduler.mu.Unlock()
		for h := range c.scheduler.holds {
			return h.tenure.loss() != nil
		}
		return true
	})
	return holder
}
