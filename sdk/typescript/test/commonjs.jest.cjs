// Run by Jest, with no configuration, in a project that has installed the package.

const { setTimeout: sleep } = require("node:timers/promises");

const { Client, DeniedError, InvalidRequestError, LeaseLostError } = require("fencepost");

const client = new Client();

test("a hold excludes a rival", async () => {
  await client.hold("jest/busy", { once: true }, async (lease) => {
    await lease.waitUntilSafe();
    await expect(client.acquire("jest/busy")).rejects.toBeInstanceOf(DeniedError);
    await expect(lease.saveCheckpoint(new Map())).rejects.toBeInstanceOf(InvalidRequestError);
  });
  expect((await client.status("jest/busy")).completed_at).not.toBeNull();
});

// Node's own errors are not instances of Jest's `Error`.
test("a Node API that is stopped by the loss ends in LeaseLostError", async () => {
  const holding = client.hold("jest/lost", async (lease) => {
    await client.revoke(lease.lease_id);
    await expect(lease.saveCheckpoint(1)).rejects.toBeInstanceOf(LeaseLostError);
    await sleep(60_000, null, { signal: lease.signal });
  });
  await expect(holding).rejects.toBeInstanceOf(LeaseLostError);
});

// 0.0.0.0 leads to the same server, but is not loopback.
test("a server that is not on loopback is reached through undici", async () => {
  const remote = new Client({ url: process.env.FENCEPOST_URL.replace("127.0.0.1", "0.0.0.0") });
  expect((await remote.usage()).plan).toBe("unlimited");
});
