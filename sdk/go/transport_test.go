package fencepost

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func passOn(w http.ResponseWriter, r *http.Request, upstream http.Handler) { upstream.ServeHTTP(w, r) }

func clientOf(t *testing.T, urls ...string) *Client {
	return connect(t, Config{URL: strings.Join(urls, ","), APIKey: server(t).APIKey})
}

func TestAnUnrepeatableCallIsSentOnce(t *testing.T) {
	ctx, _, name := start(t)
	for title, send := range map[string]func(*Client) error{
		"create":  func(c *Client) error { return try(c.CreateKey(ctx, nil)).err },
		"rotate":  func(c *Client) error { return try(c.RotateKey(ctx, requestID(""), nil)).err },
		"clear":   func(c *Client) error { return c.ClearCheckpoint(ctx, name, nil) },
		"sign up": func(c *Client) error { return c.SignUp(ctx, "a@example.test", "a") },
		"confirm": func(c *Client) error { return try(c.ConfirmSignUp(ctx, "a")).err },
	} {
		var sent atomic.Int32
		dropChanges := func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
			if r.Method != http.MethodGet {
				sent.Add(1)
				hangUp()
			}
			upstream.ServeHTTP(w, r)
		}
		c := clientOf(t, front(t, dropChanges).URL, front(t, dropChanges).URL)
		// It is on a used connection that net/http sends a request again.
		try(c.Usage(ctx)).ok(t)
		errorIs(t, send(c), ErrOutcomeUnknown)
		check(t, sent.Load() == 1, title)
	}
}

func TestANodeThatCannotBeConnectedToIsPassedOver(t *testing.T) {
	ctx, _, name := start(t)
	// It never accepts, so the TLS handshake hangs.
	mute := try(net.Listen("tcp", "127.0.0.1:0")).ok(t)
	defer mute.Close()
	c := connect(t, Config{URL: "https://" + mute.Addr().String() + "," + front(t, passOn).URL, APIKey: server(t).APIKey, Timeout: time.Minute})
	noError(t, c.ClearCheckpoint(ctx, name, nil))
}

func TestCallsThatFailTogetherMoveTheClientOnce(t *testing.T) {
	ctx, _, _ := start(t)
	const calls = 3
	var arrived, ended sync.WaitGroup
	arrived.Add(calls)
	dying := front(t, func(http.ResponseWriter, *http.Request, http.Handler) {
		arrived.Done()
		arrived.Wait()
		hangUp()
	})
	var third atomic.Int32
	c := clientOf(t, dying.URL, front(t, passOn).URL, front(t, func(http.ResponseWriter, *http.Request, http.Handler) { third.Add(1) }).URL)
	errs := make([]error, calls)
	for i := range calls {
		ended.Add(1)
		go func() {
			defer ended.Done()
			_, errs[i] = c.Usage(ctx)
		}()
	}
	ended.Wait()
	noError(t, errors.Join(errs...))
	try(c.Usage(ctx)).ok(t)
	equal(t, third.Load(), 0)
}

func TestUnknownStaysUnknownAndNamesItsAddress(t *testing.T) {
	ctx, _, name := start(t)
	dropping := front(t, func(http.ResponseWriter, *http.Request, http.Handler) { hangUp() })
	// It does not speak TLS, so nothing is ever sent to it.
	unreachable := strings.Replace(front(t, passOn).URL, "http:", "https:", 1)
	c := connect(t, Config{URL: dropping.URL + "," + unreachable, APIKey: "key", Timeout: 5 * time.Second})
	err := try(c.Acquire(ctx, name, nil)).fails(t, ErrOutcomeUnknown)
	check(t, err.RequestID != "" && strings.Contains(err.Message, dropping.URL+" "), err)
}

func TestACancelledCallGivesItsRequestID(t *testing.T) {
	ctx, direct, name := start(t)
	callCtx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	node := front(t, func(_ http.ResponseWriter, r *http.Request, upstream http.Handler) {
		upstream.ServeHTTP(httptest.NewRecorder(), r)
		cancel(io.ErrNoProgress)
		silence(r)
	})
	err := try(clientOf(t, node.URL).Acquire(callCtx, name, nil)).fails(t, ErrOutcomeUnknown)
	check(t, errors.Is(err, context.Canceled) && errors.Is(err, io.ErrNoProgress), err)
	check(t, try(direct.Acquire(ctx, name, &AcquireOptions{RequestID: err.RequestID})).ok(t).Replayed, "new grant")
}

func TestADeadlineCountsFromBeforeTheRequest(t *testing.T) {
	ctx, _, name := start(t)
	var arrivedAt atomic.Int64
	node := front(t, func(w http.ResponseWriter, r *http.Request, upstream http.Handler) {
		arrivedAt.Store(int64(now()))
		upstream.ServeHTTP(w, r)
	})
	grant := try(clientOf(t, node.URL).Acquire(ctx, name, nil)).ok(t)
	check(t, grant.deadline <= instant(arrivedAt.Load()).add(time.Duration(grant.ValidForMS)*time.Millisecond), grant)
}

func TestARedirectIsNotFollowedAndNoMessageHasALeaseID(t *testing.T) {
	ctx, _, _ := start(t)
	id := requestID("")
	redirecting := front(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
		http.Redirect(w, r, server(t).URL+r.URL.Path, http.StatusTemporaryRedirect)
	})
	redirected := connect(t, Config{URL: redirecting.URL, APIKey: server(t).APIKey, Timeout: 2 * time.Second})
	try(redirected.Renew(ctx, id, nil)).fails(t, ErrUnexpectedReply)
	silent := front(t, func(_ http.ResponseWriter, r *http.Request, _ http.Handler) { silence(r) })
	_, err := connect(t, Config{URL: silent.URL, APIKey: "key", Timeout: 100 * time.Millisecond}).Renew(ctx, id, nil)
	check(t, isTransient(err) && !strings.Contains(err.Error(), id) && !errors.Is(err, context.DeadlineExceeded), err)
}

func TestACertificateIsChecked(t *testing.T) {
	ctx, _, name := start(t)
	node := httptest.NewUnstartedServer(front(t, passOn).Config.Handler)
	node.EnableHTTP2, node.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	node.TLS = &tls.Config{NextProtos: []string{"h2", "http/1.1"}}
	node.StartTLS()
	defer node.Close()
	roots := x509.NewCertPool()
	config := Config{URL: node.URL, APIKey: server(t).APIKey, Timeout: time.Second, TLSConfig: &tls.Config{RootCAs: roots, NextProtos: node.TLS.NextProtos}}
	// No wait mends a wrong certificate, so even this one ends.
	errorIs(t, connect(t, config).Hold(ctx, name, &HoldOptions{Wait: Forever}, idle), ErrUnreachable)

	config.Timeout, config.TLSConfig.RootCAs = 0, roots.Clone()
	config.TLSConfig.RootCAs.AddCert(node.Certificate())
	noError(t, connect(t, config).Hold(ctx, name, nil, idle))
}
