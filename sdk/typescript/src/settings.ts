/** Where the server is, and how to talk to it. */

import { Addresses } from "./addresses.js";
import { ConfigurationError } from "./errors.js";
import type { ClientOptions } from "./options.js";

export class Settings {
  readonly addresses: Addresses;
  readonly timeoutMs: number;
  readonly #apiKey: string;

  constructor({ url, api_key, timeout_seconds = 15, ...unknown }: ClientOptions) {
    this.#apiKey = (api_key ?? process.env.FENCEPOST_API_KEY ?? "").trim();
    this.timeoutMs = timeout_seconds * 1000;

    const [misspelt] = Object.keys(unknown);
    if (misspelt !== undefined) {
      throw new ConfigurationError(
        `Unknown option ${misspelt}: use url, api_key or timeout_seconds.`,
      );
    }
    this.addresses = new Addresses(
      String(url ?? (process.env.FENCEPOST_URL || "http://127.0.0.1:8080")),
    );
    // The error never quotes the key.
    if (!/^[!-~]*$/.test(this.#apiKey)) {
      throw new ConfigurationError(
        "The API key has characters that no key has: check FENCEPOST_API_KEY or the api_key option.",
      );
    }
    if (!(Number.isFinite(this.timeoutMs) && this.timeoutMs > 0)) {
      throw new ConfigurationError("timeout_seconds must be a finite number above 0.");
    }
  }

  authorization(): Record<string, string> {
    if (!this.#apiKey) {
      throw new ConfigurationError("No API key: set FENCEPOST_API_KEY or pass api_key.");
    }
    return { authorization: `Bearer ${this.#apiKey}` };
  }
}
