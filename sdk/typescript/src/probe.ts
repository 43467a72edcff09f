/** Detects a node that hangs during a long wait, when a healthy node is silent too. */

import type { Address, Outgoing } from "./addresses.js";

const INTERVAL_MS = 3000;
const TIMEOUT_MS = 3000;
const REQUEST: Outgoing = { method: "GET", headers: {}, body: null, redirect: "manual" };

/** While calls wait on a node, asks its `/healthz`, which costs no unit. */
export class Probe {
  readonly #waiting = new Set<() => void>();
  #isRunning = false;

  constructor(private readonly address: Address) {}

  /** Calls `hangUp` if the node stops answering. Returns a function that stops watching. */
  watch(hangUp: () => void): () => void {
    this.#waiting.add(hangUp);
    if (!this.#isRunning) this.#checkLater();
    return () => this.#waiting.delete(hangUp);
  }

  #checkLater(): void {
    this.#isRunning = this.#waiting.size > 0;
    if (this.#isRunning) setTimeout(() => void this.#check(), INTERVAL_MS).unref();
  }

  async #check(): Promise<void> {
    if (this.#waiting.size > 0 && !(await this.#answers())) {
      for (const hangUp of this.#waiting) hangUp();
    }
    this.#checkLater();
  }

  async #answers(): Promise<boolean> {
    try {
      const url = new URL(`${this.address.url}/healthz`);
      const response = await this.address.fetch(url, REQUEST, AbortSignal.timeout(TIMEOUT_MS));
      await response.text();
      // A 4xx counts as healthy, since a gateway may not pass this route.
      return response.status < 500;
    } catch {
      return false;
    }
  }
}
