package fencepost

import (
	"cmp"
	"crypto/tls"
	"log/slog"
	"os"
	"strings"
	"time"
)

// Config says where the server is and how to talk to it. The zero value reads the environment.
type Config struct {
	// URL is the server's address, or those of up to 16 nodes of one service, separated by commas.
	// The default is FENCEPOST_URL, and then http://127.0.0.1:8080.
	URL string
	// APIKey defaults to FENCEPOST_API_KEY.
	APIKey string
	// Timeout is how long a call is retried, beyond any wait that it asks for. The default is 15 s.
	Timeout time.Duration
	// TLSConfig is for a private certificate authority or a client certificate.
	TLSConfig *tls.Config
	// Logger gets warnings about errors that the client handles and does not return, such as an outage
	// during a wait. The default is [slog.Default].
	Logger *slog.Logger
}

// A Client talks to one project. It is safe for concurrent use, and should be shared: it renews
// all its holds together. It needs no closing.
type Client struct {
	transport *transport
	scheduler *scheduler
	timeout   time.Duration
	logger    *slog.Logger
}

// New checks the configuration and makes a client. It does not connect.
func New(config Config) (*Client, error) {
	apiKey := strings.TrimSpace(cmp.Or(config.APIKey, os.Getenv("FENCEPOST_API_KEY")))
	if strings.ContainsFunc(apiKey, func(r rune) bool { return r < '!' || r > '~' }) {
		return nil, newError(ErrConfiguration, "the API key has characters that no key has: check FENCEPOST_API_KEY or Config.APIKey")
	}
	timeout := cmp.Or(config.Timeout, 15*time.Second)
	if timeout < time.Millisecond {
		return nil, newError(ErrConfiguration, "Config.Timeout is %v: give a duration such as 15*time.Second", timeout)
	}
	addresses, err := parseAddresses(cmp.Or(config.URL, os.Getenv("FENCEPOST_URL"), "http://127.0.0.1:8080"))
	if err != nil {
		return nil, err
	}
	transport := newTransport(addresses, apiKey, config.TLSConfig)
	return &Client{transport, newScheduler(transport), timeout, config.Logger}, nil
}

// CloseIdleConnections closes the connections that no call is using, which would otherwise close
// after a few seconds. The client stays usable.
func (c *Client) CloseIdleConnections() {
	for _, node := range c.transport.nodes {
		node.pooled.CloseIdleConnections()
	}
}

func (c *Client) warn(message, resource string, err error) {
	cmp.Or(c.logger, slog.Default()).Warn("fencepost: "+message, "resource", resource, "error", err)
}

func orDefaults[Options any](options *Options) Options {
	return *cmp.Or(options, new(Options))
}
