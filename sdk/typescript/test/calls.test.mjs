// Every plain call, against a real server, directly and behind nginx.

import assert from "node:assert/strict";
import { describe, test } from "node:test";

import * as fencepost from "fencepost";

import { deployment, newResource, thrown } from "./support.mjs";

describe("the server", () => plainCalls(deployment.url));
describe("the server behind nginx", () => plainCalls(deployment.gateway));

function plainCalls(url) {
  const client = new fencepost.Client({ url });

  test("a lease from grant to release", async () => {
    const resource = newResource();
    const options = { ttl_seconds: 600, agent_id: "a", metadata: { host: "é" } };
    const { lease_id, fencing_token, expires_at } = await client.acquire(resource, options);
    assert.equal((await client.verify(resource, BigInt(fencing_token))).resource, resource);
    assert((await client.renew(lease_id, { ttl_seconds: 900 })).expires_at > expires_at);
    assert.equal((await client.getLease(lease_id)).renewals, 1);
    assert(Date.parse((await client.status(resource)).holders[0].last_renewed_at) > 0);
    assert.deepEqual((await client.status(resource)).holders[0].metadata, { host: "é" });
    assert((await client.wait(resource, { timeout_seconds: 1 })).timed_out);

    const denied = await thrown(fencepost.DeniedError, client.acquire(resource));
    assert.equal(denied.holders[0].agent_id, "a");
    assert(denied.retry_after_seconds > 600);

    assert.equal((await client.release(lease_id)).status, "RELEASED");
    assert.equal((await client.release(lease_id)).status, "NOT_ACTIVE");
    assert.equal(
      (await thrown(fencepost.LeaseLostError, client.renew(lease_id))).reason,
      "released",
    );
    await thrown(
      fencepost.StaleError,
      client.verify(resource, fencing_token, { operation: "mail" }),
    );
    const [ended] = (await client.history(resource)).leases;
    assert.equal(ended.recent_stale_attempts.at(-1).operation, "mail");
  });

  test("a request_id replays until its lease ends", async () => {
    const resource = newResource();
    const again = (more) => client.acquire(resource, { request_id: resource, ...more });
    const { lease_id } = await again();
    assert.equal((await again()).lease_id, lease_id);
    await thrown(fencepost.RequestIdConflictError, again({ ttl_seconds: 5 }));
    assert.equal((await client.revoke(lease_id, { immediate: true })).status, "REVOKED");
    assert.equal((await thrown(fencepost.LeaseLostError, again())).reason, "revoked");
  });

  test("checkpoints and completion", async () => {
    const resource = newResource();
    const acquire = () => client.acquire(resource, { unless_completed: true });
    const first = await acquire();
    await client.checkpoint(first.lease_id, { page: 2 }, { sequence: 2 });
    await thrown(fencepost.StaleError, client.checkpoint(first.lease_id, "older", { sequence: 1 }));
    await client.release(first.lease_id);

    const second = await acquire();
    assert.deepEqual(second.checkpoint.data, { page: 2 });
    assert.equal(second.previous.fencing_token, first.fencing_token);
    await client.release(second.lease_id, { outcome: "completed", result: 0 });
    assert.equal((await thrown(fencepost.CompletedError, acquire())).receipt.result, 0);

    await client.clearCheckpoint(resource);
    assert.equal((await acquire()).checkpoint, undefined);
  });

  test("batches and pages", async () => {
    const prefix = newResource();
    const names = [`${prefix}/a`, `${prefix}/b`];
    const resourcesOf = (rows) => rows.map((row) => row.resource).sort();
    assert.deepEqual(resourcesOf((await client.acquireBatch(names)).leases), names);
    const denied = await thrown(fencepost.DeniedError, client.acquireBatch([names[0]]));
    assert.deepEqual(denied.busy, [names[0]]);

    const first = await client.listLeases({ prefix, limit: 1, cursor: null });
    const second = await client.listLeases({ prefix, cursor: first.next_cursor });
    assert.deepEqual(resourcesOf([...first.leases, ...second.leases]), names);
    assert.deepEqual(resourcesOf((await client.listResources({ prefix })).resources), names);
  });

  test("pages that the server ends early are followed", async () => {
    const resource = newResource();
    // Each quote takes two bytes, so these are more than one reply can hold.
    for (let folder = 0; folder < 36; folder++) {
      const paths = Array.from({ length: 100 }, (_, file) => `${folder}/${file}${'"'.repeat(150)}`);
      await client.acquire(resource, { paths });
    }
    const page = await client.history(resource, { limit: 35 });
    const rest = await client.history(resource, { cursor: page.next_cursor });
    assert.deepEqual([page.leases.length, rest.leases.length, rest.next_cursor], [35, 1, null]);
    const tokens = [...page.leases, ...rest.leases].map((lease) => lease.fencing_token);
    assert.deepEqual(tokens, [...new Set(tokens)].sort().reverse());
    assert.equal((await client.listLeases({ prefix: resource })).leases.length, 36);
    assert.equal((await client.conflicts(resource)).holders.length, 36);
    const denied = await thrown(fencepost.DeniedError, client.acquire(resource));
    assert.deepEqual(denied.left_out, ["holders"]);
  });

  test("policy", async () => {
    const resource = newResource();
    await client.setPolicy(resource, { capacity: 2, max_hold_seconds: 600 });
    assert.equal((await client.getPolicy(resource)).max_hold_seconds, 600);
    assert.equal((await client.acquire(resource, { mode: "semaphore" })).capacity, 2);
    const conflict = await thrown(fencepost.CapacityConflictError, client.acquire(resource));
    assert.equal(conflict.capacity, 2);
    assert.equal((await client.deletePolicy(resource)).capacity, null);
  });

  test("keys and usage", async () => {
    const expires_at = new Date(Date.now() + 86_400_000);
    const key = await client.createKey({ name: "ci", role: "reader", expires_at });
    assert.deepEqual(new Date(key.expires_at), expires_at);
    assert((await client.listKeys()).keys.some(({ key_id }) => key_id === key.key_id));
    const reader = new fencepost.Client({ url, api_key: `${key.api_key}\n` });
    await thrown(fencepost.ForbiddenError, reader.acquire(newResource()));
    const rotated = await client.rotateKey(key.key_id);
    assert.equal((await client.revokeKey(rotated.key_id)).status, "REVOKED");
    assert.equal((await client.usage()).plan, "unlimited");
  });

  test("a key is revoked alone, or with its keys and leases", async () => {
    const resource = newResource();
    const { key_id, api_key, last_used_at } = await client.createKey({ role: "admin" });
    assert.equal(last_used_at, null);
    const leaked = new fencepost.Client({ url, api_key });
    const made = await leaked.createKey();
    await leaked.acquire(resource);

    const alone = await client.revokeKey(key_id);
    assert.deepEqual([alone.status, alone.revoked_keys, alone.revoked_leases], ["REVOKED", 0, 0]);
    assert.equal(alone.live_leases[0].key_id, key_id);
    assert.equal(alone.made_keys[0].key_id, made.key_id);

    const all = { revoke_made_keys: true, revoke_leases: true, immediate: true };
    const rest = await client.revokeKey(key_id, all);
    assert.deepEqual([rest.revoked_keys, rest.revoked_leases, rest.live_leases], [1, 1, []]);
    assert.equal((await client.status(resource)).status, "AVAILABLE");
  });

  test("usage by month and by key", async () => {
    await client.status(newResource());
    const { period, units_used } = await client.usage();
    const { rows } = await client.usageBreakdown({ limit: 1000 });
    assert(units_used > 0 && rows.reduce((sum, row) => sum + row.units, 0) >= units_used);
    assert.equal((await client.usageBreakdown({ month: period, limit: 1 })).rows.length, 1);

    const month = period.replace(/\d+/, (year) => year - 1);
    const earlier = await client.usage({ month });
    assert.deepEqual([earlier.period, earlier.units_used], [month, 0]);
    assert.deepEqual((await client.usageBreakdown({ month })).rows, []);
  });

  test("progress follows a run until it is exhausted", async () => {
    const [resource, run] = [newResource(), { run_id: "monday" }];
    const acquire = (max_attempts) =>
      client.acquire(resource, { ...run, unless_completed: true, max_attempts });
    const { lease_id, attempt } = await acquire(1);
    assert.deepEqual([attempt, (await client.getLease(lease_id)).attempt], [1, 1]);
    await client.checkpoint(lease_id, { page: 2 });
    await client.release(lease_id, { outcome: "failed" });
    assert.equal((await thrown(fencepost.ExhaustedError, acquire(1))).attempts, 1);

    const progress = await client.progress(resource, run);
    for (const { attempts, exhausted } of [progress, await client.status(resource, run)]) {
      assert.deepEqual([attempts, exhausted], [1, true]);
    }
    assert.deepEqual([progress.checkpoint.data, progress.completion], [{ page: 2 }, null]);
    assert.equal((await client.progress(resource)).attempts, 0);

    await client.release((await acquire(2)).lease_id, { outcome: "completed", result: 7 });
    assert.equal((await client.progress(resource, run)).completion.result, 7);
  });

  test("incidents come newest first", async () => {
    const prefix = newResource();
    const names = ["a", "b", "c"].map((name) => `${prefix}/${name}`);
    const [failed, fine, revoked] = (await client.acquireBatch(names)).leases;
    await client.release(failed.lease_id, { outcome: "failed" });
    await client.release(fine.lease_id);
    await client.revoke(revoked.lease_id, { immediate: true });
    const first = await client.incidents({ prefix, limit: 1 });
    const rest = await client.incidents({ prefix, cursor: first.next_cursor });
    assert.deepEqual(
      [first, rest].map((page) => page.leases.map((lease) => lease.resource)),
      [[revoked.resource], [failed.resource]],
    );
  });

  test("bad input names its field", async () => {
    const calls = {
      ttl_seconds: () => client.acquire("a", { ttl_seconds: 0 }),
      ttlSeconds: () => client.acquire("a", { ttlSeconds: 5 }),
      wait_seconds: () => client.acquire("a", { wait_seconds: NaN }),
      capacity: () => client.acquire("a", { capacity: NaN }),
      max_attempts: () => client.acquire("a", { max_attempts: 1 }),
      resource: () => client.status(".."),
      lease_id: () => client.release(undefined),
    };
    for (const [field, call] of Object.entries(calls)) {
      assert.equal((await thrown(fencepost.InvalidRequestError, call())).field, field);
    }
    await thrown(fencepost.NotFoundError, client.getLease(crypto.randomUUID()));
  });

  test("replies count down to a deadline", async () => {
    const resource = newResource();
    const grant = await client.acquire(resource, { ttl_seconds: 600 });
    for (const reply of [
      grant,
      await client.renew(grant.lease_id.toUpperCase()),
      await client.verify(resource, grant.fencing_token),
      (await client.acquireBatch([newResource()], { ttl_seconds: 600 })).leases[0],
    ]) {
      const left = reply.seconds_left;
      assert(left > 500 && left < 600 && reply.seconds_left < left);
      assert(reply.deadline > performance.now() + 500_000);
      assert(reply.deadline < performance.now() + 600_000);
      assert.deepEqual(reply, JSON.parse(JSON.stringify(reply)));
    }
  });

  test("a URL is a name, and undefined is a checkpoint", async () => {
    const name = new URL(`https://example.test/${crypto.randomUUID()}`);
    const { lease_id } = await client.acquire(name);
    assert.equal((await client.status(name)).resource, name.href);
    await client.checkpoint(lease_id, undefined);
    await client.release(lease_id);
    assert.equal((await client.acquire(name)).checkpoint.data, null);
  });
}

test("status shows a checkpoint until it is dropped", async () => {
  const [client, resource] = [new fencepost.Client(), newResource()];
  const { lease_id, fencing_token } = await client.acquire(resource);
  await client.checkpoint(lease_id, 1);
  assert.equal((await client.status(resource)).checkpoint.fencing_token, fencing_token);
  await client.dropCheckpoint(lease_id);
  assert.equal((await client.status(resource)).checkpoint, null);
});

test("every call acts on a name that nginx would tidy", async () => {
  const client = new fencepost.Client({ url: deployment.gateway });
  for (const name of ["/x", "x//y", "x/./y", "y/../x", "../../usage/x"]) {
    assert.equal((await client.setPolicy(name, { capacity: 2 })).resource, name);
    for (const other of ["x", "x/y"]) assert.equal((await client.getPolicy(other)).capacity, null);
    assert.equal((await client.getPolicy(name)).capacity, 2);
    assert.equal((await client.deletePolicy(name)).resource, name);
    const { lease_id, fencing_token } = await client.acquire(name);
    assert.equal((await client.verify(name, fencing_token)).resource, name);
    assert.equal((await client.status(name)).active, 1);
    await client.release(lease_id);
    assert.equal((await client.wait(name)).resource, name);
    assert.equal((await client.clearCheckpoint(name)).resource, name);
    assert.deepEqual(
      (await client.history(name)).leases.map((lease) => lease.lease_id),
      [lease_id],
    );
  }
});

test("a revoke is in the trail and on the lease", async () => {
  const [client, resource] = [new fencepost.Client(), newResource()];
  const { lease_id } = await client.acquire(resource);
  await client.revoke(lease_id, { reason: "stuck" });
  const entry = (await client.audit()).entries.find((entry) => entry.resource === resource);
  assert.deepEqual([entry.action, entry.detail.reason], ["lease.revoke", "stuck"]);
  assert.deepEqual((await client.getLease(lease_id)).revoked_by, entry.actor);
});

test("a list with a row outside its prefix is refused", async (t) => {
  const client = new fencepost.Client({ timeout_seconds: 0.1 });
  const rows = [{ resource: "ours/a" }, { resource: "theirs/a" }];
  const lists = { incidents: "leases", listLeases: "leases", listResources: "resources" };
  for (const [call, list] of Object.entries(lists)) {
    t.mock.method(globalThis, "fetch", async () => Response.json({ [list]: rows }));
    const error = await thrown(fencepost.UnexpectedReplyError, client[call]({ prefix: "ours/" }));
    assert.match(error.message, /"theirs\/a", which is not under "ours\/"/);
    t.mock.restoreAll();
  }
});
