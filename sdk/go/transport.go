package fencepost

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
)

const (
	// With several nodes, a dead host must leave time for the next.
	failoverConnectTimeout = 2 * time.Second
	connectTimeout         = 10 * time.Second
	shortestAttempt        = 50 * time.Millisecond
	maxReplyBytes          = 256 << 20
)

var (
	errTimedOut     = errors.New("timed out")
	errProxySetting = errors.New("net/http refused the proxy variables")
	errProxyAuth    = errors.New("the proxy answered 407")
)

// A transport sends single attempts, and stays on one node until that fails.
type transport struct {
	nodes  []*node
	apiKey string
	// moves counts the moves to the next node. It only rises, so calls that fail together move the
	// client once.
	moves atomic.Uint64
}

type node struct {
	base string
	// loopback is reached directly, whatever the proxy variables say.
	loopback bool
	pooled   *http.Transport
	// fresh opens a new connection for each unrepeatable call. Then net/http never resends the call,
	// and a failure to connect proves that nothing was sent.
	fresh *http.Transport
	probe probe
}

func newTransport(addresses []*url.URL, apiKey string, tlsConfig *tls.Config) *transport {
	t := &transport{apiKey: apiKey}
	for _, address := range addresses {
		n := &node{base: address.String(), loopback: isLoopback(address)}
		n.pooled, n.fresh = newHTTPTransport(n.loopback, tlsConfig), newHTTPTransport(n.loopback, tlsConfig)
		n.fresh.DisableKeepAlives = true
		t.nodes = append(t.nodes, n)
	}
	return t
}

// newHTTPTransport uses HTTP/1.1, where an attempt that times out closes its connection. With
// HTTP/2, every retry would reuse the same dead connection.
func newHTTPTransport(direct bool, tlsConfig *tls.Config) *http.Transport {
	t := &http.Transport{
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		TLSClientConfig:     tlsConfig.Clone(),
		TLSNextProto:        map[string]func(string, *tls.Conn) http.RoundTripper{},
		MaxIdleConnsPerHost: singleCallsAtOnce,
		// Less than the 10 s after which a node closes an idle connection.
		IdleConnTimeout: 5 * time.Second,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode == http.StatusProxyAuthRequired {
				return errProxyAuth
			}
			return nil
		},
	}
	if tlsConfig != nil {
		t.TLSClientConfig.NextProtos = nil
	}
	if !direct {
		t.Proxy = proxyFromEnvironment
	}
	return t
}

// proxyFromEnvironment drops the error of net/http, which may quote a password.
func proxyFromEnvironment(request *http.Request) (*url.URL, error) {
	proxy, err := http.ProxyFromEnvironment(request)
	if err != nil {
		return nil, errProxySetting
	}
	return proxy, nil
}

// attempt sends a prepared call once, and decodes a success into reply.
func (t *transport) attempt(ctx context.Context, c *call, tries *retries, timeout time.Duration, reply any) error {
	if t.apiKey == "" && !c.anonymous {
		return newError(ErrConfiguration, "no API key: set FENCEPOST_API_KEY or Config.APIKey")
	}
	count, moves := uint64(len(t.nodes)), t.moves.Load()
	all, index := uint32(1)<<count-1, moves%count
	// Skip the nodes on which this call has failed. Other calls may have moved the client back to one.
	for tries.failed != all && tries.failed&(1<<index) != 0 {
		index = (index + 1) % count
	}

	// Read the clock before connecting, so that the deadline is safe even if net/http resends a GET.
	sentAt := now()
	response, body, err := t.exchange(ctx, t.nodes[index], c, timeout)
	noReply := isTransient(err)
	if err == nil {
		err = readReply(t.nodes[index].base, response, body, c, reply)
		noReply = is(err, ErrUnexpectedReply)
	}
	if (noReply || details(err).httpStatus >= 500) && ctx.Err() == nil {
		tries.failed |= 1 << index
		if index == moves%count {
			t.moves.CompareAndSwap(moves, moves+1)
		}
	}
	tries.moveOn = noReply && tries.failed != all

	if timed, ok := reply.(interface{ countFrom(instant) }); ok && err == nil {
		timed.countFrom(sentAt)
	}
	if is(err, ErrOutcomeUnknown) {
		details(err).RequestID, _ = c.fields["request_id"].(string)
	}
	return err
}

func (t *transport) exchange(ctx context.Context, n *node, c *call, timeout time.Duration) (*http.Response, []byte, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	// Nothing is sent before there is a connection.
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	defer time.AfterFunc(max(timeout, shortestAttempt), func() { cancel(errTimedOut) }).Stop()
	if len(t.nodes) > 1 {
		defer time.AfterFunc(failoverConnectTimeout, func() {
			if !connected.Load() {
				cancel(errTimedOut)
			}
		}).Stop()
		if c.wait > 0 {
			defer n.watch(ctx, cancel)()
		}
	}

	request, err := c.request(httptrace.WithClientTrace(ctx, trace), n.base)
	if err != nil {
		return nil, nil, err
	}
	if !c.anonymous {
		request.Header.Set("Authorization", "Bearer "+t.apiKey)
	}
	// Not an http.Client, which follows redirects and puts the path in its errors.
	sender := n.pooled
	if c.unrepeatable {
		sender = n.fresh
	}
	response, err := sender.RoundTrip(request)
	if err != nil {
		return nil, nil, n.noReply(ctx, err, connected.Load())
	}
	defer response.Body.Close()
	if !n.loopback && response.StatusCode == http.StatusProxyAuthRequired {
		return nil, nil, n.noReply(ctx, errProxyAuth, false)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxReplyBytes))
	if err != nil {
		return nil, nil, n.noReply(ctx, err, true)
	}
	return response, body, nil
}

func (n *node) noReply(ctx context.Context, cause error, connected bool) error {
	if errors.Is(cause, errProxyAuth) {
		return newError(ErrConfiguration, "the proxy for %s answered 407: check the user and password in the proxy variables", n.base)
	}
	if errors.Is(cause, errProxySetting) {
		return newError(ErrConfiguration, "%v: under CGI, unset HTTP_PROXY and http_proxy", cause)
	}
	// In a badly escaped proxy variable, the host that was looked up can be part of the password.
	var step *net.OpError
	var lookup *net.DNSError
	if errors.As(cause, &step) && step.Op == "proxyconnect" && errors.As(cause, &lookup) {
		cause = errors.New("looking up the proxy: " + lookup.Err)
	}
	// The client's own timeouts must not look like the end of the caller's context.
	if why := context.Cause(ctx); why == errTimedOut || why == errHangs {
		cause = why
	} else if ctx.Err() == nil && errors.Is(cause, context.DeadlineExceeded) {
		cause = errTimedOut
	}
	kind, problem := ErrUnreachable, "cannot reach"
	if connected {
		kind, problem = ErrOutcomeUnknown, "no answer from"
	}
	if ctx.Err() != nil && cause != errTimedOut && cause != errHangs {
		return newError(kind, "%s %s yet", problem, n.base).causedBy(cause)
	}
	check := "FENCEPOST_URL, that the server is running, and any proxy variables"
	if n.loopback {
		check = "FENCEPOST_URL and that the server is running"
	}
	return newError(kind, "%s %s (%v): check %s", problem, n.base, cause, check).causedBy(cause)
}

// isTLSFailure reports a wrong certificate or scheme, which no wait will mend.
func isTLSFailure(err error) bool {
	return is(err, ErrUnreachable) &&
		(errors.As(err, new(*tls.CertificateVerificationError)) || errors.As(err, new(tls.RecordHeaderError)))
}
