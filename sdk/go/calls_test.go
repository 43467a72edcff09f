package fencepost

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"
)

func TestALeaseFromGrantToCompletion(t *testing.T) {
	ctx, c, name := start(t)
	options := &AcquireOptions{
		TTL: 599500 * time.Millisecond, AgentID: name, RunID: "a run", UnlessCompleted: true,
		Metadata: map[string]int{"a": 1}, ProcessSessionID: requestID(""), RequestID: requestID(""),
	}
	grant := try(c.Acquire(ctx, name, options)).ok(t)
	check(t, grant.TimeLeft() > 5*time.Minute && time.Until(grant.Deadline()) < 10*time.Minute, grant)
	check(t, try(c.Acquire(ctx, name, options)).ok(t).Replayed, "new grant")
	try(c.Acquire(ctx, name+"/other", options)).fails(t, ErrRequestIDConflict)
	denial := try(c.Acquire(ctx, name, nil)).fails(t, ErrDenied)
	check(t, denial.RetryAfter > time.Minute && denial.Holders[0].AgentID == name, denial)
	equal(t, try(c.Acquire(ctx, name, &AcquireOptions{Capacity: 2})).fails(t, ErrCapacityConflict).Capacity, 1)

	renewal := try(c.Renew(ctx, strings.ToUpper(grant.LeaseID), &RenewOptions{TTL: time.Hour, Metadata: map[string]int{"a": 2}})).ok(t)
	check(t, renewal.TimeLeft() > 50*time.Minute && renewal.FencingToken == grant.FencingToken, renewal)
	check(t, try(c.Verify(ctx, name, grant.FencingToken, nil)).ok(t).TimeLeft() > 50*time.Minute, "time left")
	check(t, !try(c.Status(ctx, name, nil)).ok(t).Holders[0].LastRenewedAt.IsZero(), "no time of renewal")
	record := try(c.ListLeases(ctx, &ListLeasesOptions{Prefix: name, AgentID: name})).ok(t).Leases[0]
	check(t, record.TTLSeconds == 600 && string(record.Metadata) == `{"a":2}` && record.ProcessSessionID == options.ProcessSessionID, record)

	run := &RunOptions{RunID: "a run"}
	try(c.Checkpoint(ctx, grant.LeaseID, nil, &CheckpointOptions{Sequence: 2})).ok(t)
	try(c.Checkpoint(ctx, grant.LeaseID, 1, &CheckpointOptions{Sequence: 1})).fails(t, ErrStale)
	equal(t, try(c.Status(ctx, name, run)).ok(t).Checkpoint.FencingToken, grant.FencingToken)
	try(c.DropCheckpoint(ctx, grant.LeaseID, &CheckpointOptions{Sequence: 3})).ok(t)
	equal(t, try(c.Status(ctx, name, run)).ok(t).Checkpoint, nil)
	check(t, try(c.Wait(ctx, name, &WaitOptions{Timeout: time.Second})).ok(t).TimedOut, "availability")

	equal(t, try(c.Release(ctx, grant.LeaseID, &ReleaseOptions{Outcome: Completed, Result: 0})).ok(t).Outcome, Completed)
	equal(t, try(c.Release(ctx, grant.LeaseID, nil)).ok(t).Status, "NOT_ACTIVE")
	equal(t, try(c.Renew(ctx, grant.LeaseID, nil)).fails(t, ErrLeaseLost).Reason, ReasonReleased)
	try(c.Verify(ctx, name, grant.FencingToken, &VerifyOptions{Operation: "write"})).fails(t, ErrStale)
	equal(t, try(c.History(ctx, name, &PageOptions{Limit: 1})).ok(t).Leases[0].Outcome, Completed)
	options.RequestID = ""
	equal(t, string(try(c.Acquire(ctx, name, options)).fails(t, ErrCompleted).Receipt.Result), "0")

	noError(t, c.ClearCheckpoint(ctx, name, run))
	next := try(c.Acquire(ctx, name, options)).ok(t)
	equal(t, next.Previous.FencingToken, grant.FencingToken)
	equal(t, try(c.Revoke(ctx, next.LeaseID, &RevokeOptions{Reason: "why", Immediate: true})).ok(t).Status, "REVOKED")
	equal(t, try(c.GetLease(ctx, next.LeaseID)).ok(t).RevokeReason, "why")
	equal(t, try(c.Wait(ctx, name, nil)).ok(t).Status, "AVAILABLE")
}

func TestManyLeases(t *testing.T) {
	ctx, c, name := start(t)
	names := []string{name + "/b", name + "/a"}
	leases := try(c.AcquireBatch(ctx, names, &BatchOptions{TTL: time.Hour})).ok(t).Leases
	check(t, leases[1].Resource == names[1] && leases[1].TimeLeft() > 0, leases)
	equal(t, try(c.AcquireBatch(ctx, names[:1], nil)).fails(t, ErrDenied).Busy, names[:1])
	page := try(c.ListResources(ctx, &ListResourcesOptions{Prefix: name, Limit: 1})).ok(t)
	page = try(c.ListResources(ctx, &ListResourcesOptions{Prefix: name, Cursor: page.NextCursor})).ok(t)
	check(t, len(page.Resources) == 1 && page.Resources[0].Resource == names[0], page)
	try(c.Release(ctx, leases[1].LeaseID, nil)).ok(t)

	ids := []string{leases[0].LeaseID, leases[1].LeaseID, requestID("")}
	try(c.ReleaseMany(ctx, []string{ids[0], strings.ToUpper(ids[0])})).fails(t, ErrInvalidRequest)
	renewed := try(c.RenewMany(ctx, ids, &RenewManyOptions{TTL: 2 * time.Hour})).ok(t)
	equal(t, []string{renewed[0].Status, renewed[1].Status, renewed[2].Status}, []string{"RENEWED", "EXPIRED", "NOT_FOUND"})
	check(t, renewed[0].TimeLeft() > time.Hour && renewed[1].TimeLeft() == 0 && renewed[1].Reason == ReasonReleased, renewed)
	released := try(c.ReleaseMany(ctx, ids)).ok(t)
	equal(t, []string{released[0].Status, released[1].Status, released[2].Status}, []string{"RELEASED", "NOT_ACTIVE", "NOT_FOUND"})
}

func TestPagesThatTheServerEndsEarlyAreFollowed(t *testing.T) {
	ctx, c, name := start(t)
	// Each quote takes two bytes, so these are more than one reply can hold.
	for folder := range 36 {
		var paths []string
		for file := range 100 {
			paths = append(paths, fmt.Sprintf("%d/%d%s", folder, file, strings.Repeat(`"`, 150)))
		}
		try(c.Acquire(ctx, name, &AcquireOptions{Paths: paths})).ok(t)
	}
	page := try(c.History(ctx, name, &PageOptions{Limit: 35})).ok(t)
	rest := try(c.History(ctx, name, &PageOptions{Cursor: page.NextCursor})).ok(t)
	equal(t, []int{len(page.Leases), len(rest.Leases), len(rest.NextCursor)}, []int{35, 1, 0})
	check(t, page.Leases[34].FencingToken > rest.Leases[0].FencingToken, rest.Leases[0].FencingToken)
	equal(t, len(try(c.ListLeases(ctx, &ListLeasesOptions{Prefix: name})).ok(t).Leases), 36)
	equal(t, len(try(c.Conflicts(ctx, name, nil)).ok(t).Holders), 36)
	equal(t, try(c.Acquire(ctx, name, nil)).fails(t, ErrDenied).LeftOut, []string{"holders"})
}

func TestPaths(t *testing.T) {
	ctx, c, name := start(t)
	grant := try(c.Acquire(ctx, name, &AcquireOptions{TTL: time.Hour, AgentID: "me", Paths: []string{`.\src\`}})).ok(t)
	equal(t, try(c.Conflicts(ctx, name, &ConflictsOptions{Paths: []string{"src/a"}, Mode: Shared})).ok(t).Holders[0].Paths, []string{"src"})
	equal(t, len(try(c.Conflicts(ctx, name, &ConflictsOptions{ExceptAgentID: "me"})).ok(t).Holders), 0)
	try(c.Verify(ctx, name, grant.FencingToken, &VerifyOptions{Paths: []string{"docs"}})).fails(t, ErrStale)
}

func TestAPolicyOnAnAwkwardNameBehindAGateway(t *testing.T) {
	ctx, _, name := start(t)
	s := server(t)
	c, name := connect(t, Config{URL: s.Gateway, APIKey: s.APIKey}), "/"+name+"//../é +%2F?#&"
	try(c.SetPolicy(ctx, name, Policy{Capacity: 2, MaxHoldSeconds: 60, ExpectEverySeconds: 1})).ok(t)
	five := 5
	try(c.UpdatePolicy(ctx, name, PolicyUpdate{MaxHoldSeconds: new(int), LockDelaySeconds: &five})).ok(t)
	equal(t, *try(c.GetPolicy(ctx, name)).ok(t), Policy{Resource: name, Capacity: 2, LockDelaySeconds: 5, ExpectEverySeconds: 1})
	eventually(t, func() bool {
		return len(try(c.ListResources(ctx, &ListResourcesOptions{Prefix: name, Overdue: true})).ok(t).Resources) == 1
	})
	noError(t, c.DeletePolicy(ctx, name))
	equal(t, *try(c.GetPolicy(ctx, name)).ok(t), Policy{Resource: name})
}

func TestKeysUsageAndAudit(t *testing.T) {
	ctx, c, name := start(t)
	expiry := time.Now().Add(time.Hour).Truncate(time.Second)
	old := try(c.CreateKey(ctx, &KeyOptions{Name: name, Role: RoleReader, Prefix: name, ExpiresAt: expiry})).ok(t)
	key := try(c.RotateKey(ctx, old.KeyID, &RotateKeyOptions{Overlap: time.Hour})).ok(t)
	check(t, key.ExpiresAt.Equal(expiry) && key.Prefix == name && key.KeyID != old.KeyID, key.Key)
	reader := connect(t, Config{URL: server(t).URL, APIKey: old.APIKey + "\r\n"})
	try(reader.Status(ctx, name, nil)).ok(t)
	try(reader.Acquire(ctx, name, nil)).fails(t, ErrForbidden)
	equal(t, try(c.RevokeKey(ctx, old.KeyID)).ok(t).Status, "REVOKED")
	try(reader.Status(ctx, name, nil)).fails(t, ErrUnauthorized)

	keys := try(c.ListKeys(ctx, &PageOptions{Limit: 2})).ok(t)
	check(t, len(keys.Keys) == 2 && keys.NextCursor != "", keys)
	usage := try(c.Usage(ctx)).ok(t)
	check(t, usage.UnitsUsed > 0 && usage.UnitsLimit == nil, usage)
	entries := try(c.Audit(ctx, &PageOptions{Limit: 3})).ok(t).Entries
	check(t, len(entries) == 3 && entries[0].Actor.Kind == "key", entries)
}

func TestAKeyIsRevokedAloneOrWithItsKeysAndLeases(t *testing.T) {
	ctx, c, name := start(t)
	key := try(c.CreateKey(ctx, &KeyOptions{Role: RoleAdmin})).ok(t)
	leaked := connect(t, Config{URL: server(t).URL, APIKey: key.APIKey})
	made := try(leaked.CreateKey(ctx, nil)).ok(t)
	try(leaked.Acquire(ctx, name, nil)).ok(t)

	alone := try(c.RevokeKeyWith(ctx, key.KeyID, nil)).ok(t)
	check(t, alone.Status == "REVOKED" && alone.RevokedKeys == 0 && alone.RevokedLeases == 0, alone)
	equal(t, []string{alone.LiveLeases[0].KeyID, alone.MadeKeys[0].KeyID}, []string{key.KeyID, made.KeyID})

	rest := try(c.RevokeKeyWith(ctx, key.KeyID, &RevokeKeyOptions{RevokeMadeKeys: true, RevokeLeases: true, Immediate: true})).ok(t)
	equal(t, []int{rest.RevokedKeys, rest.RevokedLeases, len(rest.LiveLeases), len(rest.MadeKeys)}, []int{1, 1, 0, 0})
	equal(t, try(c.Status(ctx, name, nil)).ok(t).Status, "AVAILABLE")
}

func TestUsageByMonthAndByKey(t *testing.T) {
	ctx, c, name := start(t)
	try(c.Status(ctx, name, nil)).ok(t)
	usage := try(c.Usage(ctx)).ok(t)
	var units int64
	for _, row := range try(c.UsageBreakdown(ctx, &UsageBreakdownOptions{Limit: 1000})).ok(t).Rows {
		units += row.Units
	}
	check(t, units >= usage.UnitsUsed && units > 0, units)
	equal(t, len(try(c.UsageBreakdown(ctx, &UsageBreakdownOptions{Month: usage.Period, Limit: 1})).ok(t).Rows), 1)

	month := try(time.Parse("2006-01", usage.Period)).ok(t).AddDate(0, -1, 0).Format("2006-01")
	earlier := try(c.UsageIn(ctx, month)).ok(t)
	check(t, earlier.Period == month && earlier.UnitsUsed == 0, earlier)
	equal(t, len(try(c.UsageBreakdown(ctx, &UsageBreakdownOptions{Month: month})).ok(t).Rows), 0)
}

func TestABadValueIsNamed(t *testing.T) {
	ctx, c, name := start(t)
	for _, test := range []struct {
		field string
		err   error
	}{
		{"resource", try(c.Acquire(ctx, "a\xff", nil)).err},
		{"resource", try(c.Acquire(ctx, "", nil)).err},
		{"resource", try(c.Status(ctx, "..", nil)).err},
		{"lease_ids", try(c.RenewMany(ctx, nil, nil)).err},
		{"lease_ids", try(c.ReleaseMany(ctx, []string{"a"})).err},
		{"lease_id", try(c.Renew(ctx, "", nil)).err},
		{"data", try(c.Checkpoint(ctx, requestID(""), math.NaN(), nil)).err},
		{"metadata", try(c.Acquire(ctx, name, &AcquireOptions{Metadata: make(chan int)})).err},
		{"timeout_seconds", try(c.Wait(ctx, name, &WaitOptions{Timeout: Forever})).err},
		// A bare number is in nanoseconds.
		{"ttl_seconds", try(c.Acquire(ctx, name, &AcquireOptions{TTL: 30})).err},
		{"ttl_seconds", c.Hold(ctx, name, &HoldOptions{TTL: 30}, idle)},
		{"margin_seconds", c.Hold(ctx, name, &HoldOptions{Margin: 5}, idle)},
		{"wait_seconds", c.Hold(ctx, name, &HoldOptions{Wait: 3600}, idle)},
		{"wait_seconds", c.Hold(ctx, name, &HoldOptions{Wait: -1}, idle)},
		{"once_per", c.Hold(ctx, name, &HoldOptions{OncePer: "day", RunID: "a"}, idle)},
		{"max_attempts", c.Hold(ctx, name, &HoldOptions{MaxAttempts: 1}, idle)},
		{"max_attempts", try(c.Acquire(ctx, name, &AcquireOptions{MaxAttempts: 1})).err},
	} {
		equal(t, errorIs(t, test.err, ErrInvalidRequest).Field, test.field)
	}
}
