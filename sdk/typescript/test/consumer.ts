// Compiled, never run: the installed package's types must serve a strict project.

import { Client, CompletedError, DeniedError, type Lease } from "fencepost";

export async function lead(client: Client, signal: AbortSignal): Promise<unknown> {
  for await (const lease of client.campaign("a", { signal })) {
    const [entry] = (await client.renewMany([lease.lease_id])).leases;
    if (entry?.status === "RENEWED") return entry.fencing_token + String(entry.seconds_left);
  }
  for await (const status of client.observe("a", { signal })) return status.last?.outcome;
}

export function task(client: Client, names: string[]): Promise<string | undefined> {
  // @ts-expect-error A batch has no mode.
  void client.holdAny(names, { mode: "shared" }, () => undefined);
  return client.holdAny(names, { once: true }, ({ leases }) => leases[0]?.resource);
}

export async function slot(client: Client): Promise<number | string | undefined> {
  try {
    // @ts-expect-error A misspelt option does not compile.
    await client.acquire("a", { ttl: 5 });
    return await client.hold("a", { ttl_seconds: 5 }, (lease: Lease) => lease.slot);
  } catch (error) {
    if (error instanceof DeniedError) return error.retry_after_seconds;
    if (error instanceof CompletedError) return error.receipt.completed_at;
    throw error;
  }
}
