/** Reads a reply as the value or the error that it stands for. */

import * as errors from "./errors.js";
import type { EndReason } from "./wire/leases.js";

type Body = Record<string, unknown>;

const BY_STATUS = new Map<string, new (message: string) => errors.FencepostError>([
  ["DENIED", errors.DeniedError],
  ["COMPLETED", errors.CompletedError],
  ["EXPIRED", errors.LeaseLostError],
  ["STALE", errors.StaleError],
  ["QUOTA_EXCEEDED", errors.QuotaExceededError],
  ["RATE_LIMITED", errors.RateLimitedError],
  ["CAPACITY_CONFLICT", errors.CapacityConflictError],
  ["REQUEST_ID_CONFLICT", errors.RequestIdConflictError],
  ["INVALID_REQUEST", errors.InvalidRequestError],
  ["TOO_LARGE", errors.InvalidRequestError],
  ["UNAUTHORIZED", errors.UnauthorizedError],
  ["FORBIDDEN", errors.ForbiddenError],
  ["NOT_FOUND", errors.NotFoundError],
]);

const DETAILS = ["holders", "busy", "queue_position", "capacity", "reason", "receipt", "field"];

/** `proof` is a field that the success must have, so that another server's 200 is not one. */
export function readReply(response: Response, text: string, proof: string | null): Body {
  const body = parseObject(text);
  if (!response.ok) throw refusal(response, body);
  if (body.status === "EXPIRED" && "renewable" in body) {
    const reason = body.reason as EndReason;
    throw new errors.LeaseLostError(`The lease has ended (${reason}): stop the work.`, reason);
  }
  if (proof !== null && !(proof in body)) throw notFencepost(response);
  return body;
}

/** Failures of DNS, of connecting and of the TLS handshake. After any other, bytes may have gone. */
const BEFORE_SENDING =
  /^(ENOTFOUND|EAI_|ECONNREFUSED|UND_ERR_CONNECT_TIMEOUT|bad port)|CERT|UNABLE_TO_VERIFY|ERR_SSL_(WRONG_VERSION|PACKET_LENGTH)/;

export function noReply(url: string, failure: Error): errors.FencepostError {
  const cause = (failure.cause ?? failure) as NodeJS.ErrnoException;
  const why = cause.code ?? cause.message;
  const advice = `(${why}): check FENCEPOST_URL and that the server is running.`;
  return cause.syscall === "connect" || BEFORE_SENDING.test(why)
    ? new errors.UnreachableError(`Cannot reach ${url} ${advice}`, { cause })
    : new errors.OutcomeUnknownError(`No answer from ${url} ${advice}`, { cause });
}

function parseObject(text: string): Body {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? (value as Body) : {};
  } catch {
    return {};
  }
}

function refusal(response: Response, body: Body): errors.FencepostError {
  const passing = response.status >= 500 || response.status === 408;
  let status: string, message: string;
  if (typeof body.status === "string" && typeof body.message === "string") {
    [status, message] = [body.status, body.message];
  } else if (passing || response.status === 429) {
    // A proxy in front of the server has its own way to say these.
    status = passing ? "UNAVAILABLE" : "RATE_LIMITED";
    message = `${answered(response)}: try again later.`;
  } else {
    return notFencepost(response);
  }
  if (status === "UNAUTHORIZED") message = `${message.replace(/\.$/, "")} (see FENCEPOST_API_KEY).`;

  const kind = passing ? errors.OutcomeUnknownError : BY_STATUS.get(status);
  const error = new (kind ?? errors.FencepostError)(message);
  error.status = status;
  const retryAfter = String(
    typeof body.retry_after_seconds === "number"
      ? body.retry_after_seconds
      : response.headers.get("retry-after"),
  );
  if (/^\d+$/.test(retryAfter)) error.retry_after_seconds = Number(retryAfter);
  const details = Object.entries(body).filter(([name]) => DETAILS.includes(name));
  return Object.assign(error, Object.fromEntries(details));
}

function notFencepost(response: Response): errors.UnexpectedReplyError {
  return new errors.UnexpectedReplyError(
    `${answered(response)}, but not as Fencepost does: check FENCEPOST_URL.`,
  );
}

function answered(response: Response): string {
  return `${new URL(response.url).origin} answered HTTP ${String(response.status)}`;
}
