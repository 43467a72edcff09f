/** Turns a request that got no reply into the matching error, and warns of handled errors. */

import type { Address } from "./addresses.js";
import * as errors from "./errors.js";

// After any failure but these, bytes may have reached the server.
const NOT_CONNECTED = /^(ENOTFOUND|EAI_|ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT|bad port|Proxy resp)/;
const TLS_FAILED = /CERT|UNABLE_TO_VERIFY|UND_ERR_PRX_TLS|ERR_SSL_(WRONG_VERSION|PACKET_LENGTH)/;

export function noReply({ isLoopback, url }: Address, failure: Error): errors.FencepostError {
  const cause = rootCause(failure);
  if (/^Proxy .*\(407\)/.test(cause.message)) {
    return new errors.ConfigurationError(
      `The proxy for ${url} answered 407: check the user and password in the proxy variables.`,
    );
  }
  const why = reason(cause);
  const check = isLoopback
    ? "FENCEPOST_URL and that the server is running"
    : "FENCEPOST_URL, that the server is running, and any proxy variables";
  const problem = `${url} (${why}): check ${check}.`;
  // In a badly escaped proxy variable, the host that was looked up can be part of the password.
  if (cause.syscall === "getaddrinfo" && !cause.message.endsWith(` ${new URL(url).hostname}`)) {
    return new errors.UnreachableError(`Cannot reach the proxy for ${problem}`);
  }
  return cause.syscall === "connect" || NOT_CONNECTED.test(why) || TLS_FAILED.test(why)
    ? new errors.UnreachableError(`Cannot reach ${problem}`, { cause })
    : new errors.OutcomeUnknownError(`No answer from ${problem}`, { cause });
}

/** A wrong certificate or scheme, which no wait will mend. */
export function isTlsFailure(error: errors.FencepostError): boolean {
  return error instanceof errors.UnreachableError && TLS_FAILED.test(reason(rootCause(error)));
}

/** Warns of an error that the client handles and does not throw. */
export function warn(what: string, error: Error): void {
  process.emitWarning(`${what} ${error.message}`, "FencepostWarning");
}

function rootCause(error: Error): NodeJS.ErrnoException {
  return error.cause ? rootCause(error.cause as Error) : error;
}

function reason({ code, message }: NodeJS.ErrnoException): string {
  return typeof code === "string" && code !== "UND_ERR_ABORTED" ? code : message;
}
