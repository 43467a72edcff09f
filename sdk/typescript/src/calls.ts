/** Builds the calls that both the plain methods and a hold make. */

import { InvalidRequestError } from "./errors.js";
import type {
  Abortable,
  BatchOptions,
  CheckpointOptions,
  ReleaseOptions,
  RenewOptions,
  RunOptions,
} from "./options.js";
import { type Call, withRequestId, onLease, onResource } from "./request.js";
import { isGiven, nameOf, namesOf } from "./values.js";
import type {
  BatchGrant,
  CheckpointDropped,
  Grant,
  Release,
  Renewal,
  Saved,
  Timed,
} from "./wire/leases.js";
import type { Progress } from "./wire/resources.js";

export function batchCall(
  names: readonly string[],
  options: BatchOptions,
): Call<BatchGrant<Grant & Timed>> {
  const [resources, count] = [namesOf(names), options.count];
  const echoes = isGiven(count) ? { someOf: { resources, count } } : { resources };
  const fields = withRequestId({ ...options, resources });
  return { method: "POST", path: "leases/batch", requiredField: "leases", fields, echoes };
}

export function progressCall(resource: string, fields: RunOptions): Call<Progress> {
  return { method: "GET", ...onResource(resource, "progress"), requiredField: "attempts", fields };
}

export function renewalCall(leaseId: string, options: RenewOptions): Call<Renewal & Timed> {
  const fields = withRequestId(options);
  return { method: "POST", ...onLease(leaseId, "renew"), requiredField: "valid_for_ms", fields };
}

export function releaseCall(leaseId: string, options: ReleaseOptions): Call<Release> {
  const fields = withRequestId(options);
  return { method: "POST", ...onLease(leaseId, "release"), requiredField: "lease_id", fields };
}

export function saveCall(leaseId: string, data: unknown, options: CheckpointOptions): Call<Saved> {
  const fields = withRequestId({ ...options, data });
  return { method: "PUT", ...onLease(leaseId, "checkpoint"), requiredField: "lease_id", fields };
}

export function dropCall(leaseId: string, options: CheckpointOptions): Call<CheckpointDropped> {
  const fields = withRequestId(options);
  return { method: "DELETE", ...onLease(leaseId, "checkpoint"), requiredField: "lease_id", fields };
}

export function manyCall<Reply extends { leases: unknown }>(
  action: "renew" | "release",
  leaseIds: readonly string[],
  options: Abortable,
): Call<Reply> {
  if (!Array.isArray(leaseIds)) {
    throw new InvalidRequestError("lease_ids must be an array of ids.", "lease_ids");
  }
  const echoes = { lease_ids: Array.from(leaseIds, (id) => nameOf("lease_ids", id)) };
  const fields = { ...options, ...echoes };
  return { method: "POST", path: `leases/${action}`, requiredField: "leases", fields, echoes };
}
