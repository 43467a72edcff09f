/** Turns a reply into a value or an error, after checking that it is about what was asked. */

import type { Address, Incoming } from "./addresses.js";
import * as errors from "./errors.js";
import type { EndReason } from "./wire/leases.js";

type Body = Record<string, unknown>;

const BY_STATUS = new Map<string, new (message: string) => errors.FencepostError>([
  ["DENIED", errors.DeniedError],
  ["COMPLETED", errors.CompletedError],
  ["EXHAUSTED", errors.ExhaustedError],
  ["SUPERSEDED", errors.SupersededError],
  ["CANCELLED", errors.CancelledError],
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

const DETAILS = [
  "resource",
  "holders",
  "blocked",
  "left_out",
  "pause",
  "busy",
  "queue_position",
  "capacity",
  "reason",
  "receipt",
  "attempts",
  "frozen",
  "exhausted",
  "superseded_by",
  "cancel_reason",
  "field",
];

/** The subject of a call. The reply's fields of the same names must match. */
export interface Echoes {
  resource?: string;
  resources?: string[];
  /** A batch with a count gives from 1 to that many different names, in the order asked. */
  someOf?: { resources: string[]; count: number };
  lease_id?: string;
  lease_ids?: string[];
  /** What the name in each row of a list must start with. */
  prefix?: string;
}

const httpStatuses = new WeakMap<object, number>();

/** The HTTP status of the refusal that an error stands for. */
export function httpStatusOf(error: unknown): number | undefined {
  return error instanceof errors.FencepostError ? httpStatuses.get(error) : undefined;
}

/** A success must have `requiredField`, so that a 200 from some other server is refused. */
export function readReply(
  { url }: Address,
  response: Incoming,
  text: string,
  { requiredField, echoes = {} }: { requiredField: string | null; echoes?: Echoes },
): Body {
  const body = parseObject(text);
  checkSubject(url, echoes, body);
  if (!response.ok) {
    const error = refusal(url, response, body);
    httpStatuses.set(error, response.status);
    throw error;
  }
  if (body.status === "EXPIRED" && "renewable" in body) {
    const reason = body.reason as EndReason;
    throw new errors.LeaseLostError(`The lease has ended (${reason}): stop the work.`, reason);
  }
  if (requiredField !== null && !(requiredField in body)) throw notFencepost(url, response);
  return body;
}

function checkSubject(url: string, { prefix, someOf, ...echoes }: Echoes, body: Body): void {
  if (prefix) checkPrefix(url, prefix, body.leases ?? body.resources);
  const rows = Array.isArray(body.leases) ? (body.leases as (Body | null)[]) : undefined;
  if (someOf && rows) checkChoice(url, someOf, rows);
  const subjects: (Body | null)[] = [
    {
      ...body,
      resources: rows?.map((row) => row?.resource),
      lease_ids: rows?.map((row) => row?.lease_id) ?? body.leases,
    },
    ...(rows ?? []),
  ];
  for (const [field, asked] of Object.entries(echoes)) {
    const isId = field === "lease_id" || field === "lease_ids";
    const spelling = (value: unknown) => (isId ? uuidDigits(String(value)) : JSON.stringify(value));
    for (const subject of subjects) {
      const found = subject?.[field];
      if (found === undefined || spelling(found) === spelling(asked)) continue;
      // A lease_id is a secret, so it stays out of the message.
      const other = isId ? "another lease" : `${spelling(found)}, not ${spelling(asked)}`;
      throw new errors.UnexpectedReplyError(
        `${url} answered about ${other}: a gateway altered the call or mixed up replies.` +
          " Have it pass paths unchanged.",
      );
    }
  }
}

function checkChoice(url: string, asked: Required<Echoes>["someOf"], rows: (Body | null)[]): void {
  const names = rows.map((row) => row?.resource);
  const places = names.map((name) => asked.resources.indexOf(name as string));
  const inOrder = places.every((place, index) => place > (places[index - 1] ?? -1));
  if (inOrder && rows.length >= 1 && rows.length <= asked.count) return;
  throw new errors.UnexpectedReplyError(
    `${url} answered about ${JSON.stringify(names)}, not up to ${String(asked.count)} of the names` +
      " asked for: a gateway altered the call or mixed up replies.",
  );
}

function checkPrefix(url: string, prefix: string, rows: unknown): void {
  for (const row of Array.isArray(rows) ? (rows as (Body | null)[]) : []) {
    const name = String(row?.resource);
    if (name.startsWith(prefix)) continue;
    throw new errors.UnexpectedReplyError(
      `${url} answered about ${JSON.stringify(name)}, which is not under` +
        ` ${JSON.stringify(prefix)}: a gateway altered the call or mixed up replies.`,
    );
  }
}

function uuidDigits(text: string): string {
  return text.toLowerCase().replace(/urn:uuid:|[-{}\s]/g, "");
}

function parseObject(text: string): Body {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === "object" && value !== null ? (value as Body) : {};
  } catch {
    return {};
  }
}

function refusal(url: string, response: Incoming, body: Body): errors.FencepostError {
  const passing = response.status >= 500 || response.status === 408;
  let status: string, message: string;
  // A gateway's own errors may also have these fields, with a status such as "error" or "404".
  if (
    typeof body.status === "string" &&
    /^[A-Z_]+$/.test(body.status) &&
    typeof body.message === "string"
  ) {
    [status, message] = [body.status, body.message];
  } else if (passing || response.status === 429) {
    // A 5xx, 408 or 429 may come from a proxy, and then has no body from Fencepost.
    status = passing ? "UNAVAILABLE" : "RATE_LIMITED";
    message = `${answered(url, response)}: try again later.`;
  } else {
    return notFencepost(url, response);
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

function notFencepost(url: string, response: Incoming): errors.UnexpectedReplyError {
  return new errors.UnexpectedReplyError(
    `${answered(url, response)}, but not as Fencepost does: check FENCEPOST_URL.`,
  );
}

function answered(url: string, response: Incoming): string {
  return `${url} answered HTTP ${String(response.status)}`;
}
