package fencepost

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestAJobRunsAtMostMaxAttemptsTimes(t *testing.T) {
	ctx, c, name := start(t)
	options := &HoldOptions{Once: true, RunID: "monday", MaxAttempts: 2, Wait: Forever}
	failure := errors.New("failed")
	for attempt := 1; attempt <= 2; attempt++ {
		errorIs(t, c.Hold(ctx, name, options, func(ctx context.Context, lease *Lease) error {
			equal(t, []int{lease.Attempt, try(c.GetLease(ctx, lease.LeaseID)).ok(t).Attempt}, []int{attempt, attempt})
			noError(t, lease.SaveCheckpoint(ctx, attempt))
			return failure
		}), failure)
	}
	equal(t, errorIs(t, c.Hold(ctx, name, options, idle), ErrExhausted).Attempts, 2)

	run := &RunOptions{RunID: "monday"}
	status, progress := try(c.Status(ctx, name, run)).ok(t), try(c.Progress(ctx, name, run)).ok(t)
	check(t, status.Attempts == 2 && status.Exhausted, status)
	check(t, progress.Attempts == 2 && progress.Exhausted && string(progress.Checkpoint.Data) == "2", progress)
	equal(t, *try(c.Progress(ctx, name, nil)).ok(t), Progress{Resource: name})

	options.MaxAttempts = 3
	noError(t, c.Hold(ctx, name, options, idle))
	equal(t, try(c.Progress(ctx, name, run)).ok(t).Completion.Outcome, Completed)
}

func TestIncidentsComeNewestFirst(t *testing.T) {
	ctx, c, name := start(t)
	leases := try(c.AcquireBatch(ctx, []string{name + "/a", name + "/b", name + "/c"}, nil)).ok(t).Leases
	try(c.Release(ctx, leases[0].LeaseID, &ReleaseOptions{Outcome: Failed})).ok(t)
	try(c.Release(ctx, leases[1].LeaseID, nil)).ok(t)
	try(c.Revoke(ctx, leases[2].LeaseID, &RevokeOptions{Immediate: true})).ok(t)
	first := try(c.Incidents(ctx, &IncidentsOptions{Prefix: name, Limit: 1})).ok(t)
	rest := try(c.Incidents(ctx, &IncidentsOptions{Prefix: name, Cursor: first.NextCursor})).ok(t)
	check(t, len(first.Leases) == 1 && first.Leases[0].Resource == name+"/c", first)
	check(t, len(rest.Leases) == 1 && rest.Leases[0].Resource == name+"/a", rest)
}

func TestAListWithARowOutsideItsPrefixIsRefused(t *testing.T) {
	t.Parallel()
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		list := "leases"
		if strings.HasSuffix(r.URL.Path, "/resources") {
			list = "resources"
		}
		_, _ = io.WriteString(w, `{"`+list+`": [{"resource": "ours/a"}, {"resource": "theirs/a"}]}`)
	}))
	defer node.Close()
	ctx, c := testContext(t), connect(t, Config{URL: node.URL, APIKey: "key", Timeout: time.Second})
	for _, err := range []error{
		try(c.Incidents(ctx, &IncidentsOptions{Prefix: "ours/"})).err,
		try(c.ListLeases(ctx, &ListLeasesOptions{Prefix: "ours/"})).err,
		try(c.ListResources(ctx, &ListResourcesOptions{Prefix: "ours/"})).err,
	} {
		message := errorIs(t, err, ErrUnexpectedReply).Message
		check(t, strings.Contains(message, `"theirs/a", which is not under "ours/"`), message)
	}
}
