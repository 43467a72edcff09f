package fencepost

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	probeInterval = 3 * time.Second
	probeTimeout  = 3 * time.Second
)

var errHangs = errors.New("it hangs")

// A probe detects a node that hangs during a long wait, when a healthy node is silent too. While
// calls wait on the node, it checks /healthz, which costs no unit.
type probe struct {
	mu      sync.Mutex
	waiting map[context.Context]context.CancelCauseFunc
	timer   *time.Timer // nil while no check is due or under way
}

// watch cancels the call if the node stops answering. Call stop when the call has ended.
func (n *node) watch(call context.Context, cancel context.CancelCauseFunc) (stop func()) {
	p := &n.probe
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.timer == nil {
		p.waiting = map[context.Context]context.CancelCauseFunc{}
		p.timer = time.AfterFunc(probeInterval, n.check)
	}
	p.waiting[call] = cancel
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, call)
		if len(p.waiting) == 0 && p.timer != nil && p.timer.Stop() {
			p.timer = nil
		}
	}
}

func (n *node) check() {
	answers := n.answers()
	p := &n.probe
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.waiting) == 0 {
		p.timer = nil
		return
	}
	if !answers {
		for _, cancel := range p.waiting {
			cancel(errHangs)
		}
	}
	p.timer.Reset(probeInterval)
}

func (n *node) answers() bool {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, n.base+"/healthz", nil)
	if err != nil {
		return false
	}
	response, err := n.pooled.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 4096) // So that the connection is used again.
	// A 4xx counts as healthy, since a gateway may not pass this route.
	return response.StatusCode < 500
}
