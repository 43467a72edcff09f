/** What the work sees of the lease, or the group of leases, that it runs under. */

import { once } from "node:events";
import { setImmediate as nextTurn } from "node:timers/promises";

import { dropCall, renewalCall, saveCall } from "./calls.js";
import { now, sleepUntil } from "./clock.js";
import { InvalidRequestError } from "./errors.js";
import { type Timeouts, perform } from "./request.js";
import type { Settings } from "./settings.js";
import type { LeaseState, Tenure } from "./tenure.js";
import { jsonCopy } from "./values.js";
import type { Checkpoint, Grant, Mode, Previous } from "./wire/leases.js";

const RENEWAL_POLL_MS = 10;

type Change = (sequence: number, timeouts: Timeouts) => Promise<unknown>;

export class Lease {
  readonly resource: string;
  readonly lease_id: string;
  /** Send this, and `slot`, with every write to a guarded store. A decimal string. */
  readonly fencing_token: string;
  readonly slot: number;
  /** A `shared` holder must not write. */
  readonly mode: Mode;
  /** The lease's paths as the server normalized them, if it named any. */
  readonly paths: readonly string[] | undefined;
  readonly run_id: string | undefined;
  /** With `once`, which attempt at the work this is, from 1. */
  readonly attempt: number | undefined;
  /** What an earlier holder last saved, if anything. */
  readonly checkpoint: Checkpoint | undefined;
  /** The previous holder, and how its lease ended. */
  readonly previous: Previous | undefined;
  /**
   * Aborted when the work must stop: on loss, with a `LeaseLostError`, or by the `signal` given to
   * `hold`. Also once the work has returned, to stop anything that it left running.
   */
  readonly signal: AbortSignal;
  /** With `once`, the JSON value to record in the completion receipt. */
  result: unknown;

  readonly #settings: Settings;
  readonly #tenure: Tenure;
  #sequence = 0;
  #saving: Promise<unknown> = Promise.resolve();

  constructor(settings: Settings, grant: Grant, tenure: Tenure, signal: AbortSignal) {
    this.#settings = settings;
    this.#tenure = tenure;
    this.signal = signal;
    this.resource = grant.resource;
    this.lease_id = grant.lease_id;
    this.fencing_token = grant.fencing_token;
    this.slot = grant.slot;
    this.mode = grant.mode;
    this.paths = grant.paths;
    this.run_id = grant.run_id;
    this.attempt = grant.attempt;
    this.checkpoint = grant.checkpoint;
    this.previous = grant.previous;
  }

  get state(): LeaseState {
    return this.#tenure.state;
  }

  /** Whether to start more work: false from a failed renewal until one succeeds. */
  get safe(): boolean {
    return this.state === "held";
  }

  /** Time to the deadline, which is never later than the server's expiry. */
  get seconds_left(): number {
    return this.#tenure.msLeft() / 1000;
  }

  /**
   * Call before each piece of work. Waits for a renewal that is due or failing, and throws if
   * `signal` is aborted.
   */
  async waitUntilSafe(): Promise<void> {
    const { renewals } = this.#tenure;
    // Always yields, so that a loop with no other I/O still lets renewals run.
    await nextTurn();
    while (this.#tenure.mustWait(renewals)) {
      await sleepUntil(now() + RENEWAL_POLL_MS, this.signal);
    }
    this.signal.throwIfAborted();
  }

  /** Resolves once `signal` is aborted. For work that only has to stay up, such as a leader's. */
  async waitUntilAborted(): Promise<void> {
    if (!this.signal.aborted) await once(this.signal, "abort");
  }

  /** Replaces the metadata that observers see. Throws `LeaseLostError` if the lease has ended. */
  async publish(metadata: Record<string, unknown>): Promise<void> {
    const copy = jsonCopy("metadata", metadata) as typeof metadata | null;
    // The server would read null as "no change".
    if (copy === null) throw new InvalidRequestError("metadata must be an object.", "metadata");
    const tenure = this.#tenure;
    await this.#inTurn(async (_, timeouts) => {
      // Publishing also renews, and a lost lease must not be renewed.
      tenure.throwIfLost();
      const call = renewalCall(this.lease_id, { metadata: copy, signal: tenure.over });
      const reply = await perform(this.#settings, call, timeouts);
      tenure.renewed(now() + reply.seconds_left * 1000, reply.renewable);
    });
  }

  /** Saves JSON for a successor to resume from. Throws `LeaseLostError` if the lease has ended. */
  async saveCheckpoint(data: unknown): Promise<void> {
    // Copy it now, since the caller may change it before it is sent, or between two attempts.
    const copy = jsonCopy("data", data);
    await this.#inTurn((sequence, timeouts) =>
      perform(this.#settings, saveCall(this.lease_id, copy, { sequence }), timeouts),
    );
  }

  /** Lets the next holder start afresh. Throws `LeaseLostError` if the lease has ended. */
  async dropCheckpoint(): Promise<void> {
    await this.#inTurn((sequence, timeouts) =>
      perform(this.#settings, dropCall(this.lease_id, { sequence }), timeouts),
    );
  }

  /** Sends changes one at a time and in order, so STALE can only mean that the lease has ended. */
  #inTurn(change: Change): Promise<void> {
    const changed = this.#saving.then(() => this.#send(change));
    this.#saving = changed.catch(() => undefined);
    return changed;
  }

  async #send(change: Change): Promise<void> {
    const tenure = this.#tenure;
    // The margin between a loss and the deadline is there for a last checkpoint.
    if (tenure.state === "released" || tenure.msLeft() === 0) tenure.over.throwIfAborted();
    const totalMs = Math.min(this.#settings.timeoutMs, tenure.msLeft());
    try {
      // Numbered, so that a save delayed in the network cannot overwrite a later one.
      await change(++this.#sequence, { totalMs });
    } catch (error) {
      tenure.loseIfFinal(error);
      tenure.throwIfLost();
      throw error;
    }
  }
}

/** The leases of `holdAny` or `holdAll`. */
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
