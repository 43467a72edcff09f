/** Freezes, cancels, priorities, supersede numbers and minimum holds. */

import assert from "node:assert/strict";
import { test } from "node:test";

import * as fencepost from "fencepost";

import { client, eventually, intercept, neverStarts, newResource, thrown } from "./support.mjs";

test("a frozen name is denied until it is unfrozen", async () => {
  const resource = newResource();
  const { frozen } = await client.freeze(resource, { reason: "incident" });
  assert.deepEqual([frozen.reason, frozen.by.kind], ["incident", "key"]);
  assert.deepEqual((await thrown(fencepost.DeniedError, client.acquire(resource))).frozen, frozen);
  assert.deepEqual((await client.status(resource)).frozen, frozen);
  for (const was of [true, false]) assert.equal((await client.unfreeze(resource)).was_frozen, was);
  assert.equal((await client.acquire(resource)).resource, resource);
});

test("a cancel ends a campaign", async () => {
  const resource = newResource();
  await client.freeze(resource);
  const terms = { priority: -3, supersede: 0, metadata: { build: 0 } };
  const ended = thrown(fencepost.CancelledError, client.campaign(resource, terms).next());
  await eventually(async () => (await client.status(resource)).queued);
  const [{ waiter_id, priority, supersede, metadata }] = (await client.status(resource)).waiters;
  assert.deepEqual({ priority, supersede, metadata }, terms);
  await client.cancel(resource, waiter_id, { reason: "not today" });
  assert.equal((await ended).cancel_reason, "not today");
});

test("an unfreeze or a cancel with an unknown outcome is not retried", async (t) => {
  let sent = 0;
  intercept(t, () => new Response(String(++sent), { status: 503 }));
  await thrown(fencepost.OutcomeUnknownError, client.unfreeze("a"));
  await thrown(fencepost.OutcomeUnknownError, client.cancel("a", crypto.randomUUID()));
  assert.equal(sent, 2);
});

test("zero is a supersede number", async () => {
  const [resource, highest] = [newResource(), Number.MAX_SAFE_INTEGER];
  await client.hold(resource, { supersede: highest }, () => undefined);
  const older = client.hold(resource, { supersede: 0, wait_seconds: Infinity }, neverStarts);
  assert.equal((await thrown(fencepost.SupersededError, older)).superseded_by, highest);
  assert.equal((await client.status(resource)).supersede, highest);
});

test("a release says when its minimum hold ends", async () => {
  const { resource, lease_id } = await client.acquire(newResource());
  const { available_at } = await client.release(lease_id, { min_hold_seconds: 600 });
  assert.equal((await client.status(resource)).blocked[0].available_at, available_at);
});

test("a bad minimum hold acquires nothing", async () => {
  const resource = newResource();
  for (const min_hold_seconds of [-1, 86_401, 1.5, NaN, "5"]) {
    const held = client.hold(resource, { min_hold_seconds }, neverStarts);
    assert.equal((await thrown(fencepost.InvalidRequestError, held)).field, "min_hold_seconds");
  }
  assert.deepEqual((await client.history(resource)).leases, []);
});
