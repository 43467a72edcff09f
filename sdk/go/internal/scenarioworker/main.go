// The worker for the scenarios that all SDKs share. See sdk/scenarios/README.md.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"log"
	"os"
	"sync"
	"time"

	"fencepost"
)

// WorkFailed is the error of work that is told to fail. A scenario checks its name.
type WorkFailed struct{}

func (WorkFailed) Error() string { return "the work failed" }

var outcomes = []struct {
	err  error
	name string
}{
	{nil, "done"},
	{WorkFailed{}, "failed"},
	{fencepost.ErrLeaseLost, "lost"},
	{context.Canceled, "cancelled"},
	{fencepost.ErrDenied, "denied"},
	{fencepost.ErrCompleted, "completed"},
	{fencepost.ErrExhausted, "exhausted"},
	{fencepost.ErrSuperseded, "superseded"},
	{fencepost.ErrCancelled, "wait_cancelled"},
	{fencepost.ErrQuotaExceeded, "over_quota"},
	{fencepost.ErrOutcomeUnknown, "unknown"},
	{fencepost.ErrUnreachable, "unreachable"},
	{fencepost.ErrUnauthorized, "unauthorized"},
	{fencepost.ErrConfiguration, "misconfigured"},
}

type fields = map[string]any

type worker struct {
	Resource    string         `json:"resource"`
	TTLSeconds  float64        `json:"ttl_seconds"`
	WaitSeconds float64        `json:"wait_seconds"`
	StepSeconds float64        `json:"step_seconds"`
	Capacity    int            `json:"capacity"`
	Once        bool           `json:"once"`
	OncePer     string         `json:"once_per"`
	MaxAttempts int            `json:"max_attempts"`
	Lingers     bool           `json:"lingers"`
	RunID       string         `json:"run_id"`
	Mode        fencepost.Mode `json:"mode"`
	Paths       []string       `json:"paths"`
	Forever     bool           `json:"forever"`
	Priority    int            `json:"priority"`
	Supersede   *int64         `json:"supersede"`
	MinHold     float64        `json:"min_hold_seconds"`
	AnyOf       []string       `json:"any_of"`
	AllOf       []string       `json:"all_of"`
	Count       int            `json:"count"`
	Call        string         `json:"call"`
	Holds       int            `json:"holds"`
	Observe     bool           `json:"observe"`
	Campaign    bool           `json:"campaign"`

	client   *fencepost.Client
	commands chan string
}

func main() {
	w := &worker{commands: make(chan string, 100)}
	if err := json.Unmarshal([]byte(os.Args[1]), w); err != nil {
		log.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			if input.Text() == "cancel" {
				cancel()
			} else {
				w.commands <- input.Text()
			}
		}
		close(w.commands)
	}()

	report("ready", fields{})
	ending := fields{"outcome": "error"}
	err := w.run(ctx, ending)
	for _, outcome := range outcomes {
		if errors.Is(err, outcome.err) {
			ending["outcome"] = outcome.name
			break
		}
	}
	if err != nil {
		ending["message"] = err.Error()
	}
	if refusal := new(fencepost.Error); errors.As(err, &refusal) {
		ending["attempts"] = refusal.Attempts
	}
	report("outcome", ending)
	// The process lives on, so that a renewer which was left running is seen.
	for range w.commands {
	}
}

func (w *worker) run(ctx context.Context, ending fields) (err error) {
	if w.client, err = fencepost.New(fencepost.Config{}); err != nil {
		return err
	}
	o := w.holdOptions()
	switch {
	case w.Call != "":
		return w.plainCall(ctx)
	case w.Holds > 0:
		ending["lost"], err = w.holdMany(ctx)
		return err
	case w.Observe:
		return w.observe(ctx)
	case w.Campaign:
		return w.campaign(ctx)
	case w.AnyOf != nil:
		options := &fencepost.HoldAnyOptions{Count: w.Count, TTL: o.TTL, Wait: o.Wait, Once: o.Once, MinHold: o.MinHold}
		return w.client.HoldAny(ctx, w.AnyOf, options, w.groupWork)
	case w.AllOf != nil:
		return w.client.HoldAll(ctx, w.AllOf, &fencepost.HoldAllOptions{TTL: o.TTL, Wait: o.Wait, MinHold: o.MinHold}, w.groupWork)
	}
	return w.client.Hold(ctx, w.Resource, o, func(ctx context.Context, lease *fencepost.Lease) error { return w.work(ctx, lease) })
}

func (w *worker) holdOptions() *fencepost.HoldOptions {
	wait := seconds(w.WaitSeconds)
	if w.Forever {
		wait = fencepost.Forever
	}
	return &fencepost.HoldOptions{
		TTL: seconds(w.TTLSeconds), Wait: wait, Priority: w.Priority, Supersede: w.Supersede, MinHold: seconds(w.MinHold), Capacity: w.Capacity,
		Once: w.Once, OncePer: w.OncePer, MaxAttempts: w.MaxAttempts, RunID: w.RunID, Mode: w.Mode, Paths: w.Paths,
	}
}

func seconds(count float64) time.Duration { return time.Duration(count * float64(time.Second)) }

func unixNow() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

var printing sync.Mutex

func report(event string, details fields) {
	printing.Lock()
	defer printing.Unlock()
	details["event"], details["at"] = event, unixNow()
	if err := json.NewEncoder(os.Stdout).Encode(details); err != nil {
		log.Fatal(err)
	}
}

func reportSuccess(event string, err error) error {
	if err == nil {
		report(event, fields{})
	}
	return err
}
