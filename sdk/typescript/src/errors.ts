/** Every outcome other than success. None of them ever carries a lease. */

import type { Completion, EndReason } from "./wire/leases.js";
import type { BlockedSlot, Freeze, Holder, Pause } from "./wire/resources.js";

export class FencepostError extends Error {
  override readonly name: string = "FencepostError";
  /** The server's word, if the server gave one. */
  declare status?: string;
  declare retry_after_seconds?: number;
  /** The resource that the server named. For a batch, the one that caused the refusal. */
  declare resource?: string;
  /** The pause in grants that was in the way, if any. */
  declare pause?: Pause;
}

/** Others hold the resource, or it is frozen, and any wait has run out. */
export class DeniedError extends FencepostError {
  override readonly name = "DeniedError";
  holders: Holder[] = [];
  /** Slots that an ended lease keeps empty. */
  blocked: BlockedSlot[] = [];
  /** Names the lists that were cut short: `holders`, `blocked` or both. */
  declare left_out?: string[];
  declare queue_position?: number;
  /** For a batch, the resources that are taken. */
  declare busy?: string[];
  /** The freeze on `resource`, if any. */
  declare frozen?: Freeze;
}

/** The work on this resource, or on this run of it, has already been completed. */
export class CompletedError extends FencepostError {
  override readonly name = "CompletedError";
  /** Absent for a batch or `holdAny`, which has `exhausted` instead. */
  declare receipt: Completion;
  /** For a batch or `holdAny`, the names that used all their attempts without completing. */
  declare exhausted?: string[];
}

/** The work has used all its `max_attempts`, and is not completed. */
export class ExhaustedError extends FencepostError {
  override readonly name = "ExhaustedError";
  declare attempts: number;
}

/** A higher `supersede` number waits for the resource, or has been granted it. */
export class SupersededError extends FencepostError {
  override readonly name = "SupersededError";
  declare superseded_by: number;
}

/** An admin ended the wait. */
export class CancelledError extends FencepostError {
  override readonly name = "CancelledError";
  declare cancel_reason?: string;
}

export type LossReason = EndReason | "deadline" | "max_hold" | "unauthorized" | "not_found";

/** The lease has ended, or can no longer be trusted. Stop the work. */
export class LeaseLostError extends FencepostError {
  override readonly name = "LeaseLostError";
  constructor(
    message: string,
    readonly reason: LossReason = "expired",
  ) {
    super(message);
  }
}

/** The token's lease is not live, or a checkpoint's sequence is below one already saved. */
export class StaleError extends FencepostError {
  override readonly name = "StaleError";
  declare reason?: EndReason;
}

/** The project has spent its units for the month. */
export class QuotaExceededError extends FencepostError {
  override readonly name = "QuotaExceededError";
}

/** Too many calls, and waiting for `Retry-After` would exceed the timeout. Nothing changed. */
export class RateLimitedError extends FencepostError {
  override readonly name = "RateLimitedError";
}

/** No answer came in time. The call may have taken effect: repeat it with this `request_id`. */
export class OutcomeUnknownError extends FencepostError {
  override readonly name = "OutcomeUnknownError";
  declare request_id?: string;
}

/** No connection could be made, so nothing was sent. */
export class UnreachableError extends FencepostError {
  override readonly name = "UnreachableError";
}

/** The resource's holders or its policy have set a different capacity. */
export class CapacityConflictError extends FencepostError {
  override readonly name = "CapacityConflictError";
  declare capacity: number;
}

/** The `request_id` has been used for a different request. */
export class RequestIdConflictError extends FencepostError {
  override readonly name = "RequestIdConflictError";
}

/** A value is out of range or too large. */
export class InvalidRequestError extends FencepostError {
  override readonly name = "InvalidRequestError";
  constructor(
    message: string,
    readonly field?: string,
  ) {
    super(message);
  }
}

/** The API key is wrong, expired or revoked. */
export class UnauthorizedError extends FencepostError {
  override readonly name = "UnauthorizedError";
}

/** The call is outside the key's role or prefix. */
export class ForbiddenError extends FencepostError {
  override readonly name = "ForbiddenError";
}

/** This project has no such lease, key or waiter. */
export class NotFoundError extends FencepostError {
  override readonly name = "NotFoundError";
}

/** The SDK cannot be used in this way. */
export class UnsupportedError extends FencepostError {
  override readonly name = "UnsupportedError";
}

/** Something other than Fencepost answered, or a gateway changed the call on its way. */
export class UnexpectedReplyError extends FencepostError {
  override readonly name = "UnexpectedReplyError";
}

/** The URL, key, timeout or proxy is missing or malformed. Nothing reached the server. */
export class ConfigurationError extends FencepostError {
  override readonly name = "ConfigurationError";
}
