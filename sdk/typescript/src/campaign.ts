/** Leader election: a lease for each term, and a place in the queue between terms. */

import { InvalidRequestError } from "./errors.js";
import { giveBack, type Keeper, start, take } from "./holding.js";
import type { Lease } from "./lease.js";
import type { CampaignOptions } from "./options.js";
import { checkedTiming } from "./tenure.js";

export async function* campaign(
  keeper: Keeper,
  resource: string,
  { margin_seconds, ttl_seconds = 60, ...options }: CampaignOptions,
): AsyncGenerator<Lease, void, undefined> {
  if ("wait_seconds" in options) {
    const message = "A campaign takes no wait_seconds: to end it, abort its signal.";
    throw new InvalidRequestError(message, "wait_seconds");
  }
  const timing = checkedTiming(ttl_seconds, margin_seconds);
  const request = { ...options, resource, ttl_seconds, wait_seconds: Infinity };
  for (;;) {
    const holding = await take(keeper, request, timing);
    try {
      yield start(holding, options.signal);
    } finally {
      holding.tenure.end();
      await giveBack(holding);
    }
  }
}
