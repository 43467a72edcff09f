/** Builds paths under /v1. The caller's text is escaped as a single segment. */

import { InvalidRequestError } from "./errors.js";
import { nameOf } from "./values.js";

export function leasePath(leaseId: string, ...action: string[]): string {
  return ["leases", segment("lease_id", leaseId), ...action].join("/");
}

/** A name that a gateway could tidy or decode goes in the query. */
export function resourceTarget(
  resource: string,
  action: string,
): { path: string; query?: Record<string, string> } {
  const encoded = segment("resource", resource);
  const tidy = resource.split("/").every((part) => !["", ".", ".."].includes(part));
  return tidy && /^[\w.~/:@-]+$/.test(resource)
    ? { path: `resources/${encoded}/${action}` }
    : { path: `resources/-/${action}`, query: { resource } };
}

export function keyPath(keyId: string, ...action: string[]): string {
  return ["keys", segment("key_id", keyId), ...action].join("/");
}

function segment(field: string, value: unknown): string {
  const text = nameOf(field, value);
  // URL parsers resolve the dots, which would send the call to another route.
  if (["", ".", ".."].includes(text)) {
    throw new InvalidRequestError(`${field} cannot be empty, '.' or '..'.`, field);
  }
  return encodeURIComponent(text);
}
