/** What the work sees of the leases of `holdAny` or `holdAll`. */

import { once } from "node:events";

import type { Lease } from "./lease.js";

export class LeaseGroup {
  constructor(
    /** The leases, in the order in which their names were given. There is at least one. */
    readonly leases: readonly Lease[],
    /** Like a lease's `signal`, but aborted on the loss of any lease in the group. */
    readonly signal: AbortSignal,
  ) {}

  /** Whether to start more work: true while every lease is safe. */
  get safe(): boolean {
    return this.leases.every((lease) => lease.safe);
  }

  /** Call before each piece of work. Waits until the group is safe, and throws if `signal` is aborted. */
  async waitUntilSafe(): Promise<void> {
    do await Promise.all(this.leases.map((lease) => lease.waitUntilSafe()));
    while (!this.safe);
  }

  /** Resolves once `signal` is aborted. */
  async waitUntilAborted(): Promise<void> {
    if (!this.signal.aborted) await once(this.signal, "abort");
  }
}
