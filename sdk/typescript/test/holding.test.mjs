// What is particular to this holder. The shared scenarios cover the rest.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { getEventListeners } from "node:events";
import { readFileSync } from "node:fs";
import process from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { CompletedError, InvalidRequestError, LeaseLostError, UnsupportedError } from "fencepost";

import { client, intercept, neverStarts, newResource, thrown } from "./support.mjs";

test("hold returns the work's value, and the lease is then unsafe", async () => {
  const { signal } = new AbortController();
  const lease = await client.hold(newResource(), { signal }, (lease) => lease);
  assert.deepEqual([lease.state, lease.safe, lease.signal.aborted], ["released", false, true]);
  await thrown(LeaseLostError, lease.waitUntilSafe());
  assert.deepEqual(getEventListeners(signal, "abort"), []);
});

test("a blocked event loop finds the lease lost before any timer has run", async () => {
  let safe;
  const holding = client.hold(newResource(), { ttl_seconds: 4, margin_seconds: 2 }, (lease) => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 2100);
    safe = lease.safe;
  });
  assert.equal((await thrown(LeaseLostError, holding)).reason, "deadline");
  assert.equal(safe, false);
});

test("the signal is aborted as soon as a blocked event loop reads it", async () => {
  const readings = [
    (signal) => assert(signal.aborted),
    (signal) => assert(signal.reason instanceof LeaseLostError),
    (signal) => assert.throws(() => signal.throwIfAborted(), LeaseLostError),
  ];
  for (const read of readings) {
    const holding = client.hold(newResource(), { ttl_seconds: 4, margin_seconds: 2 }, (lease) => {
      const { signal } = lease;
      Atomics.wait(
        new Int32Array(new SharedArrayBuffer(4)),
        0,
        0,
        lease.seconds_left * 1000 - 1900,
      );
      read(signal);
    });
    await thrown(LeaseLostError, holding);
  }
});

test("a generator is not taken for finished work", async () => {
  const resource = newResource();
  function* steps() {
    yield neverStarts();
  }
  async function* asyncSteps() {
    yield neverStarts();
  }
  for (const work of [steps, asyncSteps]) {
    await thrown(UnsupportedError, client.hold(resource, work));
  }
  await thrown(InvalidRequestError, client.hold(resource, Promise.resolve()));
  assert.deepEqual((await client.history(resource)).leases, []);
  await thrown(
    UnsupportedError,
    client.hold(resource, { once: true }, () => asyncSteps()),
  );
  assert.equal((await client.status(resource)).completed_at, null);
});

test("an exit from inside the work is no completion, and says so", async () => {
  for (const [work, warns] of [
    ["process.exit(0)", true],
    ["0", false],
  ]) {
    const resource = crypto.randomUUID();
    const input = `import { Client } from "fencepost";
      await new Client().hold("${resource}", { once: true }, () => ${work});`;
    const { status, stderr } = spawnSync(process.execPath, ["--input-type=module"], { input });
    assert.deepEqual([status, /exit afterwards/.test(stderr)], [0, warns]);
    assert.equal((await client.status(resource)).completed_at === null, warns);
  }
});

test("a value that JSON would silently change is refused", async () => {
  const values = {
    NaN: { loss: NaN },
    Infinity: [-Infinity],
    Map: new Map([[1, 2]]),
    Set: { seen: new Set([1]) },
    Promise: Promise.resolve(1),
    "invalid Date": { at: new Date("never") },
    function: () => 1,
  };
  await client.hold(newResource(), async (lease) => {
    for (const [cause, value] of Object.entries(values)) {
      for (const [field, call] of [
        ["data", () => lease.saveCheckpoint(value)],
        ["data", () => client.checkpoint(lease.lease_id, value)],
        ["result", () => client.release(lease.lease_id, { outcome: "failed", result: value })],
        ["metadata", () => client.acquire("never", { metadata: value })],
      ]) {
        const error = await thrown(InvalidRequestError, call());
        assert.deepEqual([error.field, error.message.includes(cause)], [field, true]);
      }
    }
    await thrown(InvalidRequestError, client.status("\ud800"));
    await lease.saveCheckpoint({ at: new Date(), absent: undefined });
  });
});

test("a Node API that is stopped by the loss ends in LeaseLostError", async () => {
  const holding = client.hold(newResource(), async (lease) => {
    await client.revoke(lease.lease_id);
    await thrown(LeaseLostError, lease.saveCheckpoint(1));
    await sleep(60_000, null, { signal: lease.signal });
  });
  assert.equal((await thrown(LeaseLostError, holding)).reason, "revoked");
});

test("work that returns because it was cancelled is not recorded as done", async () => {
  const [resource, cancel] = [newResource(), new AbortController()];
  const options = { once: true, signal: cancel.signal };
  await thrown(
    DOMException,
    client.hold(resource, options, () => cancel.abort()),
  );
  assert.equal(await client.hold(resource, { once: true }, () => "ran"), "ran");
});

test("a bad result does not make the job run again", async () => {
  for (const [result, kind] of [
    [1n, TypeError],
    [NaN, InvalidRequestError],
    ["x".repeat(40_000), InvalidRequestError],
  ]) {
    const resource = newResource();
    await thrown(
      kind,
      client.hold(resource, { once: true }, (lease) => (lease.result = result)),
    );
    await thrown(CompletedError, client.hold(resource, { once: true }, neverStarts));
  }
});

test("checkpoints saved together land in order, as they were when saved", async () => {
  const resource = newResource();
  await client.hold(resource, async (lease) => {
    await thrown(InvalidRequestError, lease.saveCheckpoint("x".repeat(40_000)));
    const progress = { page: 0 };
    const saves = [];
    for (; progress.page < 10; progress.page++) saves.push(lease.saveCheckpoint(progress));
    await Promise.all(saves);
  });
  assert.deepEqual((await client.acquire(resource)).checkpoint.data, { page: 9 });
});

test("timings that cannot work never start the work", async () => {
  const resource = newResource();
  for (const timing of [{ ttl_seconds: NaN }, { margin_seconds: 0 }, { margin_seconds: 31 }]) {
    const { field } = await thrown(InvalidRequestError, client.hold(resource, timing, neverStarts));
    assert.deepEqual([field], Object.keys(timing));
  }
  await client.setPolicy(resource, { max_hold_seconds: 60 });
  await thrown(LeaseLostError, client.hold(resource, { ttl_seconds: 600 }, neverStarts));
  assert.equal((await client.status(resource)).status, "AVAILABLE");
});

test("the documented programs run", () => {
  for (const page of ["../README.md", "../../../docs/sdks.md"]) {
    const text = readFileSync(new URL(page, import.meta.url), "utf8");
    const programs = [...text.matchAll(/<!-- test: typescript\S* -->\s*```js\n(.*?)```/gs)];
    assert(programs.length > 0);
    for (const [, input] of programs) {
      const output = execFileSync(process.execPath, ["--input-type=module"], { input });
      assert.match(String(output), /with token \d{16}/);
    }
  }
});

test("a slow grant that was revoked on its way frees its slot", async (t) => {
  const resource = newResource();
  intercept(t, async ({ path }, send) => {
    if (!path.endsWith("/leases")) return send();
    const grant = await (await send()).json();
    await client.revoke(grant.lease_id);
    return Response.json({ ...grant, valid_for_ms: 30_000 });
  });
  const loss = await thrown(LeaseLostError, client.hold(resource, neverStarts));
  assert.equal(loss.reason, "revoked");
  assert.equal((await client.status(resource)).status, "AVAILABLE");
});
