/** What a caller asks of a hold, checked and turned into an acquire's fields. */

import { InvalidRequestError } from "./errors.js";
import type { AcquireOptions, HoldOptions } from "./options.js";
import { runIdFor } from "./periods.js";
import { checkedTiming, type Timing } from "./tenure.js";
import { isGiven, switchOf } from "./values.js";

const LONGEST_MIN_HOLD_SECONDS = 86_400;

export interface Terms {
  request: AcquireOptions;
  timing: Timing;
  once: boolean;
  minHoldSeconds: number | undefined;
}

export function checkedTerms(holdOptions: HoldOptions): Terms {
  const {
    once: given,
    margin_seconds,
    min_hold_seconds,
    ttl_seconds = 60,
    ...options
  } = withRunId(holdOptions);
  const once = switchOf("once", given);
  if (once && (options.mode === "shared" || (options.paths && !options.paths.includes(".")))) {
    throw new InvalidRequestError(
      "A shared lease, or one on paths, cannot complete the whole name, so it cannot have once. " +
        "Give the job a name of its own.",
      "once",
    );
  }
  if (options.max_attempts && !once) {
    throw new InvalidRequestError(
      "max_attempts counts the tries at one job, so it needs once or once_per.",
      "max_attempts",
    );
  }
  // Checked now, since the server sees it only when the work is over.
  const seconds = min_hold_seconds ?? 0;
  if (!(Number.isInteger(seconds) && seconds >= 0 && seconds <= LONGEST_MIN_HOLD_SECONDS)) {
    const message = "min_hold_seconds must be a whole number from 0 to 86400.";
    throw new InvalidRequestError(message, "min_hold_seconds");
  }
  return {
    request: { ...options, ttl_seconds, unless_completed: once || undefined },
    timing: checkedTiming(ttl_seconds, margin_seconds),
    once,
    minHoldSeconds: seconds || undefined,
  };
}

/** The run is named before the wait, which may last into the next period. */
function withRunId({ once_per, ...options }: HoldOptions): Omit<HoldOptions, "once_per"> {
  if (!isGiven(once_per)) return options;
  if (isGiven(options.run_id)) {
    throw new InvalidRequestError("once_per makes the run_id: give only one of them.", "once_per");
  }
  return { ...options, once: true, run_id: runIdFor(once_per) };
}
