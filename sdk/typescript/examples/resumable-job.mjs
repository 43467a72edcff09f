// A job that runs once, whichever machines start it, and resumes where a dead worker stopped.

import process from "node:process";

import { Client, CompletedError, FencepostError } from "fencepost";

const PAGES = 5;

try {
  const options = { ttl_seconds: 30, wait_seconds: 600, once: true };
  await new Client().hold("examples/export", options, async (lease) => {
    for (let page = lease.checkpoint?.data.next_page ?? 0; page < PAGES; page++) {
      await lease.waitUntilSafe();
      // A real job would hand the token to a guard, with the write, and pass on `lease.signal`.
      console.log(`page ${page} written with token ${lease.fencing_token}`);
      await lease.saveCheckpoint({ next_page: page + 1 });
    }
    lease.result = { pages: PAGES };
  });
} catch (error) {
  if (error instanceof CompletedError) {
    console.log(`already done: ${error.receipt.result.pages} pages`);
  } else if (error instanceof FencepostError) {
    console.error(error.message);
    process.exitCode = 1;
  } else {
    throw error;
  }
}
