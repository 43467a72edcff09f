package fencepost

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestUnfinishedWorkIsNeverCompleted(t *testing.T) {
	for title, test := range map[string]struct {
		work      func(cancel func()) error
		recorded  string
		recovered any
	}{
		"panic":     {func(func()) error { panic("secret") }, "panic", "secret"},
		"goexit":    {func(func()) error { runtime.Goexit(); return nil }, "panic", nil},
		"cancelled": {func(cancel func()) error { cancel(); return nil }, "Canceled", nil},
		"plain":     {func(func()) error { return errors.New("secret") }, "error", nil},
		"wrapped":   {func(func()) error { return fmt.Errorf("secret: %w", &fs.PathError{Err: fs.ErrExist}) }, "PathError", nil},
	} {
		t.Run(title, func(t *testing.T) {
			ctx, c, name := start(t)
			holdCtx, cancel := context.WithCancel(ctx)
			defer cancel()
			recovered := make(chan any)
			go func() {
				defer func() { recovered <- recover() }()
				if c.Hold(holdCtx, name, &HoldOptions{Once: true}, func(context.Context, *Lease) error { return test.work(cancel) }) == nil {
					t.Error("Hold returned nil")
				}
			}()
			equal(t, <-recovered, test.recovered)
			lease := try(c.History(ctx, name, nil)).ok(t).Leases[0]
			check(t, lease.Outcome == Failed && lease.Failure.Error == test.recorded, lease)
		})
	}
}

func TestAResultThatCannotBeKeptDoesNotRepeatTheJob(t *testing.T) {
	ctx, c, name := start(t)
	for i, result := range []any{math.NaN(), strings.Repeat("x", 40_000)} {
		name, once := fmt.Sprint(name, i), &HoldOptions{Once: true}
		errorIs(t, c.Hold(ctx, name, once, func(_ context.Context, lease *Lease) error {
			lease.SetResult(result)
			return nil
		}), ErrInvalidRequest)
		errorIs(t, c.Hold(ctx, name, once, idle), ErrCompleted)
	}
}

func TestOncePerNamesTheRun(t *testing.T) {
	ctx, c, name := start(t)
	before := try(RunIDFor("month", time.Now())).ok(t)
	var kept *Lease
	var work context.Context
	noError(t, c.Hold(ctx, name, &HoldOptions{OncePer: "month"}, func(ctx context.Context, lease *Lease) error {
		kept, work = lease, ctx
		return nil
	}))
	check(t, kept.RunID == before || kept.RunID == try(RunIDFor("month", time.Now())).ok(t), kept.RunID)
	errorIs(t, c.Hold(ctx, name, &HoldOptions{Once: true, RunID: kept.RunID}, idle), ErrCompleted)

	check(t, work.Err() != nil && kept.State() == StateReleased, kept.State())
	errorIs(t, kept.SaveCheckpoint(ctx, 1), ErrLeaseLost)
	errorIs(t, kept.WaitUntilSafe(ctx), ErrLeaseLost)
}

func TestALossCancelsTheWorkWithItsCause(t *testing.T) {
	ctx, c, name := start(t)
	for _, workErr := range []error{nil, context.Canceled, fs.ErrClosed} {
		err := c.Hold(ctx, name, nil, func(ctx context.Context, lease *Lease) error {
			child, cancel := context.WithCancel(ctx)
			defer cancel()
			try(c.Revoke(ctx, lease.LeaseID, nil)).ok(t)
			errorIs(t, lease.Publish(ctx, struct{}{}), ErrLeaseLost)
			<-child.Done()
			equal(t, errorIs(t, context.Cause(child), ErrLeaseLost).Reason, ReasonRevoked)
			// A hold inside this one does not take the cause for a loss of its own, and queue again.
			errorIs(t, c.Hold(ctx, name+"/inner", &HoldOptions{Wait: Forever}, idle), context.Canceled)
			return workErr
		})
		errorIs(t, err, ErrLeaseLost)
		check(t, !errors.Is(err, context.Canceled) && errors.Is(err, fs.ErrClosed) == (workErr == fs.ErrClosed), err)
	}
}

// moveClock does to one lease what waking from a sleep does: time has passed, and no timer has run.
func moveClock(lease *Lease, by time.Duration) {
	lease.tenure.update(func() {
		lease.tenure.deadline = lease.tenure.deadline.add(-by)
		lease.tenure.renewAt = lease.tenure.renewAt.add(-by)
	})
}

func TestAfterASleepTheLossShowsAtOnceAndALastCheckpointIsSaved(t *testing.T) {
	ctx, c, name := start(t)
	err := c.Hold(ctx, name, &HoldOptions{TTL: time.Hour}, func(ctx context.Context, lease *Lease) error {
		moveClock(lease, 50*time.Minute)
		errorIs(t, ctx.Err(), context.Canceled)
		errorIs(t, lease.SaveCheckpoint(ctx, "early"), ErrLeaseLost)
		noError(t, lease.SaveCheckpoint(context.WithoutCancel(ctx), "last"))
		return nil
	})
	equal(t, errorIs(t, err, ErrLeaseLost).Reason, ReasonDeadline)
	equal(t, string(try(c.Acquire(ctx, name, nil)).ok(t).Checkpoint.Data), `"last"`)
}

func TestRenewalsOutlastTheContextAndTheWorkWaitsForThem(t *testing.T) {
	ctx, _, name := start(t)
	var failing atomic.Bool
	node := front(t, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		if failing.Load() {
			hangUp()
		}
		upstream.ServeHTTP(w, r)
	})
	c := connect(t, Config{URL: node.URL, APIKey: server(t).APIKey})
	holdCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	errorIs(t, c.Hold(holdCtx, name, &HoldOptions{TTL: time.Hour}, func(_ context.Context, lease *Lease) error {
		cancel()
		failing.Store(true)
		moveClock(lease, 21*time.Minute)
		c.scheduler.mu.Lock()
		c.scheduler.wakeAt = now()
		c.scheduler.mu.Unlock()
		eventually(t, func() bool { return lease.State() == StateUncertain })
		brief, stop := context.WithTimeout(ctx, 50*time.Millisecond)
		defer stop()
		errorIs(t, lease.WaitUntilSafe(brief), context.DeadlineExceeded)
		failing.Store(false)
		noError(t, lease.WaitUntilSafe(ctx))
		check(t, lease.TimeLeft() > 50*time.Minute, lease.TimeLeft())
		return nil
	}), context.Canceled)
}

func TestCheckpointsFromManyGoroutinesLandInOrder(t *testing.T) {
	ctx, c, name := start(t)
	noError(t, c.Hold(ctx, name, &HoldOptions{TTL: time.Hour}, func(ctx context.Context, lease *Lease) error {
		errs := make(chan error)
		for i := range 8 {
			go func() { errs <- lease.SaveCheckpoint(ctx, i) }()
		}
		var err error
		for range 8 {
			err = errors.Join(err, <-errs)
		}
		return err
	}))
}

func TestACampaignEndsWithItsLeadersErrorDespiteAnUnseenRevoke(t *testing.T) {
	ctx, c, name := start(t)
	terms := 0
	err := c.Campaign(ctx, name, &CampaignOptions{TTL: time.Hour}, func(ctx context.Context, lease *Lease) error {
		try(c.Revoke(ctx, lease.LeaseID, nil)).ok(t)
		if terms++; terms == 1 {
			return nil
		}
		return fs.ErrClosed
	})
	check(t, errors.Is(err, fs.ErrClosed) && terms == 2, err)
}

// Not parallel, because it counts goroutines.
func TestIdleHoldsShareOneGoroutineWhichEndsWithThem(t *testing.T) {
	ctx, s := testContext(t), server(t)
	c, name := connect(t, Config{URL: s.URL, APIKey: s.APIKey}), requestID("")
	const holds = 20
	before := runtime.NumGoroutine()
	held, finish := make(chan error, 2*holds), make(chan struct{})
	var holders sync.WaitGroup
	for i := range holds {
		holders.Add(1)
		go func() {
			defer holders.Done()
			held <- c.Hold(ctx, fmt.Sprint(name, i), &HoldOptions{TTL: time.Hour}, func(context.Context, *Lease) error {
				held <- nil
				<-finish
				return nil
			})
		}()
		noError(t, <-held)
	}
	settlesAt := func(count int) {
		eventually(t, func() bool {
			c.CloseIdleConnections()
			return runtime.NumGoroutine() <= count
		})
	}
	settlesAt(before + holds + 1)
	close(finish)
	holders.Wait()
	settlesAt(before)
}
