package fencepost

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"reflect"
	"testing"
	"time"
)

// patientWait bounds every wait. It is long because the machine may be busy.
const patientWait = 90 * time.Second

var quiet = slog.New(slog.NewTextHandler(io.Discard, nil))

type testServer struct {
	URL         string `json:"url"`
	Gateway     string `json:"gateway"`
	APIKey      string `json:"api_key"`
	Binary      string `json:"binary"`
	DatabaseURL string `json:"database_url"`
}

// server gives the one that was started for the tests. They never use any other.
func server(t *testing.T) testServer {
	t.Helper()
	var s testServer
	if json.Unmarshal([]byte(os.Getenv("FENCEPOST_TEST_DEPLOYMENT")), &s) != nil {
		t.Fatal("this test needs its server: run scripts/checks/sdks go")
	}
	return s
}

// start gives a parallel test a client of a real server, and a resource of its own.
func start(t *testing.T) (context.Context, *Client, string) {
	t.Parallel()
	s := server(t)
	return testContext(t), connect(t, Config{URL: s.URL, APIKey: s.APIKey}), "go/" + requestID("")
}

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), patientWait)
	t.Cleanup(cancel)
	return ctx
}

func connect(t *testing.T, config Config) *Client {
	t.Helper()
	config.Logger = quiet
	client := try(New(config)).ok(t)
	t.Cleanup(client.CloseIdleConnections)
	return client
}

// front starts a node that passes calls on to the server, through intercept.
func front(t *testing.T, intercept func(http.ResponseWriter, *http.Request, http.Handler)) *httptest.Server {
	upstream := httputil.NewSingleHostReverseProxy(try(url.Parse(server(t).URL)).ok(t))
	upstream.Transport = &http.Transport{DisableKeepAlives: true}
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { intercept(w, r, upstream) }))
	t.Cleanup(node.Close)
	return node
}

// silence returns when the caller hangs up.
func silence(r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func hangUp() { panic(http.ErrAbortHandler) }

type result[T any] struct {
	value T
	err   error
}

func try[T any](value T, err error) result[T] { return result[T]{value, err} }

func (r result[T]) ok(t *testing.T) T {
	t.Helper()
	noError(t, r.err)
	return r.value
}

func (r result[T]) fails(t *testing.T, kind error) *Error {
	t.Helper()
	if !reflect.ValueOf(r.value).IsZero() {
		t.Fatalf("got %+v, want %v", r.value, kind)
	}
	return errorIs(t, r.err, kind)
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func errorIs(t *testing.T, err, kind error) *Error {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	var found *Error
	errors.As(err, &found)
	return found
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func check(t *testing.T, holds bool, subject any) {
	t.Helper()
	if !holds {
		t.Fatalf("unexpected %+v", subject)
	}
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(patientWait); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatal("it never happened")
		}
	}
}

func idle(context.Context, *Lease) error { return nil }
