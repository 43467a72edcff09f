import {
  batchCall,
  dropCall,
  manyCall,
  progressCall,
  releaseCall,
  renewalCall,
  saveCall,
} from "./calls.js";
import { campaign, type GroupWork, hold, type Work } from "./hold.js";
import { holdAll, holdAny } from "./hold-several.js";
import type { HoldContext } from "./holding.js";
import type { Lease } from "./lease.js";
import { observe, status, wait } from "./observe.js";
import type * as O from "./options.js";
import { allConflicts, fullPage, type PageOf } from "./pages.js";
import { keyPath } from "./paths.js";
import { acquireBy, waitEndsAt } from "./queue.js";
import { type Call, onLease, onResource, perform, type Target } from "./request.js";
import { Scheduler } from "./scheduler.js";
import { Settings } from "./settings.js";
import type * as L from "./wire/leases.js";
import type * as P from "./wire/projects.js";
import type * as R from "./wire/resources.js";

/** For calls with no `request_id`, where a retry after an unknown outcome could act twice. */
const ONE_TRY = { repeatable: false } as const;
const SIGN_UP = { repeatable: false, needsKey: false } as const;

/** A list whose rows must all be under the prefix. */
function under(path: string, prefix: string | undefined): Target {
  return { path, echoes: prefix ? { prefix } : {} };
}

/** Talks to one project. Calls are retried with one `request_id`, and refusals are thrown. */
export class Client {
  readonly #settings: Settings;
  readonly #context: HoldContext;

  constructor(options: O.ClientOptions = {}) {
    this.#settings = new Settings(options);
    this.#context = { settings: this.#settings, scheduler: new Scheduler(this.#settings) };
  }

  /**
   * Holds a lease while `work` runs, renewing it, and releases it once `work` has settled.
   *
   * On loss, `lease.signal` is aborted before the lease can expire, and the call rejects with a
   * `LeaseLostError`. Renewals run on the event loop, so work that blocks it must call
   * `lease.waitUntilSafe()` between short steps.
   */
  hold<T>(resource: string, work: Work<T>): Promise<T>;
  hold<T>(resource: string, options: O.HoldOptions, work: Work<T>): Promise<T>;
  hold<T>(resource: string, ...rest: [Work<T>] | [O.HoldOptions, Work<T>]): Promise<T> {
    const [options, work] = rest.length === 1 ? [{}, rest[0]] : rest;
    return hold(this.#context, resource, options, work);
  }

  /**
   * Like `hold`, for `count` of up to 1,000 resources. It picks the ones that have been free
   * longest, and has no place in a queue. With `wait_seconds` it asks again, up to 8 s apart.
   *
   * With `once`, each resource is a separate task. Completed and exhausted tasks are skipped, so
   * the group may have fewer than `count` leases. When no task is left, the call rejects with a
   * `CompletedError`.
   */
  holdAny<T>(resources: readonly string[], work: GroupWork<T>): Promise<T>;
  holdAny<T>(
    resources: readonly string[],
    options: O.HoldAnyOptions,
    work: GroupWork<T>,
  ): Promise<T>;
  holdAny<T>(
    resources: readonly string[],
    ...rest: [GroupWork<T>] | [O.HoldAnyOptions, GroupWork<T>]
  ): Promise<T> {
    const [options, work] = rest.length === 1 ? [{}, rest[0]] : rest;
    return holdAny(this.#context, resources, options, work);
  }

  /**
   * Like `hold`, for all of up to 32 resources.
   *
   * With `wait_seconds` it queues for them one by one in name order, so two such holds cannot
   * deadlock. If it fails part of the way, it releases what it has.
   */
  holdAll<T>(resources: readonly string[], work: GroupWork<T>): Promise<T>;
  holdAll<T>(
    resources: readonly string[],
    options: O.HoldAllOptions,
    work: GroupWork<T>,
  ): Promise<T>;
  holdAll<T>(
    resources: readonly string[],
    ...rest: [GroupWork<T>] | [O.HoldAllOptions, GroupWork<T>]
  ): Promise<T> {
    const [options, work] = rest.length === 1 ? [{}, rest[0]] : rest;
    return holdAll(this.#context, resources, options, work);
  }

  /**
   * Runs for leader: queues without limit, through outages, and yields a lease for each term.
   *
   * A term lasts while the loop's body runs, and `lease.signal` is aborted if the lease is lost.
   * When the body ends, the lease is released and the campaign queues again. Leaving the loop ends
   * the campaign.
   */
  campaign(resource: string, options: O.CampaignOptions = {}): AsyncIterableIterator<Lease> {
    return campaign(this.#context, resource, options);
  }

  /** Yields the status now and after each change, through outages. It may skip to the latest. */
  observe(resource: string, options: O.Abortable = {}): AsyncIterableIterator<R.ResourceStatus> {
    return observe(this.#settings, resource, options);
  }

  /** Takes a lease that you renew and release yourself, before its `seconds_left` reaches 0. */
  async acquire(resource: string, options: O.AcquireOptions = {}): Promise<L.Grant & L.Timed> {
    const endsAt = waitEndsAt(options.wait_seconds);
    return acquireBy(this.#settings, { ...options, resource }, endsAt);
  }

  /** Takes an exclusive lease on every resource, or on `count` of them, or else on none. */
  async acquireBatch(
    resources: readonly string[],
    options: O.BatchOptions = {},
  ): Promise<L.BatchGrant<L.Grant & L.Timed>> {
    return perform(this.#settings, batchCall(resources, options));
  }

  /** Extends a live lease. Throws `LeaseLostError` if it has ended. */
  async renew(leaseId: string, options: O.RenewOptions = {}): Promise<L.Renewal & L.Timed> {
    return perform(this.#settings, renewalCall(leaseId, options));
  }

  /** Extends up to 1,000 leases. One that fails is not an error: see each entry's `status`. */
  async renewMany(
    leaseIds: readonly string[],
    options: O.RenewManyOptions = {},
  ): Promise<L.Renewals<L.RenewalEntry & L.Timed>> {
    return perform(
      this.#settings,
      manyCall<L.Renewals<L.RenewalEntry & L.Timed>>("renew", leaseIds, options),
    );
  }

  /** Ends a lease. One that has ended already is not an error: see the reply's `status`. */
  async release(leaseId: string, options: O.ReleaseOptions = {}): Promise<L.Release> {
    return perform(this.#settings, releaseCall(leaseId, options));
  }

  /** Ends up to 1,000 leases. One that fails is not an error: see each entry's `status`. */
  async releaseMany(
    leaseIds: readonly string[],
    options: O.ReleaseManyOptions = {},
  ): Promise<L.Releases> {
    return perform(this.#settings, manyCall<L.Releases>("release", leaseIds, options));
  }

  /** Saves JSON for the next holder. Throws `StaleError` if the lease has ended. */
  async checkpoint(
    leaseId: string,
    data: unknown,
    options: O.CheckpointOptions = {},
  ): Promise<L.Saved> {
    return perform(this.#settings, saveCall(leaseId, data, options));
  }

  /** Lets the next holder start afresh. Throws `StaleError` if the lease has ended. */
  async dropCheckpoint(
    leaseId: string,
    options: O.CheckpointOptions = {},
  ): Promise<L.CheckpointDropped> {
    return perform(this.#settings, dropCall(leaseId, options));
  }

  /** Ends someone else's lease. */
  async revoke(leaseId: string, options: O.RevokeOptions = {}): Promise<L.Revocation> {
    return this.#call("POST", onLease(leaseId, "revoke"), "available_at", options);
  }

  async getLease(leaseId: string, options: O.Abortable = {}): Promise<L.LeaseRecord> {
    return this.#call("GET", onLease(leaseId), "fencing_token", options);
  }

  /** Lists one page of live leases. */
  async listLeases(
    options: O.PageOptions & { prefix?: string; agent_id?: string } = {},
  ): Promise<L.LeasePage> {
    return this.#list(under("leases", options.prefix), "leases", options);
  }

  /** Lists one page of the leases that expired, were revoked, failed or had a stale attempt. */
  async incidents(options: O.PageOptions & { prefix?: string } = {}): Promise<L.LeasePage> {
    return this.#list(under("incidents", options.prefix), "leases", options);
  }

  async status(resource: string, options: O.RunOptions = {}): Promise<R.ResourceStatus> {
    return status(this.#settings, resource, options);
  }

  /** Shows a run's attempts, checkpoint and completion. It takes no lease. */
  async progress(resource: string, options: O.RunOptions = {}): Promise<R.Progress> {
    return perform(this.#settings, progressCall(resource, options));
  }

  /**
   * Waits until a resource is available, or with `changed_since` until it changes. It reserves
   * nothing: to queue, use `acquire` or `hold` with `wait_seconds`.
   */
  async wait(resource: string, options: O.WaitOptions = {}): Promise<R.WaitResult> {
    return wait(this.#settings, resource, options);
  }

  /** Lists all the holders that an acquire of these paths would conflict with. */
  async conflicts(resource: string, options: O.ConflictsOptions = {}): Promise<R.Conflicts> {
    const target = onResource(resource, "conflicts");
    return allConflicts(options, (fields) => this.#call("POST", target, "holders", fields));
  }

  /** Throws `StaleError` unless the token's lease is live. Not atomic with what you do next. */
  async verify(
    resource: string,
    fencingToken: string | number | bigint,
    options: O.VerifyOptions = {},
  ): Promise<L.Current & L.Timed> {
    const fields = { ...options, fencing_token: String(fencingToken) };
    return this.#call("POST", onResource(resource, "verify"), "valid_for_ms", fields);
  }

  /** Lists one page of a resource's leases, newest first. */
  async history(resource: string, options: O.PageOptions = {}): Promise<L.LeasePage> {
    return this.#list(onResource(resource, "history"), "leases", options);
  }

  async listResources(
    options: O.PageOptions & { prefix?: string; overdue?: boolean } = {},
  ): Promise<R.ResourcePage> {
    return this.#list(under("resources", options.prefix), "resources", options);
  }

  async getPolicy(resource: string, options: O.Abortable = {}): Promise<R.Policy> {
    return this.#call("GET", onResource(resource, "policy"), "resource", options);
  }

  /** Replaces a resource's policy. A rule left out is removed. */
  async setPolicy(resource: string, policy: O.PolicyOptions): Promise<R.Policy> {
    return this.#call("PUT", onResource(resource, "policy"), "resource", policy);
  }

  /** Changes only the rules that are named. `null` removes one. */
  async updatePolicy(resource: string, changes: O.PolicyOptions): Promise<R.Policy> {
    return this.#call("PATCH", onResource(resource, "policy"), "resource", changes);
  }

  async deletePolicy(resource: string, options: O.Abortable = {}): Promise<R.Policy> {
    return this.#call("DELETE", onResource(resource, "policy"), "resource", options);
  }

  /** Forgets a run's checkpoint, completion and attempts, so that its work can run again. */
  async clearCheckpoint(resource: string, options: O.RunOptions = {}): Promise<R.Cleared> {
    return this.#call("DELETE", onResource(resource, "checkpoint"), "resource", options, ONE_TRY);
  }

  /** Stops all grants of a resource until it is unfrozen. Holders and waiters stay. */
  async freeze(resource: string, options: O.ReasonOptions = {}): Promise<R.Frozen> {
    return this.#call("POST", onResource(resource, "freeze"), "frozen", options);
  }

  async unfreeze(resource: string, options: O.Abortable = {}): Promise<R.Unfrozen> {
    return this.#call("POST", onResource(resource, "unfreeze"), "was_frozen", options, ONE_TRY);
  }

  /** Ends a wait with a `CancelledError`. Throws `NotFoundError` if there is no such waiter. */
  async cancel(
    resource: string,
    waiterId: string,
    options: O.ReasonOptions = {},
  ): Promise<R.Cancellation> {
    const fields = { ...options, waiter_id: waiterId };
    return this.#call("POST", onResource(resource, "cancel"), "waiter_id", fields, ONE_TRY);
  }

  async usage(options: O.UsageOptions = {}): Promise<P.Usage> {
    return this.#call("GET", "usage", "units_used", options);
  }

  /** Lists one page of which key spent units on what. Needs an admin key with no prefix. */
  async usageBreakdown(options: O.PageOptions & O.UsageOptions = {}): Promise<P.UsageBreakdown> {
    return this.#list("usage/breakdown", "rows", options);
  }

  /** Lists who changed what, newest first. Needs an admin key with no prefix. */
  async audit(options: O.PageOptions = {}): Promise<P.AuditPage> {
    return this.#list("audit", "entries", options);
  }

  async listKeys(options: O.PageOptions = {}): Promise<P.KeyPage> {
    return this.#list("keys", "keys", options);
  }

  async createKey(options: O.KeyOptions = {}): Promise<P.IssuedKey> {
    return this.#call("POST", "keys", "api_key", options, ONE_TRY);
  }

  /** Replaces a key. The old one works for `overlap_seconds` more. */
  async rotateKey(
    keyId: string,
    options: O.Abortable & { overlap_seconds?: number } = {},
  ): Promise<P.IssuedKey> {
    return this.#call("POST", keyPath(keyId, "rotate"), "api_key", options, ONE_TRY);
  }

  /** Ends a key. The keys that it made and its leases go on, unless they are revoked too. */
  async revokeKey(keyId: string, options: O.RevokeKeyOptions = {}): Promise<P.RevokedKey> {
    return this.#call("DELETE", keyPath(keyId), "key_id", options);
  }

  /** Asks the server to mail a confirmation link. Needs no key. */
  async signUp(email: string, project: string, options: O.Abortable = {}): Promise<void> {
    const fields = { ...options, email, project };
    await this.#call("POST", "signups", null, fields, SIGN_UP);
  }

  /** Trades the mailed token for a project and its first key. Needs no key. */
  async confirmSignUp(token: string, options: O.Abortable = {}): Promise<P.NewProject> {
    return this.#call("POST", "signups/confirm", "api_key", { ...options, token }, SIGN_UP);
  }

  #list<Rows extends string, Page extends PageOf<Rows>>(
    target: string | Target,
    rows: Rows,
    options: O.PageOptions,
  ): Promise<Page> {
    return fullPage(rows, options, (fields) => this.#call<Page>("GET", target, rows, fields));
  }

  #call<Reply>(
    method: Call<Reply>["method"],
    target: string | Target,
    requiredField: NoInfer<Call<Reply>["requiredField"]>,
    fields: object,
    rules: Pick<Call<Reply>, "repeatable" | "needsKey"> = {},
  ): Promise<Reply> {
    const where = typeof target === "string" ? { path: target } : target;
    return perform<Reply>(this.#settings, { method, ...where, requiredField, fields, ...rules });
  }
}
