/**
 * The state of a held lease. It does no I/O, and checks the clock each time it is read.
 *
 * It cannot stop work that is already running. Only a guard in the store can refuse a late write.
 */

import { now } from "./clock.js";
import {
  InvalidRequestError,
  LeaseLostError,
  type LossReason,
  NotFoundError,
  StaleError,
  UnauthorizedError,
} from "./errors.js";

export type LeaseState = "held" | "uncertain" | "lost" | "released";

export interface Timing {
  ttlMs: number;
  marginMs: number;
  /** The timeout of one renewal. It is short, so that a lost reply leaves time for a retry. */
  attemptMs: number;
}

export function checkedTiming(ttlSeconds: number, marginSeconds = ttlSeconds / 5): Timing {
  if (!(Number.isFinite(ttlSeconds) && ttlSeconds >= 1)) {
    throw new InvalidRequestError("ttl_seconds must be a number, 1 or more.", "ttl_seconds");
  }
  if (!(marginSeconds > 0 && marginSeconds <= ttlSeconds / 2)) {
    throw new InvalidRequestError(
      "margin_seconds must be above 0 and at most half of ttl_seconds, to leave time for a renewal.",
      "margin_seconds",
    );
  }
  const ttlMs = ttlSeconds * 1000;
  const attemptMs = Math.min(Math.max(ttlMs / 6, 500), 6000);
  return { ttlMs, marginMs: marginSeconds * 1000, attemptMs };
}

type LossCause = [reason: LossReason, why: string];
const UNANSWERED: LossCause = ["deadline", "no renewal was answered in time"];
const CAPPED: LossCause = ["max_hold", "it reached its policy's max_hold_seconds"];

export class Tenure {
  #state: LeaseState = "held";
  #pendingLoss = UNANSWERED;
  readonly #over = new AbortController();
  renewals = 0;
  renewAt: number;

  constructor(
    readonly resource: string,
    readonly timing: Timing,
    private deadline: number,
  ) {
    this.renewAt = this.#nextRenewalAt();
  }

  /** Aborted on loss or release, with a `LeaseLostError`. */
  get over(): AbortSignal {
    return this.#over.signal;
  }

  /** Reads the clock, so that the state is right after a pause even before any timer has run. */
  get state(): LeaseState {
    if (!this.over.aborted && now() >= this.lossAt) this.#finish("lost", this.#pendingLoss);
    return this.#state;
  }

  get lossAt(): number {
    return this.deadline - this.timing.marginMs;
  }

  running(): boolean {
    return ["held", "uncertain"].includes(this.state);
  }

  msLeft(): number {
    return Math.max(this.deadline - now(), 0);
  }

  /**
   * Whether work should pause: the lease is uncertain, or a renewal is due. Work that blocks the
   * event loop would starve the renewal. The work waits for only one renewal, because on a slow
   * network the next is due at once.
   */
  mustWait(renewalsSeen: number): boolean {
    const due = this.renewals === renewalsSeen && now() >= this.renewAt;
    return this.state === "uncertain" || (due && this.running());
  }

  #nextRenewalAt(): number {
    return this.deadline - this.timing.ttlMs * (2 / 3 + Math.random() / 30);
  }

  renewed(deadline: number, renewable: boolean): void {
    if (!this.running()) return;
    this.#state = "held";
    this.deadline = Math.max(this.deadline, deadline);
    this.renewals++;
    // Keep renewing a lease at its max_hold_seconds, to learn of a revoke or a raised limit.
    this.renewAt = renewable ? this.#nextRenewalAt() : now() + this.timing.ttlMs / 3;
    this.#pendingLoss = renewable ? UNANSWERED : CAPPED;
  }

  markUncertain(why: string): void {
    if (!this.running()) return;
    this.#state = "uncertain";
    this.#pendingLoss = ["deadline", `it could not be renewed in time. ${why}`];
  }

  lose(reason: LossReason, why: string): void {
    if (this.running()) this.#finish("lost", [reason, why]);
  }

  /** Ends the tenure if the error is one that no retry can mend. */
  loseIfFinal(error: unknown): void {
    if (error instanceof LeaseLostError || error instanceof StaleError) {
      const reason = error.reason ?? "expired";
      this.lose(reason, `the server says that it ended (${reason})`);
    } else if (error instanceof UnauthorizedError) {
      this.lose("unauthorized", error.message);
    } else if (error instanceof NotFoundError) {
      this.lose("not_found", error.message);
    }
  }

  /** The work has stopped, so nothing that happens from now on is a loss. */
  end(): void {
    if (this.running()) this.#finish("released", ["released", "it was released"]);
  }

  throwIfLost(): void {
    if (this.state === "lost") this.over.throwIfAborted();
  }

  #finish(state: LeaseState, [reason, why]: LossCause): void {
    this.#state = state;
    const message = `The lease on ${JSON.stringify(this.resource)} is lost: ${why}`;
    this.#over.abort(new LeaseLostError(message.replace(/\.?$/, "."), reason));
  }
}
