/** The nodes that a URL lists, and which of them the client is using. */

import type * as undici from "undici";

import { ConfigurationError } from "./errors.js";
import { Probe } from "./probe.js";

const MAX_ADDRESSES = 16;
/** A comma that no scheme follows may be part of a path. */
const SEPARATOR = /[,\s]+(?=https?:\/\/)/i;
/**
 * Keeps a connect under 2 s, so that a dead host leaves time for the next. undici can be 500 ms
 * late.
 */
const CONNECT_MS = 1500;
/** Matches a host as `URL` normalizes it: ::ffff:127.0.0.1 becomes ::ffff:7f00:1. */
const LOOPBACK = /^(localhost\.?|127(\.\d+){3}|\[::1\]|\[::ffff:7f\w\w:\w+\])$/;
const PROXY_VARIABLES = ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"];

export interface Outgoing {
  method: string;
  headers: Record<string, string>;
  body: string | null;
  redirect: "manual";
}

export interface Incoming {
  status: number;
  ok: boolean;
  headers: { get(name: string): string | null };
  text(): Promise<string>;
}

export class Address {
  /** A loopback server is reached directly. For any other, undici reads the proxy variables. */
  readonly isLoopback: boolean;
  readonly probe: Probe = new Probe(this);
  readonly #mayBeProxied: boolean;
  readonly #connect: { timeout: number } | undefined;
  #dispatcher: undici.Dispatcher | undefined;

  constructor(
    readonly url: string,
    connectMs: number | undefined,
  ) {
    this.isLoopback = LOOPBACK.test(new URL(url).hostname);
    this.#mayBeProxied = !this.isLoopback && PROXY_VARIABLES.some((name) => process.env[name]);
    this.#connect = connectMs ? { timeout: connectMs } : undefined;
  }

  /**
   * Node's own `fetch` can neither use a proxy nor limit the time to connect. undici can, but it is
   * large, so it is loaded only when one of those may be needed.
   */
  async fetch(url: URL, request: Outgoing, signal: AbortSignal): Promise<Incoming> {
    if (!this.#mayBeProxied && !this.#connect) return fetch(new Request(url, request), { signal });
    const library = await import("undici");
    this.#dispatcher ??= this.#newDispatcher(library);
    return library.fetch(url, { ...request, signal, dispatcher: this.#dispatcher });
  }

  #newDispatcher({ Agent, EnvHttpProxyAgent }: typeof undici): undici.Dispatcher {
    const connect = this.#connect;
    if (!this.#mayBeProxied) return new Agent({ connect });
    try {
      // Many proxies tunnel only to port 443, so an http:// call is sent to the proxy as it is.
      return new EnvHttpProxyAgent({ connect, proxyTls: connect, proxyTunnel: false });
    } catch {
      // undici's error is left out, because it can quote a password.
      throw new ConfigurationError(
        "undici cannot use the proxy variables: check that each proxy looks like http://host:port.",
      );
    }
  }
}

export class Addresses {
  readonly #all: Address[];
  #moves = 0;

  constructor(text: string) {
    const urls = urlsIn(text);
    this.#all = urls.map((url) => new Address(url, urls.length > 1 ? CONNECT_MS : undefined));
  }

  get count(): number {
    return this.#all.length;
  }

  /** The address to use, and the count of moves so far, to pass to `moveOn`. */
  current(): [address: Address, moves: number] {
    return [this.#all[this.#moves % this.count] as Address, this.#moves];
  }

  /** Moves to the next address, unless another call has moved on since `current`. */
  moveOn(moves: number): void {
    if (this.#moves === moves) this.#moves++;
  }
}

function urlsIn(text: string): string[] {
  const parts = text.replace(/^[,\s]+|[,\s]+$/g, "").split(SEPARATOR);
  const urls = [...new Set(parts.map((part) => part.replace(/\/+$/, "")))];
  // Errors never quote the text, because a key may have been pasted in its place.
  const check = "check FENCEPOST_URL or the url option.";
  if (!urls.every(isServerUrl)) {
    const each = text.includes(",") ? ", and each address needs its own http:// or https://" : "";
    throw new ConfigurationError(
      `The URL must look like https://host[:port], with no user or query${each}: ${check}`,
    );
  }
  if (urls.length > MAX_ADDRESSES) {
    throw new ConfigurationError(
      `The URL can list at most ${String(MAX_ADDRESSES)} addresses: ${check}`,
    );
  }
  return urls;
}

function isServerUrl(text: string): boolean {
  return /^https?:\/\/[^@?#/,\s]+(\/[^@?#]*)?$/i.test(text) && URL.canParse(text);
}
