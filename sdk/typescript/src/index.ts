/**
 * Leases with fencing tokens. Start with `Client.hold`.
 *
 * A lease cannot stop a paused worker from writing late. Pass its token to a guard in your store.
 */

export { Client } from "./client.js";
export * from "./errors.js";
export type { GroupWork, Work } from "./hold.js";
export type { Lease, LeaseGroup } from "./lease.js";
export type * from "./options.js";
export { runIdFor } from "./periods.js";
export type { LeaseState } from "./tenure.js";
export type * from "./wire/leases.js";
export type * from "./wire/projects.js";
export type * from "./wire/resources.js";
