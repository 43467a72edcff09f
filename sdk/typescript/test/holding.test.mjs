// What is particular to this holder. The shared scenarios cover the rest.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { getEventListeners } from "node:events";
import { readFileSync } from "node:fs";
import process from "node:process";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { CompletedError, InvalidRequestError, LeaseLostError } from "fencepost";

import { client, neverStarts, newResource, thrown } from "./support.mjs";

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
    const [, input] = /<!-- test: typescript\S* -->\s*```js\n(.*?)```/s.exec(text);
    const output = execFileSync(process.execPath, ["--input-type=module"], { input });
    assert.match(String(output), /with token \d{16}/);
  }
});
