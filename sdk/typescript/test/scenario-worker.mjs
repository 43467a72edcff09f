// The worker for the scenarios that all SDKs share. It cancels with an AbortSignal.

import { on } from "node:events";
import process from "node:process";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";

import * as fencepost from "fencepost";

class WorkFailed extends Error {}

const OUTCOMES = new Map([
  [WorkFailed, "failed"],
  [DOMException, "cancelled"],
  [fencepost.DeniedError, "denied"],
  [fencepost.CompletedError, "completed"],
  [fencepost.ExhaustedError, "exhausted"],
  [fencepost.SupersededError, "superseded"],
  [fencepost.CancelledError, "wait_cancelled"],
  [fencepost.LeaseLostError, "lost"],
  [fencepost.QuotaExceededError, "over_quota"],
  [fencepost.OutcomeUnknownError, "unknown"],
  [fencepost.UnreachableError, "unreachable"],
  [fencepost.UnauthorizedError, "unauthorized"],
  [fencepost.ConfigurationError, "misconfigured"],
]);

const report = (event, fields) =>
  console.log(JSON.stringify({ event, at: Date.now() / 1000, ...fields }));

const {
  resource,
  call,
  step_seconds,
  lingers,
  holds,
  observe,
  campaign,
  any_of,
  all_of,
  forever,
  ...options
} = JSON.parse(process.argv[2]);
if (forever) options.wait_seconds = Infinity;
const commands = [];
const cancel = new AbortController();
const input = createInterface({ input: process.stdin });
input.on("line", (command) => (command === "cancel" ? cancel.abort() : commands.push(command)));

/** Of a group, it uses the first lease. */
async function work(held) {
  const leases = held.leases ?? [held];
  const [lease, resources] = [leases[0], leases.map((each) => each.resource)];
  const { lease_id, fencing_token, slot, attempt } = lease;
  report("started", {
    resources,
    lease_id,
    fencing_token,
    slot,
    attempt,
    checkpoint: lease.checkpoint?.data,
  });
  let [reported, saves, last_safe_at] = ["held", 0, 0];
  try {
    while (!held.signal.aborted) {
      const at = Date.now() / 1000;
      const { state, safe } = lease;
      if (safe) last_safe_at = at;
      if (state !== reported && state !== "lost") report((reported = state), { safe });
      if (step_seconds) {
        await lease.waitUntilSafe();
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, step_seconds * 1000);
      } else {
        await sleep(20);
      }
      switch (commands.shift()) {
        case "checkpoint":
          await lease.saveCheckpoint({ saves: ++saves });
          report("saved");
          break;
        case "drop":
          await lease.dropCheckpoint();
          report("dropped");
          break;
        case "fail":
          throw new WorkFailed();
        case "finish":
          lease.result = "ok";
          return;
      }
    }
  } finally {
    if (held.signal.reason instanceof fencepost.LeaseLostError) {
      report("lost");
      while (lingers && !commands.shift()) await sleep(20);
      await sleep(200);
    }
    report("stopped", { last_safe_at });
  }
}

async function plainCall(client) {
  const { ttl_seconds, wait_seconds } = options;
  const reply = await {
    acquire: () => client.acquire(resource, { ttl_seconds, wait_seconds }),
    status: () => client.status(resource),
    clear_checkpoint: () => client.clearCheckpoint(resource),
  }[call]();
  report("replied", { ...reply, seconds_left: reply.seconds_left });
}

/** Takes and releases 16 leases at a time, and does nothing while it holds them. */
async function holdMany(client) {
  const [lost, taken] = [[], []];
  const take = (index) =>
    new Promise((granted, failed) => {
      const held = client.hold(`${resource}/${index}`, options, async (lease) => {
        const finished = new Promise((finish) => granted({ finish, ended }));
        await Promise.race([finished, lease.waitUntilAborted()]);
        if (lease.state !== "lost") return;
        lost.push(index);
        report("hold_lost", { index, reason: lease.signal.reason.reason });
      });
      const ended = held.catch(failed);
    });
  const inTurns = async (indexes, step) => {
    const lane = async () => {
      for (const index of indexes) await step(index);
    };
    await Promise.all(Array.from({ length: 16 }, lane));
  };
  const lines = on(input, "line");
  await inTurns(Array(holds).keys(), async (index) => (taken[index] = await take(index)));
  report("holding", { count: holds });
  for await (const [command] of lines) if (command === "finish") break;
  await inTurns(taken.keys(), (index) => {
    taken[index].finish();
    return taken[index].ended;
  });
  return { lost: lost.sort((first, second) => first - second) };
}

async function observeChanges(client) {
  for await (const { holders } of client.observe(resource, { signal: cancel.signal })) {
    const agents = holders.map((holder) => holder.agent_id);
    report("observed", { agents, metadata: holders[0]?.metadata ?? null });
  }
}

async function standForElection(client) {
  const terms = client.campaign(resource, {
    ttl_seconds: options.ttl_seconds,
    signal: cancel.signal,
  });
  for await (const lease of terms) {
    report("elected", { lease_id: lease.lease_id, fencing_token: lease.fencing_token });
    while (!lease.signal.aborted) {
      const command = commands.shift();
      if (command === "finish") return;
      if (command === "resign") break;
      if (command === "publish") {
        await lease.publish({ address: "b" });
        report("published");
      }
      await sleep(20);
    }
    if (lease.state === "lost") report("deposed");
  }
}

report("ready");
try {
  const client = new fencepost.Client();
  let details;
  if (call) await plainCall(client);
  else if (holds) details = await holdMany(client);
  else if (observe) await observeChanges(client);
  else if (campaign) await standForElection(client);
  else if (any_of) await client.holdAny(any_of, { ...options, signal: cancel.signal }, work);
  else if (all_of) await client.holdAll(all_of, { ...options, signal: cancel.signal }, work);
  else await client.hold(resource, { ...options, signal: cancel.signal }, work);
  report("outcome", { outcome: "done", ...details });
} catch (error) {
  const outcome = OUTCOMES.get(error.constructor) ?? "error";
  report("outcome", { outcome, message: error.message, attempts: error.attempts });
}
