/**
 * Catches work that would not be completed as its author expects: a generator, or an early exit.
 */

import { types } from "node:util";

import { InvalidRequestError, UnsupportedError } from "./errors.js";

const CONSUME_IT = "so its body would run after the release: consume it inside the work.";

export function checkWork(work: unknown): void {
  if (typeof work !== "function") {
    throw new InvalidRequestError("The work must be a function, which hold calls.", "work");
  }
  if (types.isGeneratorFunction(work)) {
    throw new UnsupportedError(`The work is a generator function, ${CONSUME_IT}`);
  }
}

export function refuseGenerator(value: unknown): void {
  if (types.isGeneratorObject(value)) {
    throw new UnsupportedError(`The work returned a generator, ${CONSUME_IT}`);
  }
}

const awaitingCompletion = new Set<{ resource: string }>();

/** Warns if the process exits with 0 before the function that this returns is called. */
export function warnOnExit(resource: string): () => void {
  const job = { resource };
  if (awaitingCompletion.size === 0) process.on("exit", warn);
  awaitingCompletion.add(job);
  return () => {
    awaitingCompletion.delete(job);
    if (awaitingCompletion.size === 0) process.off("exit", warn);
  };
}

function warn(code: number): void {
  if (code !== 0) return;
  for (const { resource } of awaitingCompletion) {
    // Not `emitWarning`, which prints on a later turn of the event loop.
    console.warn(
      `The work on ${JSON.stringify(resource)} is not recorded as completed, and can run again:` +
        " it exited from inside the hold. To complete it, return, await hold and exit afterwards.",
    );
  }
}
