// Runs of a recurring job: their ids, their progress and how they ended.

import assert from "node:assert/strict";
import { copyFileSync, mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import process from "node:process";
import { test } from "node:test";

import {
  Client,
  CompletedError,
  ConfigurationError,
  ExhaustedError,
  InvalidRequestError,
  runIdFor,
} from "fencepost";

import { client, deployment, eventually, neverStarts, newResource, thrown } from "./support.mjs";

const HOUR_MS = 3_600_000;

test("the ids are those of every other client", () => {
  const table = readFileSync(new URL("../../scenarios/periods.txt", import.meta.url), "utf8");
  for (const line of table.match(/^[^#\n].*/gm)) {
    const [zone, period, time, id] = line.split(" ");
    process.env.TZ = zone;
    const named = () => runIdFor(period, new Date(time));
    if (id === "error") assert.throws(named, ConfigurationError, line);
    else assert.equal(named(), id, line);
  }
});

test("a zone file that is mounted over one of another name is not taken for that", (t) => {
  const folder = mkdtempSync(`${tmpdir()}/zones-`);
  t.after(() => rmSync(folder, { recursive: true }));
  mkdirSync(`${folder}/zoneinfo`);
  process.env.TZ = `${folder}/zoneinfo/UTC`;
  copyFileSync("/usr/share/zoneinfo/Asia/Tokyo", process.env.TZ);
  assert.throws(() => runIdFor("day"), ConfigurationError);
});

test("a switch from a setting is not true for being text", async () => {
  const resource = newResource();
  await client.hold(resource, { once: "false" }, () => undefined);
  assert.equal((await client.status(resource)).completed_at, null);
  const error = await thrown(InvalidRequestError, client.hold("a", { once: "nope" }, neverStarts));
  assert.equal(error.field, "once");
});

test("each period has one id however it is spelt", () => {
  process.env.TZ = "Asia/Tokyo";
  const ids = {
    minute: "2026-12-25T16:20Z",
    "1m": "2026-12-25T16:20Z",
    "15m": "2026-12-25T16:15Z/15m",
    "90m": "2026-12-25T15:00Z/90m",
    " Hourly\n": "2026-12-25T16Z",
    "60m": "2026-12-25T16Z",
    "120m": "2026-12-25T15Z/2h",
    "6h": "2026-12-25T15Z/6h",
    "6H": "2026-12-25T15Z/6h",
    day: "2026-12-26",
    daily: "2026-12-26",
    weekly: "2026-W52",
    MONTH: "2026-12",
  };
  for (const [period, id] of Object.entries(ids)) {
    assert.equal(runIdFor(period, new Date("2026-12-25T16:20:59Z")), id);
  }
});

test("a week starts on Monday, and belongs to the year of its Thursday", () => {
  process.env.TZ = "America/Los_Angeles";
  const weeks = {
    "2024-12-29T23:59": "2024-W52",
    "2024-12-30T00:00": "2025-W01",
    "2026-01-01T00:00": "2026-W01",
    "2027-01-03T23:59": "2026-W53",
    "2027-01-04T00:00": "2027-W01",
  };
  for (const [local, id] of Object.entries(weeks)) {
    assert.equal(runIdFor("week", new Date(local)), id);
  }
});

test("neither change of daylight saving time skips or repeats a run", () => {
  // Santiago changes at midnight, so one of its days has no 00:00.
  for (const [zone, before, day, after, hours] of [
    ["Europe/London", "2026-03-28", "2026-03-29", "2026-03-30", 23],
    ["Europe/London", "2026-10-24", "2026-10-25", "2026-10-26", 25],
    ["America/Santiago", "2024-09-07", "2024-09-08", "2024-09-09", 23],
    ["America/Santiago", "2024-04-05", "2024-04-06", "2024-04-07", 25],
  ]) {
    process.env.TZ = zone;
    const start = new Date(`${before}T00:00`).getTime();
    const times = Array.from({ length: 48 + hours }, (_, hour) => new Date(start + hour * HOUR_MS));
    assert.deepEqual(
      times.map((time) => runIdFor("day", time)),
      [...Array(24).fill(before), ...Array(hours).fill(day), ...Array(24).fill(after)],
    );
    assert.equal(new Set(times.map((time) => runIdFor("hour", time))).size, times.length);
  }
});

test("a bad period is refused with its cause", async () => {
  for (const [once_per, cause] of [
    ["24h", /say day/],
    ["1d", /say day/],
    ["7m", /divide a day/],
    ["1M", /^"1M" is not a period: M could mean minutes or months; write 1m for minutes, or month/],
    ["15M", /write 15m for minutes, or month/],
    [" 3 M\n", /^"3 M" .* write 3m for minutes, or month/],
    ["0m", /such as 15m/],
    ["", /such as 15m/],
    [15, /such as 15m/],
  ]) {
    const error = await thrown(InvalidRequestError, client.hold("a", { once_per }, neverStarts));
    assert.equal(error.field, "once_per");
    assert.match(error.message, cause);
  }
  const both = client.hold("a", { once_per: "day", run_id: "b" }, neverStarts);
  assert.match((await thrown(InvalidRequestError, both)).message, /only one/);
});

test("a run is named before it queues, and is done once", async (t) => {
  process.env.TZ = "UTC";
  const resource = newResource();
  const nightly = (time, work) => {
    t.mock.timers.enable({ apis: ["Date"], now: new Date(time) });
    const holding = client.hold(resource, { once_per: "day", wait_seconds: 600 }, work);
    t.mock.timers.reset();
    return holding;
  };
  const overstaying = await client.acquire(resource, { run_id: "2030-01-01", ttl_seconds: 600 });
  await client.checkpoint(overstaying.lease_id, "another run's");
  const queued = nightly("2030-01-02T23:59:59Z", (lease) => [lease.run_id, lease.checkpoint]);
  await eventually(async () => (await client.status(resource)).queued === 1);
  await client.release(overstaying.lease_id);
  assert.deepEqual(await queued, ["2030-01-02", undefined]);

  assert.equal(await nightly("2030-01-03T00:00:00Z", () => "ran"), "ran");
  const late = await thrown(CompletedError, nightly("2030-01-02T12:00:00Z", neverStarts));
  assert.equal(late.receipt.run_id, "2030-01-02");
});

test("status and clearing are of one run, also behind nginx", async () => {
  const [behind, resource] = [new Client({ url: deployment.gateway }), newResource()];
  const runs = [undefined, "a/b &c", "other"];
  for (const run_id of runs) await behind.hold(resource, { run_id, once: true }, () => undefined);
  await behind.clearCheckpoint(resource, { run_id: runs[1] });
  const statuses = await Promise.all(runs.map((run_id) => behind.status(resource, { run_id })));
  assert.deepEqual(
    statuses.map((status) => status.completed_at !== null),
    [true, false, true],
  );
  assert.deepEqual([statuses[0].last.run_id, statuses[0].last.outcome], ["other", "completed"]);
});

test("a failure records the error's type, and never its text", async () => {
  class ExportError extends Error {}
  const resource = newResource();
  for (const [failure, error] of [
    [new ExportError("secret"), "ExportError"],
    [new RangeError("secret"), "RangeError"],
    [new DOMException("secret", "TimeoutError"), "TimeoutError"],
    ["secret", "string"],
    [{ name: "secret" }, "object"],
  ]) {
    await assert.rejects(client.hold(resource, { once: true }, () => Promise.reject(failure)));
    const [lease] = (await client.history(resource)).leases;
    assert.deepEqual(lease.failure, { error });
    assert.deepEqual((await client.getLease(lease.lease_id)).result, { error });
  }
});

test("a policy changes rule by rule, and its job becomes overdue", async () => {
  const resource = newResource();
  const overdue = () => client.listResources({ prefix: resource, overdue: true });
  await client.setPolicy(resource, { max_hold_seconds: 600, lock_delay_seconds: 5 });
  assert.deepEqual((await overdue()).resources, []);
  const changes = {
    expect_every_seconds: 1,
    lock_delay_seconds: null,
    max_hold_seconds: undefined,
  };
  assert.deepEqual(await client.updatePolicy(resource, changes), {
    ...changes,
    resource,
    capacity: null,
    max_hold_seconds: 600,
  });
  await eventually(async () => (await overdue()).resources[0]?.overdue);
});

test("a job runs at most max_attempts times, even if it waits without limit", async () => {
  const resource = newResource();
  const options = { once: true, max_attempts: 2, wait_seconds: Infinity };
  const fail = (lease) => Promise.reject(new RangeError(`attempt ${lease.attempt}`));
  await assert.rejects(client.hold(resource, options, fail), /attempt 1/);
  await assert.rejects(client.hold(resource, options, fail), /attempt 2/);
  const exhausted = await thrown(ExhaustedError, client.hold(resource, options, neverStarts));
  assert.equal(exhausted.attempts, 2);
});

test("max_attempts needs once or once_per", async () => {
  const hold = (options) =>
    client.hold(newResource(), { max_attempts: 1, ...options }, (lease) => lease.attempt);
  assert.equal((await thrown(InvalidRequestError, hold({}))).field, "max_attempts");
  assert.equal(await hold({ once_per: "month" }), 1);
});
