package fencepost

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	leasesPerCall     = 500
	singleCallsAtOnce = 128
	// Retries are rounded up to this, so that thousands of them share their wake-ups.
	retryStep = instant(50 * time.Millisecond)
)

// A scheduler renews all of a client's holds and watches their deadlines. It has one goroutine
// while there are holds, and one for each call in flight, so no call can delay a loss.
type scheduler struct {
	transport *transport

	mu    sync.Mutex
	holds map[*hold]struct{}
	// active is cancelled when the last hold is removed.
	active context.Context
	stop   context.CancelFunc
	wake   chan struct{}
	wakeAt instant
	// aloneQueue has the leases that need a call of their own, because their resource was locked or
	// their single renewal failed. Only these wait for a free sender, so they delay no other lease.
	aloneQueue []*hold
	senders    int
}

// A hold is the scheduler's entry for one lease. The scheduler's mutex guards the fields that
// change.
type hold struct {
	leaseID string
	tenure  *tenure
	sending bool
	// retryAt is zero unless the last attempt failed.
	retryAt instant
	tries   retries
	// requestID is set while the lease is being renewed alone. Retries repeat it until one succeeds.
	requestID string
}

func newScheduler(t *transport) *scheduler {
	return &scheduler{transport: t, holds: map[*hold]struct{}{}}
}

// keepAlive renews a lease until its tenure is over. Call remove after that.
func (s *scheduler) keepAlive(leaseID string, t *tenure) (remove func()) {
	h := &hold{leaseID: leaseID, tenure: t}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.holds) == 0 {
		s.active, s.stop = context.WithCancel(context.Background())
		s.wakeAt, s.wake = never, make(chan struct{}, 1)
		go s.run(s.active, s.wake)
	}
	s.holds[h] = struct{}{}
	s.wakeFor(h)
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.holds, h); len(s.holds) == 0 {
			s.stop()
		}
	}
}

func (s *scheduler) run(ctx context.Context, wake <-chan struct{}) {
	timer := time.NewTimer(tick)
	defer timer.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-wake:
		case <-timer.C:
		}
		s.mu.Lock()
		if now() >= s.wakeAt {
			s.act()
		}
		timer.Reset(min(s.wakeAt.left(), tick))
		s.mu.Unlock()
	}
}

func (s *scheduler) sendTogether(ctx context.Context, group []*hold, tries retries) {
	leaseIDs, timeout := make([]string, len(group)), attemptTimeout
	for i, h := range group {
		leaseIDs[i], timeout = h.leaseID, min(timeout, h.tenure.attempt)
	}
	var reply renewals
	err := s.attempt(ctx, manyCall("renew", leaseIDs, 0), &tries, timeout, &reply)

	s.mu.Lock()
	defer s.mu.Unlock()
	if err != nil {
		s.failed(group, tries, err)
		return
	}
	for i, h := range group {
		switch entry := &reply.Leases[i]; entry.Status {
		case "RENEWED":
			s.renewed(h, &entry.Renewal)
		case "EXPIRED", "NOT_FOUND":
			h.tenure.loseIfFinal(&Error{kind: kindByStatus[entry.Status], Reason: entry.Reason, Message: entry.Message})
		default:
			// A single renewal waits for the resource's lock, or gets the reason for the refusal.
			s.enqueueAlone(h)
		}
	}
}

// drainAloneQueue works through the queue until it is empty.
func (s *scheduler) drainAloneQueue() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.aloneQueue) > 0 {
		h := s.aloneQueue[0]
		s.aloneQueue[0], s.aloneQueue = nil, s.aloneQueue[1:]
		s.mu.Unlock()
		s.sendAlone(h)
		s.mu.Lock()
	}
	s.senders--
}

func (s *scheduler) sendAlone(h *hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !h.tenure.view().running() {
		return
	}
	h.requestID = requestID(h.requestID)
	renew, tries := renewCall(h.leaseID, RenewOptions{RequestID: h.requestID}), h.tries

	s.mu.Unlock()
	var reply Renewal
	err := s.attempt(h.tenure.over, renew, &tries, h.tenure.attempt, &reply)
	s.mu.Lock()

	if err == nil {
		s.renewed(h, &reply)
	} else {
		s.failed([]*hold{h}, tries, err)
	}
}

func (s *scheduler) attempt(ctx context.Context, c call, tries *retries, timeout time.Duration, reply any) error {
	if err := c.prepare(); err != nil {
		return err
	}
	return s.transport.attempt(ctx, &c, tries, timeout, reply)
}

// The methods below need s.mu.

// act signals the losses and starts the calls that are due. It waits for none of them.
func (s *scheduler) act() {
	moment := now()
	var together []*hold
	var anyDue bool
	for h := range s.holds {
		v := h.tenure.view()
		if !v.running() || h.sending {
			continue
		}
		due := h.dueAt(v) <= moment
		// A lease that is nearly due joins a call that is due, so that renewals gather into few calls.
		nearlyDue := h.retryAt == 0 && v.renewAt.add(-h.tenure.ttl/6) <= moment
		if h.requestID != "" && due {
			s.enqueueAlone(h)
		} else if h.requestID == "" && (due || nearlyDue) {
			together, anyDue = append(together, h), anyDue || due
		}
	}
	if anyDue {
		for group := range slices.Chunk(together, leasesPerCall) {
			s.send(group)
		}
	}
	s.wakeAt = never
	for h := range s.holds {
		s.wakeAt = min(s.wakeAt, h.needsAttentionAt())
	}
}

func (s *scheduler) send(group []*hold) {
	if len(group) == 1 {
		group[0].sending = true
		go s.sendAlone(group[0])
		return
	}
	var tries retries
	for _, h := range group {
		h.sending = true
		if h.retryAt != 0 {
			tries = h.tries
		}
	}
	go s.sendTogether(s.active, group, tries)
}

func (s *scheduler) enqueueAlone(h *hold) {
	h.sending = true
	s.aloneQueue = append(s.aloneQueue, h)
	if s.senders < singleCallsAtOnce {
		s.senders++
		go s.drainAloneQueue()
	}
}

func (s *scheduler) renewed(h *hold, renewal *Renewal) {
	h.tenure.renewed(renewal)
	h.sending, h.retryAt, h.tries, h.requestID = false, 0, retries{}, ""
	s.wakeFor(h)
}

// failed gives the whole group the same retry time, so that it is retried in one call.
func (s *scheduler) failed(group []*hold, tries retries, err error) {
	retryAt := (tries.nextAttemptAt(err)/retryStep + 1) * retryStep
	for _, h := range group {
		h.tenure.loseIfFinal(err)
		h.tenure.markUncertain(err)
		h.sending, h.retryAt, h.tries = false, retryAt, tries
		s.wakeFor(h)
	}
}

func (s *scheduler) wakeFor(h *hold) {
	if at := h.needsAttentionAt(); at < s.wakeAt {
		s.wakeAt = at
		select {
		case s.wake <- struct{}{}:
		default:
		}
	}
}

func (h *hold) dueAt(v view) instant {
	if h.retryAt != 0 {
		return h.retryAt
	}
	return v.renewAt
}

func (h *hold) needsAttentionAt() instant {
	v := h.tenure.view()
	switch {
	case !v.running():
		return never
	case h.sending:
		return v.lossAt
	}
	return min(v.lossAt, h.dueAt(v))
}
