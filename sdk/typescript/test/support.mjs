import assert from "node:assert/strict";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";

import { Client } from "fencepost";

assert(
  process.env.FENCEPOST_TEST_DEPLOYMENT,
  "These tests need a server of their own: run them with `scripts/checks/sdks typescript`.",
);

export const deployment = JSON.parse(process.env.FENCEPOST_TEST_DEPLOYMENT);
export const client = new Client();
export const newResource = () => `${crypto.randomUUID()}/../é 100%2F?#&+/status`;
export const neverStarts = () => assert.fail("the work started");

export async function eventually(holds) {
  const giveUpAt = performance.now() + 60_000;
  while (!(await holds())) {
    assert(performance.now() < giveUpAt, `never true: ${holds}`);
    await sleep(20);
  }
}

/** Passes each of the SDK's requests to `handle`, with a function that sends it on. */
export function intercept(t, handle) {
  const send = fetch;
  t.mock.method(globalThis, "fetch", async (request, options) => {
    const body = JSON.parse((await request.clone().text()) || "{}");
    return handle({ path: new URL(request.url).pathname, body }, () => send(request, options));
  });
}

export async function thrown(kind, promise) {
  const error = await promise.then(
    () => assert.fail(`no ${kind.name} was thrown`),
    (error) => error,
  );
  if (!(error instanceof kind)) throw error;
  return error;
}
