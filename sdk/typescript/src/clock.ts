/** A monotonic clock, in milliseconds, that on Linux and macOS counts system sleep. */

import { uptime } from "node:os";

/** Timers stop while the machine sleeps, so a long wait is cut into pieces that read the clock. */
export const TICK_MS = 1000;

// Node.js's monotonic clock counts system sleep on macOS, but not on Linux. There, sleep is
// measured by how far the uptime, which is coarse, has run ahead of that clock. The readings here
// and in `now` are ordered so that a pause between them is not mistaken for sleep.
const countsSleep = process.platform === "linux";
const uptimeOffset = countsSleep ? -performance.now() + uptime() * 1000 : 0;
let sleptMs = 0;
let wallOffset = Infinity;

export function now(): number {
  // Reading the uptime is slow, so read it only after the wall clock has jumped, as it does in a
  // sleep.
  const offset = Date.now() - performance.now();
  if (countsSleep && Math.abs(offset - wallOffset) > 20) {
    wallOffset = offset;
    const gap = uptime() * 1000 - performance.now() - uptimeOffset;
    if (gap > sleptMs + 50) sleptMs = gap;
  }
  return performance.now() + sleptMs;
}

/** Resolves at `time`, or rejects with the signal's reason. */
export async function sleepUntil(time: number, signal?: AbortSignal): Promise<void> {
  for (let left = time - now(); left > 0 && !signal?.aborted; left = time - now()) {
    await new Promise<void>((resolve) => {
      const wake = () => {
        clearTimeout(timer);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(left, TICK_MS));
      signal?.addEventListener("abort", wake);
    });
  }
  signal?.throwIfAborted();
}
