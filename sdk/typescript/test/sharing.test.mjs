// Shared leases and paths.

import assert from "node:assert/strict";
import { test } from "node:test";

import { DeniedError, InvalidRequestError, StaleError } from "fencepost";

import { client, neverStarts, newResource, thrown } from "./support.mjs";

test("readers share, and keep out a writer", async () => {
  const resource = newResource();
  await client.acquire(resource, { mode: "shared" });
  assert.equal(await client.hold(resource, { mode: "shared" }, (lease) => lease.mode), "shared");
  await thrown(DeniedError, client.hold(resource, neverStarts));
  assert.deepEqual((await client.conflicts(resource, { mode: "shared" })).holders, []);
});

test("a holder of paths keeps out only those who overlap", async () => {
  const resource = newResource();
  await client.hold(resource, { agent_id: "a", paths: ["./src/", "docs\\a.md"] }, async (lease) => {
    assert.deepEqual(lease.paths, ["src", "docs/a.md"]);
    await client.acquire(resource, { paths: ["src2"] });
    const paths = ["src/a.rs"];
    await thrown(DeniedError, client.acquire(resource, { paths }));
    const { holders } = await client.conflicts(resource, { paths });
    assert.deepEqual(
      holders.map((holder) => [holder.agent_id, holder.paths]),
      [["a", ["src"]]],
    );
    const others = await client.conflicts(resource, { paths, except_agent_id: "a" });
    assert.deepEqual(others.holders, []);

    await client.verify(resource, lease.fencing_token, { paths });
    await thrown(StaleError, client.verify(resource, lease.fencing_token, { paths: ["src2"] }));
  });
});

test("bad paths are refused, and never taken for the whole tree", async () => {
  for (const paths of [[], ["/etc"], ["src/*.rs"], new Set(["src"])]) {
    const holding = client.hold(newResource(), { paths }, neverStarts);
    assert.equal((await thrown(InvalidRequestError, holding)).field, "paths");
  }
  await thrown(InvalidRequestError, client.acquire("a", { mode: "shared", capacity: 2 }));
});
