/** Renews all of a client's held leases, and watches their deadlines, with one timer. */

import { manyCall, renewalCall } from "./calls.js";
import { now, TICK_MS } from "./clock.js";
import { FencepostError } from "./errors.js";
import { attempt, type Call, Retries } from "./request.js";
import type { Settings } from "./settings.js";
import type { Tenure } from "./tenure.js";
import type { Renewal, RenewalEntry, Renewals, Timed } from "./wire/leases.js";

const LEASES_PER_CALL = 500;
/** A lease this close to being due joins a call that is due, so renewals gather into few calls. */
const NEARLY_DUE_SHARE_OF_TTL = 1 / 6;
/** Retries are rounded up to this, so that thousands of them share their wake-ups. */
const RETRY_STEP_MS = 50;

interface Hold {
  readonly leaseId: string;
  readonly tenure: Tenure;
  sending: boolean;
  retry?: { at: number; retries: Retries };
  /** Set while the lease is being renewed alone. Retries repeat this call until one succeeds. */
  ownCall?: Call<Renewal & Timed>;
}

const dueAt = (hold: Hold) => hold.retry?.at ?? hold.tenure.renewAt;
const earliestAt = (hold: Hold) =>
  hold.retry?.at ?? hold.tenure.renewAt - hold.tenure.timing.ttlMs * NEARLY_DUE_SHARE_OF_TTL;

export class Scheduler {
  readonly #settings: Settings;
  readonly #holds = new Set<Hold>();
  #timer: NodeJS.Timeout | undefined;
  #wakeAt = Infinity;
  readonly #groupCalls = new Set<AbortController>();

  constructor(settings: Settings) {
    this.#settings = settings;
  }

  /** Keeps the lease alive until its tenure is over. */
  add(leaseId: string, tenure: Tenure): void {
    const hold = { leaseId, tenure, sending: false };
    this.#holds.add(hold);
    tenure.over.addEventListener("abort", () => {
      this.#remove(hold);
    });
    this.#wakeFor(hold);
  }

  #remove(hold: Hold): void {
    this.#holds.delete(hold);
    if (this.#holds.size > 0) return;
    // Nothing may keep the process alive.
    clearTimeout(this.#timer);
    this.#wakeAt = Infinity;
    for (const call of this.#groupCalls) call.abort();
  }

  #wakeFor(hold: Hold): void {
    const time = Math.min(hold.tenure.lossAt, hold.sending ? Infinity : dueAt(hold));
    if (time >= this.#wakeAt || !this.#holds.has(hold)) return;
    this.#wakeAt = time;
    this.#sleep();
  }

  #sleep(): void {
    const wake = () => {
      if (now() < this.#wakeAt) this.#sleep();
      else this.#act();
    };
    clearTimeout(this.#timer);
    this.#timer = setTimeout(wake, Math.min(Math.max(this.#wakeAt - now(), 0), TICK_MS));
  }

  /** Signals the losses and starts the calls that are due. It waits for none of them. */
  #act(): void {
    const time = now();
    const ready = [...this.#holds].filter(
      (hold) => hold.tenure.running() && !hold.sending && earliestAt(hold) <= time,
    );
    const together = ready.filter((hold) => !hold.ownCall);
    for (const hold of ready) if (hold.ownCall && dueAt(hold) <= time) void this.#sendAlone(hold);
    if (together.some((hold) => dueAt(hold) <= time)) {
      while (together.length > 0) this.#send(together.splice(0, LEASES_PER_CALL));
    }
    this.#wakeAt = Infinity;
    for (const hold of this.#holds) this.#wakeFor(hold);
  }

  #send(group: Hold[]): void {
    for (const hold of group) hold.sending = true;
    if (group.length > 1) void this.#sendTogether(group);
    else void this.#sendAlone(group[0] as Hold);
  }

  async #sendAlone(hold: Hold): Promise<void> {
    const { leaseId, tenure } = hold;
    if (!tenure.running()) return;
    hold.sending = true;
    try {
      hold.ownCall ??= renewalCall(leaseId, { signal: tenure.over });
      const { reply, sentAt } = await attempt(
        this.#settings,
        hold.ownCall,
        tenure.timing.attemptMs,
      );
      this.#renewed(hold, reply, sentAt);
    } catch (error) {
      this.#failed([hold], error);
    }
  }

  async #sendTogether(group: Hold[]): Promise<void> {
    const cancel = new AbortController();
    this.#groupCalls.add(cancel);
    try {
      const leaseIds = group.map((hold) => hold.leaseId);
      const call = manyCall<Renewals>("renew", leaseIds, { signal: cancel.signal });
      const timeoutMs = Math.min(...group.map((hold) => hold.tenure.timing.attemptMs));
      const { reply, sentAt } = await attempt(this.#settings, call, timeoutMs);
      group.forEach((hold, index) => {
        this.#readEntry(hold, reply.leases[index], sentAt);
      });
    } catch (error) {
      this.#failed(group, error);
    } finally {
      this.#groupCalls.delete(cancel);
    }
  }

  #readEntry(hold: Hold, entry: RenewalEntry | undefined, sentAt: number): void {
    if (entry?.status === "RENEWED") {
      this.#renewed(hold, entry, sentAt);
    } else if (entry?.status === "EXPIRED") {
      hold.tenure.lose(entry.reason, `the server says that it ended (${entry.reason})`);
    } else if (entry?.status === "NOT_FOUND") {
      hold.tenure.lose("not_found", entry.message);
    } else {
      // A single renewal waits for the resource's lock, or gets the reason for the refusal, without
      // delaying other leases.
      void this.#sendAlone(hold);
    }
  }

  #renewed(hold: Hold, { valid_for_ms, renewable }: Renewal, sentAt: number): void {
    hold.tenure.renewed(sentAt + valid_for_ms, renewable);
    hold.sending = false;
    hold.retry = hold.ownCall = undefined;
    this.#wakeFor(hold);
  }

  #failed(group: Hold[], error: unknown): void {
    if (!(error instanceof FencepostError)) {
      const why = `its renewals stopped (${String(error)})`;
      for (const hold of group) hold.tenure.lose("deadline", why);
      return;
    }
    // Give the whole group the same retry time, so that it is retried in one call.
    const retries = group.find((hold) => hold.retry)?.retry?.retries ?? new Retries(this.#settings);
    const at = Math.ceil(retries.nextAttemptAt(error) / RETRY_STEP_MS) * RETRY_STEP_MS;
    for (const hold of group) {
      hold.tenure.loseIfFinal(error);
      hold.tenure.markUncertain(error.message);
      hold.sending = false;
      hold.retry = { at, retries };
      this.#wakeFor(hold);
    }
  }
}
