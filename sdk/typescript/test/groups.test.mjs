/** Batches with a count, holdAny and holdAll. */

import assert from "node:assert/strict";
import process from "node:process";
import { test } from "node:test";

import * as fencepost from "fencepost";

import { client, eventually, intercept, neverStarts, newResource, thrown } from "./support.mjs";

function newNames(count, resource = newResource()) {
  return Array.from({ length: count }, (_, index) => `${resource}/${index}`);
}

const heldNames = ({ leases }) => leases.map((lease) => lease.resource);

/** How each name's last lease ended, such as "released failed". */
async function endings(names) {
  const statuses = await Promise.all(names.map((name) => client.status(name)));
  return statuses.map(({ last }) => [last?.reason, last?.outcome].join(" ").trim());
}

test("each task is completed or exhausted", async () => {
  const [names, terms] = [newNames(3), { once: true, run_id: "monday", max_attempts: 1 }];
  await thrown(
    RangeError,
    client.holdAny(names, terms, () => Promise.reject(new RangeError())),
  );
  await client.holdAny(names, { ...terms, count: 3 }, async (group) => {
    await group.waitUntilSafe();
    assert.deepEqual(heldNames(group), names.slice(1));
    group.leases[1].result = 7;
  });
  assert.equal((await client.progress(names[2], { run_id: "monday" })).completion.result, 7);
  const done = await thrown(fencepost.CompletedError, client.holdAny(names, terms, neverStarts));
  assert.deepEqual([done.exhausted, done.receipt], [[names[0]], undefined]);
});

test("a reply about other names is refused", async (t) => {
  const hasty = new fencepost.Client({ timeout_seconds: 0.05 });
  let answered;
  intercept(t, () => Response.json({ leases: [...answered].map((resource) => ({ resource })) }));
  const ask = () => hasty.acquireBatch(["a", "b", "c"], { count: 2 });
  for (answered of ["", "abc", "ba", "aa", "d"])
    await thrown(fencepost.UnexpectedReplyError, ask());
  for (answered of ["b", "ac"]) assert.equal(heldNames(await ask()).join(""), answered);
});

test("checkpoints that were left out are read first", async (t) => {
  const [names, data, terms] = [newNames(9), "x".repeat(32_000), { count: 9, run_id: "monday" }];
  await client.holdAny(names, terms, ({ leases }) =>
    Promise.all(leases.map((lease) => lease.saveCheckpoint(data))),
  );
  assert(
    await client.holdAny(names, terms, ({ leases }) =>
      leases.every((lease) => lease.checkpoint.data === data),
    ),
  );

  const refusal = () => Response.json({ status: "FORBIDDEN", message: "no" }, { status: 403 });
  intercept(t, ({ path }, send) => (path.endsWith("/progress") ? refusal() : send()));
  await thrown(
    fencepost.ForbiddenError,
    client.holdAny(names, { ...terms, min_hold_seconds: 600 }, neverStarts),
  );
  assert.equal((await client.acquireBatch(names)).leases.length, 9);
});

test("after a loss no lease is completed", async () => {
  const names = newNames(3);
  const held = client.holdAny(names, { count: 3, once: true }, async (group) => {
    await client.revoke(group.leases[1].lease_id);
    await thrown(fencepost.LeaseLostError, group.leases[1].saveCheckpoint(1));
    await group.waitUntilAborted();
    await thrown(fencepost.LeaseLostError, group.waitUntilSafe());
    assert.deepEqual([group.safe, group.leases[0].signal.aborted], [false, true]);
  });
  assert.equal((await thrown(fencepost.LeaseLostError, held)).reason, "revoked");
  assert.deepEqual(await endings(names), ["released failed", "revoked", "released failed"]);
});

test("nor after one that a release finds", async () => {
  const names = newNames(2);
  const work = ({ leases }) => client.revoke(leases[0].lease_id);
  await thrown(fencepost.LeaseLostError, client.holdAny(names, { count: 2, once: true }, work));
  assert.deepEqual(await endings(names), ["revoked", "released failed"]);
});

test("every release is tried", async () => {
  const names = newNames(2);
  const work = ({ leases }) => (leases[0].result = new Set());
  await thrown(
    fencepost.InvalidRequestError,
    client.holdAny(names, { count: 2, once: true }, work),
  );
  assert.deepEqual(await endings(names), ["released completed", "released completed"]);
});

test("a group of 32 draws no warning about listeners", async (t) => {
  const warn = t.mock.method(process, "emitWarning");
  const { signal } = new AbortController();
  assert.equal((await client.holdAll(newNames(32), { signal }, heldNames)).length, 32);
  assert.equal(warn.mock.callCount(), 0);
});

test("all are taken in one batch, or in byte order", async (t) => {
  const [resource, asked] = [newResource(), []];
  const names = ["\u{1F600}", "a", "\uFF5E"].map((end) => resource + end);
  intercept(t, ({ body }, send) => {
    asked.push(body.resource ?? body.resources);
    return send();
  });
  for (const terms of [{ mode: null }, { wait_seconds: 60 }, { mode: "shared" }]) {
    assert.deepEqual(await client.holdAll(names, terms, heldNames), names);
  }
  const sorted = [names[1], names[2], names[0]];
  assert.deepEqual(asked.filter(Boolean), [names, ...sorted, ...sorted]);
});

test("what a hold of several cannot have is refused by name", async () => {
  for (const [field, method, names, options] of [
    ["mode", "holdAny", ["a"], { mode: "shared" }],
    ["supersede", "holdAny", ["a"], { supersede: 0 }],
    ["once", "holdAll", ["a"], { once: true }],
    ["once_per", "holdAll", ["a"], { once_per: "day" }],
    ["max_attempts", "holdAll", ["a"], { max_attempts: 1 }],
    ["request_id", "holdAll", ["a"], { request_id: "mine", wait_seconds: 1 }],
    ...[[], ["a", "a"], newNames(33), "a"].map((names) => [
      "resources",
      "holdAll",
      names,
      { wait_seconds: 1 },
    ]),
  ]) {
    const held = client[method](names, options, neverStarts);
    assert.equal((await thrown(fencepost.InvalidRequestError, held)).field, field);
  }
});

/** Revokes a name's lease, and waits for a renewal to find that out or for its TTL to pass. */
async function loseLease(t, name) {
  const [holder] = (await client.status(name)).holders;
  let heard = false;
  intercept(t, async ({ path }, send) => {
    const reply = await send();
    heard ||= path.endsWith("/renew") && (await reply.clone().json()).status === "EXPIRED";
    return reply;
  });
  await client.revoke(holder.lease_id, { immediate: true });
  await eventually(() => heard || Date.now() > Date.parse(holder.expires_at) + 3000);
  return holder;
}

test("holdAll starts again if an earlier lease was lost", async (t) => {
  const names = newNames(2);
  const rival = await client.acquire(names[1]);
  const terms = { ttl_seconds: 3, wait_seconds: Infinity };
  const held = client.holdAll(names, terms, ({ leases }) => leases[0].fencing_token);
  await eventually(async () => (await client.status(names[1])).queued);
  const first = await loseLease(t, names[0]);
  await client.release(rival.lease_id);
  assert(Number(await held) > Number(first.fencing_token));
});

test("with no wait left, holdAll fails with an earlier loss", async (t) => {
  const names = newNames(3);
  let losing;
  intercept(t, async ({ body }, send) => {
    if (body.resource === names[1]) await (losing ??= loseLease(t, names[0]));
    return send();
  });
  const held = client.holdAll(names, { ttl_seconds: 3, mode: "shared" }, neverStarts);
  await thrown(fencepost.LeaseLostError, held);
  assert.deepEqual((await endings(names)).slice(1), ["released", ""]);
});

test("an abort gives back what holdAll has", async () => {
  const [names, abort] = [newNames(2), new AbortController()];
  await client.acquire(names[1]);
  const terms = { wait_seconds: Infinity, min_hold_seconds: 600, signal: abort.signal };
  const ended = thrown(DOMException, client.holdAll(names, terms, neverStarts));
  await eventually(async () => (await client.status(names[1])).queued);
  abort.abort();
  await ended;
  assert.deepEqual(await endings(names), ["released", ""]);
  assert.equal((await client.status(names[0])).status, "AVAILABLE");
});
