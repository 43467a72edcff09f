// Calls for many leases, and the scheduler that renews a client's holds with them.

import assert from "node:assert/strict";
import { syncBuiltinESMExports } from "node:module";
import os from "node:os";
import process from "node:process";
import { describe, test } from "node:test";

import { Client, InvalidRequestError } from "fencepost";

import { client, eventually, intercept, newResource, thrown } from "./support.mjs";

test("each lease gets its own entry", async () => {
  const { leases } = await client.acquireBatch([newResource(), newResource()]);
  const ids = [leases[0].lease_id.toUpperCase(), crypto.randomUUID(), leases[1].lease_id];
  const statuses = (reply) => reply.leases.map((entry) => entry.status);
  await client.revoke(ids[2]);

  const renewals = await client.renewMany(ids, { ttl_seconds: 900 });
  assert.deepEqual(statuses(renewals), ["RENEWED", "NOT_FOUND", "EXPIRED"]);
  const [renewed, unknown, revoked] = renewals.leases;
  assert(renewed.seconds_left > 800);
  assert.deepEqual([unknown.seconds_left, revoked.seconds_left], [0, 0]);
  assert.equal(revoked.reason, "revoked");

  for (const bad of [[], ids[0], [ids[0], "x"], [ids[0], leases[0].lease_id], [ids[0], null]]) {
    assert.equal((await thrown(InvalidRequestError, client.releaseMany(bad))).field, "lease_ids");
  }
  assert.deepEqual(statuses(await client.releaseMany(ids)), [
    "RELEASED",
    "NOT_FOUND",
    "NOT_ACTIVE",
  ]);
});

// The holds last an hour, and time passes by pretending that the machine slept.
describe("the scheduler", { skip: process.platform !== "linux" }, () => {
  let sleptSeconds = 0;
  const [uptime, wallClock] = [os.uptime, Date.now];
  os.uptime = () => uptime() + sleptSeconds;
  Date.now = () => wallClock() + sleptSeconds * 1000;
  syncBuiltinESMExports();

  async function holdMany(t, holder, count, options) {
    const [leases, holds, cancel] = [[], [], []];
    t.after(async () => {
      for (const finish of cancel) await finish();
    });
    for (let index = 0; index < count; index++) {
      await new Promise((granted, failed) => {
        const work = (lease) => {
          granted(leases.push(lease));
          return new Promise((finish) => cancel.push(() => (finish(), holds[index])));
        };
        holds.push(
          holder.hold(newResource(), { ttl_seconds: 3600, ...options }, work).catch(failed),
        );
      });
    }
    return leases;
  }

  /** Lists the sizes of the calls for many, with 1 for each single renewal. */
  function watchRenewals(t, change = (_, send) => send()) {
    const sizes = [];
    intercept(t, (call, send) => {
      if (!call.path.endsWith("/renew")) return send();
      sizes.push(call.body.lease_ids?.length ?? 1);
      return change(call, send);
    });
    return sizes;
  }

  const areRenewed = (leases) => leases.every((lease) => lease.seconds_left > 3000);

  test("renews 500 in a call, and a revoke ends one hold", async (t) => {
    const leases = await holdMany(t, new Client(), 503);
    const [revoked] = leases.splice(7, 1);
    await client.revoke(revoked.lease_id);
    const sizes = watchRenewals(t);
    sleptSeconds += 1200;
    await eventually(() => areRenewed(leases) && revoked.state === "lost");
    assert.deepEqual(sizes.slice(0, 2).sort(), [3, 500]);
    assert.equal(revoked.signal.reason.reason, "revoked");
  });

  test("takes along what is nearly due, and nothing else", async (t) => {
    const holder = new Client();
    const leases = [];
    for (const later of [300, 600, 300]) {
      leases.push(...(await holdMany(t, holder, 1)));
      sleptSeconds += later;
    }
    await eventually(() => areRenewed(leases.slice(0, 2)));
    assert.equal((await client.getLease(leases[2].lease_id)).renewals, 0);
  });

  test("sends a locked lease alone, and its stall holds up no other", async (t) => {
    const [locked, ...others] = await holdMany(t, new Client(), 3);
    const alone = [];
    watchRenewals(t, async ({ body }, send) => {
      if (!body.lease_ids) {
        alone.push(body.request_id);
        return new Response("", { status: 503 });
      }
      const { leases } = await (await send()).json();
      const unavailable = { lease_id: locked.lease_id, status: "UNAVAILABLE", message: "locked" };
      const entries = leases.map((entry) =>
        entry.lease_id === locked.lease_id ? unavailable : entry,
      );
      return Response.json({ leases: entries });
    });
    sleptSeconds += 1200;
    await eventually(() => alone.length >= 2 && areRenewed(others));
    assert.deepEqual([locked.state, new Set(alone).size], ["uncertain", 1]);
    sleptSeconds += 1700;
    await locked.waitUntilAborted();
    await eventually(() => areRenewed(others));
  });

  test("retries a failed call as one, and its leases are uncertain meanwhile", async (t) => {
    const leases = await holdMany(t, new Client(), 3);
    let states;
    const sizes = watchRenewals(t, (_, send) => {
      states = leases.map((lease) => lease.state);
      return sizes.length <= 2 ? new Response("", { status: 503 }) : send();
    });
    sleptSeconds += 1200;
    await eventually(() => areRenewed(leases));
    assert.deepEqual([...new Set(sizes)], [3]);
    assert.deepEqual(states, Array(3).fill("uncertain"));
    assert(leases.every((lease) => lease.safe));
  });
});
