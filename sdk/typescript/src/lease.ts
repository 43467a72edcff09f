/** What the work sees of the lease that it runs under. */

import { setImmediate as nextTurn } from "node:timers/promises";

import { now, sleepUntil } from "./clock.js";
import { leasePath } from "./paths.js";
import { loseIfFinal } from "./renewal.js";
import { identified, perform } from "./request.js";
import type { Settings } from "./settings.js";
import type { LeaseState, Tenure } from "./tenure.js";
import type { Checkpoint, Grant, Previous, Saved } from "./wire/leases.js";

const UNCERTAIN_POLL_MS = 20;

export class Lease {
  readonly resource: string;
  readonly lease_id: string;
  /** Send this, and `slot`, with every write to a guarded store. A decimal string. */
  readonly fencing_token: string;
  readonly slot: number;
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

  /** Call before each piece of work. Waits while uncertain, and throws if `signal` is aborted. */
  async waitUntilSafe(): Promise<void> {
    // Always yields, so that a loop with no other I/O still lets renewals run.
    await nextTurn();
    while (this.state === "uncertain") await sleepUntil(now() + UNCERTAIN_POLL_MS, this.signal);
    this.signal.throwIfAborted();
  }

  /** Saves JSON for a successor to resume from. Throws `LeaseLostError` if the lease has ended. */
  async saveCheckpoint(data: unknown): Promise<void> {
    // Copied now: the caller may change it before its turn, or between two attempts.
    const copy: unknown = JSON.parse(JSON.stringify(data ?? null));
    // One at a time, so that STALE can only mean that the lease has ended.
    const saved = this.#saving.then(() => this.#save(copy));
    this.#saving = saved.catch(() => undefined);
    await saved;
  }

  async #save(data: unknown): Promise<void> {
    const tenure = this.#tenure;
    // The margin between a loss and the deadline is there for a last checkpoint.
    if (tenure.state === "released" || tenure.msLeft() === 0) tenure.over.throwIfAborted();
    // Numbered, so that a save delayed in the network cannot overwrite a later one.
    const fields = identified({ data, sequence: ++this.#sequence });
    const path = leasePath(this.lease_id, "checkpoint");
    try {
      await perform<Saved>(
        this.#settings,
        { method: "PUT", path, proof: "fencing_token", fields },
        { totalMs: Math.min(this.#settings.timeoutMs, tenure.msLeft()) },
      );
    } catch (error) {
      loseIfFinal(tenure, error);
      tenure.throwIfLost();
      throw error;
    }
  }
}
