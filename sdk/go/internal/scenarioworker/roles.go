package main

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"fencepost"
)

func (w *worker) groupWork(ctx context.Context, group *fencepost.LeaseGroup) error {
	return w.work(ctx, group.Leases...)
}

// work uses the first of the leases.
func (w *worker) work(ctx context.Context, leases ...*fencepost.Lease) (err error) {
	lease, resources := leases[0], []string{}
	for _, each := range leases {
		resources = append(resources, each.Resource)
	}
	started := fields{"resources": resources, "lease_id": lease.LeaseID, "fencing_token": lease.FencingToken, "slot": lease.Slot, "attempt": lease.Attempt}
	if lease.Checkpoint != nil {
		started["checkpoint"] = lease.Checkpoint.Data
	}
	report("started", started)
	reported, saves, lastSafeAt := fencepost.StateHeld, 0, 0.0
	defer func() {
		if errors.Is(context.Cause(ctx), fencepost.ErrLeaseLost) {
			report("lost", fields{})
			if w.Lingers {
				<-w.commands
			}
			time.Sleep(200 * time.Millisecond)
		}
		report("stopped", fields{"last_safe_at": lastSafeAt})
	}()
	for err == nil {
		at, state := unixNow(), lease.State()
		if state == fencepost.StateHeld {
			lastSafeAt = at
		}
		// Skipped if the state changes between the readings.
		if safe := lease.Safe(); state != reported && state != fencepost.StateLost && state == lease.State() {
			reported = state
			report(string(state), fields{"safe": safe})
		}
		if w.StepSeconds > 0 {
			if err := lease.WaitUntilSafe(ctx); err != nil {
				return err
			}
			time.Sleep(seconds(w.StepSeconds))
		}
		select {
		case <-ctx.Done():
			return nil // Hold must not record this as completed.
		case <-time.After(20 * time.Millisecond):
		case command := <-w.commands:
			switch command {
			case "checkpoint":
				saves++
				err = reportSuccess("saved", lease.SaveCheckpoint(ctx, fields{"saves": saves}))
			case "drop":
				err = reportSuccess("dropped", lease.DropCheckpoint(ctx))
			case "fail", "":
				return WorkFailed{}
			case "finish":
				lease.SetResult("ok")
				return nil
			}
		}
	}
	return err
}

func (w *worker) plainCall(ctx context.Context) error {
	switch w.Call {
	case "acquire":
		grant, err := w.client.Acquire(ctx, w.Resource, &fencepost.AcquireOptions{TTL: seconds(w.TTLSeconds), Wait: seconds(w.WaitSeconds)})
		if err == nil {
			report("replied", fields{"status": "GRANTED", "seconds_left": grant.TimeLeft().Seconds(), "waited_ms": grant.WaitedMS})
		}
		return err
	case "status":
		status, err := w.client.Status(ctx, w.Resource, nil)
		if err == nil {
			report("replied", fields{"status": status.Status})
		}
		return err
	case "clear_checkpoint":
		err := w.client.ClearCheckpoint(ctx, w.Resource, nil)
		if err == nil {
			report("replied", fields{"status": "CLEARED"})
		}
		return err
	}
	return fmt.Errorf("no such call: %s", w.Call)
}

// holdMany takes and releases 16 leases at a time, and does nothing while it holds them.
func (w *worker) holdMany(ctx context.Context) ([]int, error) {
	var taken, ended sync.WaitGroup
	lanes, finish := make(chan struct{}, 16), make(chan struct{})
	errs := make([]error, w.Holds)
	for index := range w.Holds {
		lanes <- struct{}{}
		taken.Add(1)
		ended.Add(1)
		go func() {
			defer ended.Done()
			granted := sync.OnceFunc(taken.Done)
			errs[index] = w.client.Hold(ctx, fmt.Sprintf("%s/%d", w.Resource, index), w.holdOptions(), func(ctx context.Context, _ *fencepost.Lease) error {
				<-lanes
				granted()
				select {
				case <-finish:
				case <-ctx.Done():
				}
				if loss := new(fencepost.Error); errors.As(context.Cause(ctx), &loss) {
					report("hold_lost", fields{"index": index, "reason": loss.Reason})
				}
				lanes <- struct{}{}
				return nil
			})
			<-lanes
			granted()
		}()
	}
	taken.Wait()
	report("holding", fields{"count": w.Holds})
	for command := range w.commands {
		if command == "finish" {
			break
		}
	}
	close(finish)
	ended.Wait()

	lost := []int{}
	for index, err := range errs {
		if errors.Is(err, fencepost.ErrLeaseLost) {
			lost, errs[index] = append(lost, index), nil
		}
	}
	return lost, errors.Join(errs...)
}

func (w *worker) observe(ctx context.Context) error {
	for status, err := range w.client.Observe(ctx, w.Resource) {
		if err != nil {
			return err
		}
		agents, observed := []string{}, fields{"metadata": nil}
		for _, holder := range status.Holders {
			agents, observed["metadata"] = append(agents, holder.AgentID), status.Holders[0].Metadata
		}
		observed["agents"] = agents
		report("observed", observed)
	}
	return errors.New("the observer ended with no error")
}

func (w *worker) campaign(ctx context.Context) error {
	finished := errors.New("finished")
	options := &fencepost.CampaignOptions{TTL: seconds(w.TTLSeconds)}
	err := w.client.Campaign(ctx, w.Resource, options, func(ctx context.Context, lease *fencepost.Lease) error {
		report("elected", fields{"lease_id": lease.LeaseID, "fencing_token": lease.FencingToken})
		defer func() {
			if lease.State() == fencepost.StateLost {
				report("deposed", fields{})
			}
		}()
		for {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case command := <-w.commands:
				switch command {
				case "finish", "":
					return finished
				case "resign":
					return nil
				case "publish":
					if err := reportSuccess("published", lease.Publish(ctx, fields{"address": "b"})); err != nil {
						return err
					}
				}
			}
		}
	})
	if errors.Is(err, finished) {
		return nil
	}
	return err
}
