// Campaigning and observing. The shared scenarios add losses and faults.

import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import process from "node:process";
import { test } from "node:test";

import * as fencepost from "fencepost";

import { client, eventually, intercept, newResource, thrown } from "./support.mjs";

test("a follower hears of a leader, its address, its revoke and its next term", async () => {
  const resource = newResource();
  const changes = client.observe(resource);
  const next = async () => (await changes.next()).value;
  assert.deepEqual((await next()).holders, []);

  const tokens = [];
  for await (const lease of client.campaign(resource, { agent_id: "a", ttl_seconds: 600 })) {
    tokens.push(BigInt(lease.fencing_token));
    assert.equal((await next()).holders[0].fencing_token, lease.fencing_token);
    if (tokens.length === 2) break;

    const change = next();
    await lease.publish({ address: "b" });
    assert.deepEqual((await change).holders[0].metadata, { address: "b" });

    await client.revoke(lease.lease_id);
    const [blocked] = (await next()).blocked;
    assert.deepEqual([blocked.reason, blocked.lease_id], ["revoked", lease.lease_id]);
    const denial = await thrown(fencepost.DeniedError, client.acquire(resource));
    assert.equal(denial.blocked[0].agent_id, "a");
    await thrown(fencepost.LeaseLostError, lease.publish({ address: "c" }));
    await lease.waitUntilAborted();
  }
  assert(tokens[1] > tokens[0]);
  assert.equal((await next()).status, "AVAILABLE");
});

test("a signal ends a campaign in its term or in the queue, and an observer", async () => {
  const [resource, cancel] = [newResource(), new AbortController()];
  const options = { signal: cancel.signal };
  const [leader, changes] = [client.campaign(resource, options), client.observe(resource, options)];
  const { value: lease } = await leader.next();
  await changes.next();
  const waiting = [client.campaign(resource, options).next(), changes.next()];
  await eventually(async () => (await client.status(resource)).queued === 1);

  cancel.abort(new RangeError());
  await Promise.all(waiting.map((each) => thrown(RangeError, each)));
  await lease.waitUntilAborted();
  await eventually(async () => (await client.status(resource)).queued === 0);
  await thrown(RangeError, leader.next());
  assert.equal((await client.status(resource)).status, "AVAILABLE");
  assert.deepEqual(getEventListeners(cancel.signal, "abort"), []);
});

test("an error in a term releases the lease and ends the campaign", async () => {
  const resource = newResource();
  const lead = async () => {
    for await (const lease of client.campaign(resource)) await lease.publish(null);
  };
  assert.equal((await thrown(fencepost.InvalidRequestError, lead())).field, "metadata");
  assert.equal((await client.status(resource)).last.reason, "released");
  const limited = client.campaign(resource, { wait_seconds: 5 }).next();
  assert.equal((await thrown(fencepost.InvalidRequestError, limited)).field, "wait_seconds");
});

test("a wait with no limit outlasts a grant that was revoked on its way", async (t) => {
  let revoked;
  intercept(t, async ({ path }, send) => {
    const reply = await send();
    if (revoked || path !== "/v1/leases") return reply;
    revoked = (await reply.json()).lease_id;
    await client.revoke(revoked, { immediate: true });
    return new Response("", { status: 503 });
  });
  t.mock.method(process, "emitWarning", () => undefined);
  const lease = await client.hold(newResource(), { wait_seconds: Infinity }, (lease) => lease);
  assert.equal(lease.previous.reason, "revoked");
});

test("a wait for a change ignores a plain renewal", async () => {
  const resource = newResource();
  const { lease_id } = await client.acquire(resource, { ttl_seconds: 600 });
  const changed_since = (await client.status(resource)).version;
  await client.renew(lease_id);
  assert((await client.wait(resource, { changed_since, timeout_seconds: 1 })).timed_out);
  await client.renew(lease_id, { metadata: { address: "b" } });
  assert(!(await client.wait(resource, { changed_since })).timed_out);
});

test("an observer outlasts its timeout in an outage, and says so once", async (t) => {
  const warn = t.mock.method(process, "emitWarning", () => undefined);
  let failures = 0;
  intercept(t, (_, send) => (++failures <= 3 ? new Response("", { status: 502 }) : send()));
  const impatient = new fencepost.Client({ timeout_seconds: 0.1 });
  assert.equal((await impatient.observe(newResource()).next()).value.status, "AVAILABLE");
  assert.equal(warn.mock.callCount(), 1);
});

test("an observer throws what no wait will mend", async () => {
  const stranger = new fencepost.Client({ api_key: "fp_wrong" });
  await thrown(fencepost.UnauthorizedError, stranger.observe("a").next());
});

test("an observer yields nothing for a wait that ends with no change", async (t) => {
  const resource = crypto.randomUUID();
  const changes = client.observe(resource);
  const first = (await changes.next()).value;
  let waits = 0;
  intercept(t, ({ path }, send) =>
    path.endsWith("/wait") && ++waits === 1 ? Response.json({ ...first, timed_out: true }) : send(),
  );
  const change = changes.next();
  await eventually(() => waits === 2);
  await client.acquire(resource);
  assert.equal((await change).value.active, 1);
});
