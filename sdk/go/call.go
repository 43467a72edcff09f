package fencepost

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// The timeout of one attempt. The server answers within 5 s, with a 503 if it must.
const attemptTimeout = 6 * time.Second

// A call is one logical request, which is sent until it is answered or its time is up.
type call struct {
	method string
	// route is the path under /v1. In it, {lease_id}, {key_id} or {resource} stands for target.
	route  string
	target string
	fields fields
	// requiredField must be in a successful reply, so that a 200 from some other server is refused.
	requiredField string
	subject       subject
	// wait is how long the server is asked to wait.
	wait time.Duration
	// unrepeatable marks a call with no request id, which could act twice.
	unrepeatable bool
	anonymous    bool
	// timeouts replaces the client's timeouts, unless it is zero.
	timeouts timeouts

	// Set by prepare.
	path  string
	query url.Values
	body  map[string]json.RawMessage
}

// timeouts limit a whole call, and each of its attempts.
type timeouts struct{ total, attempt time.Duration }

// onLease makes a call whose reply must be about that lease.
func onLease(method, leaseID, action, requiredField string, f fields) call {
	route := strings.TrimSuffix("leases/{lease_id}/"+action, "/")
	return call{method: method, route: route, target: leaseID, requiredField: requiredField, fields: f, subject: subject{leaseID: leaseID}}
}

// onResource makes a call whose reply must be about that resource.
func onResource(method, resource, action, requiredField string, f fields) call {
	return call{method: method, route: "resources/{resource}/" + action, target: resource, requiredField: requiredField, fields: f, subject: subject{resource: resource}}
}

var plainName = regexp.MustCompile(`^[\w.~/:@-]+$`)

// survivesInPath reports whether a gateway that tidies or decodes paths leaves the name as it is.
func survivesInPath(name string) bool {
	return plainName.MatchString(name) && path.Clean("/"+name) == "/"+name
}

// prepare checks the caller's values, and puts each in the path, the query or the body.
func (c *call) prepare() (err error) {
	c.path, c.query = c.route, url.Values{}
	if before, rest, found := strings.Cut(c.route, "{"); found {
		field, after, _ := strings.Cut(rest, "}")
		escaped, err := segment(field, c.target)
		if err != nil {
			return err
		}
		if field == "resource" && !survivesInPath(c.target) {
			escaped = "-"
			c.query.Set(field, c.target)
		}
		c.path = before + escaped + after
	}
	if c.body, err = c.fields.encode(); err != nil || c.method != http.MethodGet && c.method != http.MethodDelete {
		return err
	}
	// Some gateways drop the body of a DELETE, so its fields go in the query too.
	for name, value := range c.body {
		text, isText := c.fields[name].(string)
		if !isText {
			text = string(value)
		}
		c.query.Set(name, text)
	}
	c.body = nil
	return nil
}

func (c *call) setSeconds(field string, d time.Duration) {
	c.body[field] = strconv.AppendInt(nil, wholeSeconds(d), 10)
}

// request builds one attempt. The request id is not sent as an Idempotency-Key header, because
// net/http would then resend a POST by itself.
func (c *call) request(ctx context.Context, base string) (*http.Request, error) {
	var body []byte
	if c.body != nil {
		var err error
		if body, err = toJSON("the request", c.body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, c.method, base+"/v1/"+c.path, bytes.NewReader(body))
	if err != nil {
		// The error of net/http is dropped, since it quotes the path, which may have a secret lease id.
		return nil, newError(ErrConfiguration, "no request can be made to %s: check FENCEPOST_URL", base)
	}
	request.URL.RawQuery = c.query.Encode()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "fencepost-go")
	return request, nil
}

// perform makes a call, with retries.
func perform[Reply any](ctx context.Context, client *Client, c call) (*Reply, error) {
	if err := c.prepare(); err != nil {
		return nil, err
	}
	if c.timeouts == (timeouts{}) {
		c.timeouts = timeouts{client.timeout, attemptTimeout}
	}
	waitEnds := now().add(c.wait)
	giveUpAt := waitEnds.add(c.timeouts.total)
	var tries retries
	for {
		var wait time.Duration
		if c.wait > 0 {
			// A retry asks only for the rest of the wait. Otherwise the call would time out while the node
			// still waits, and the node would be blamed.
			wait = max(waitEnds.left(), time.Second)
			c.setSeconds("timeout_seconds", wait)
		}
		reply := new(Reply)
		answerBy := min(now().add(wait).add(c.timeouts.attempt), giveUpAt)
		err := client.transport.attempt(ctx, &c, &tries, answerBy.left(), reply)
		if err == nil {
			return reply, nil
		}
		mayHaveActed := is(err, ErrOutcomeUnknown) || is(err, ErrUnexpectedReply)
		if !isTransient(err) || c.unrepeatable && mayHaveActed && ctx.Err() == nil {
			return nil, err
		}
		if err := tries.pause(ctx, err, giveUpAt); err != nil {
			return nil, err
		}
	}
}
