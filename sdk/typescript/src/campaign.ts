/** Leader election: a lease for each term, and a place in the queue between terms. */

import { InvalidRequestError } from "./errors.js";
import { giveBack, type Holding, type Keeper, start } from "./holding.js";
import type { Lease } from "./lease.js";
import type { CampaignOptions } from "./options.js";
import { gather, queueFor } from "./taking.js";
import { checkedTerms } from "./terms.js";

export async function* campaign(
  keeper: Keeper,
  resource: string,
  options: CampaignOptions,
): AsyncGenerator<Lease, void, undefined> {
  if ("wait_seconds" in options) {
    const message = "A campaign takes no wait_seconds: to end it, abort its signal.";
    throw new InvalidRequestError(message, "wait_seconds");
  }
  const terms = checkedTerms({ ...options, wait_seconds: Infinity });
  if (terms.once)
    throw new InvalidRequestError("A campaign has no end, so it cannot have once.", "once");
  for (;;) {
    const [holding] = (await gather(keeper, terms, [queueFor(resource, terms)])) as [Holding];
    try {
      yield start(holding, options.signal);
    } finally {
      holding.tenure.end();
      await giveBack(holding);
    }
  }
}
