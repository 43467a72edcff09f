package fencepost

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// The outcomes other than success, for [errors.Is]. None of them comes with a lease.
var (
	// ErrDenied means that others hold the resource, or it is frozen, and any wait has run out.
	ErrDenied = errors.New("fencepost: denied")
	// ErrCompleted means that the work has been done already. See [Error.Receipt], or for a
	// batch [Error.Exhausted].
	ErrCompleted = errors.New("fencepost: already completed")
	// ErrExhausted means that the work has used all its MaxAttempts, and is not completed. See
	// [Error.Attempts].
	ErrExhausted = errors.New("fencepost: attempts exhausted")
	// ErrSuperseded means that a higher Supersede number waits for the resource, or has been granted
	// it. See [Error.SupersededBy].
	ErrSuperseded = errors.New("fencepost: superseded")
	// ErrCancelled means that an admin ended the wait. See [Error.CancelReason].
	ErrCancelled = errors.New("fencepost: wait cancelled")
	// ErrLeaseLost means that the lease has ended, or can no longer be trusted. See [Error.Reason].
	ErrLeaseLost = errors.New("fencepost: lease lost")
	// ErrStale means that a token's lease is not live, or that a later checkpoint has been saved.
	ErrStale = errors.New("fencepost: stale")
	// ErrQuotaExceeded means that the project has spent its units for the month.
	ErrQuotaExceeded = errors.New("fencepost: quota exceeded")
	// ErrRateLimited means that there were too many calls, and that waiting for Retry-After would
	// exceed the call's timeout.
	ErrRateLimited = errors.New("fencepost: rate limited")
	// ErrOutcomeUnknown means that the call got no answer, and may have taken effect. To find out,
	// repeat it with [Error.RequestID].
	ErrOutcomeUnknown = errors.New("fencepost: outcome unknown")
	// ErrUnreachable means that no connection could be made, so nothing was sent.
	ErrUnreachable = errors.New("fencepost: unreachable")
	// ErrCapacityConflict means that the resource's holders or its policy have set a different
	// capacity.
	ErrCapacityConflict = errors.New("fencepost: capacity conflict")
	// ErrRequestIDConflict means that the request id has been used for a different request.
	ErrRequestIDConflict = errors.New("fencepost: request id conflict")
	// ErrInvalidRequest means that a value is malformed, out of range or too large.
	ErrInvalidRequest = errors.New("fencepost: invalid request")
	// ErrUnauthorized means that the API key is wrong, expired or revoked.
	ErrUnauthorized = errors.New("fencepost: unauthorized")
	// ErrForbidden means that the call is outside the key's role or prefix.
	ErrForbidden = errors.New("fencepost: forbidden")
	// ErrNotFound means that the project has no such lease, key or waiter.
	ErrNotFound = errors.New("fencepost: not found")
	// ErrUnsupported means that the SDK cannot be used in this way. No call in Go returns it. It also
	// matches [errors.ErrUnsupported].
	ErrUnsupported = fmt.Errorf("fencepost: %w", errors.ErrUnsupported)
	// ErrUnexpectedReply means that something other than Fencepost answered, or that a gateway
	// altered the call.
	ErrUnexpectedReply = errors.New("fencepost: unexpected reply")
	// ErrConfiguration means that the URL, key, timeout, proxy or time zone is missing or malformed.
	ErrConfiguration = errors.New("fencepost: bad configuration")
)

// An Error has the details of an outcome, for [errors.As]. Fields that do not apply are zero.
type Error struct {
	// Message gives the cause, and what to do.
	Message string
	// Status is the server's word for a refusal, such as "DENIED".
	Status string
	// RetryAfter is how long the server asks the caller to wait.
	RetryAfter time.Duration
	// RequestID is the id to repeat after [ErrOutcomeUnknown].
	RequestID string
	// Field names the invalid value, in the API's spelling.
	Field string
	// Reason says why a lease was lost, or is stale.
	Reason Reason
	// Receipt describes the completed work. It is nil for a batch.
	Receipt *Completion
	// Attempts is how often the exhausted work has been tried.
	Attempts int
	// Exhausted lists, for a batch's [ErrCompleted], the resources that used all their attempts
	// without completing.
	Exhausted []string
	// SupersededBy is the higher number.
	SupersededBy int64
	// CancelReason is the reason given by the admin who ended the wait.
	CancelReason string
	// Frozen is the freeze on the Resource of a denied call, if any.
	Frozen *Freeze
	// Holders are the first leases that stand in the way of a denied call.
	Holders []Holder
	// Blocked are the slots that ended leases keep empty, for a denied call.
	Blocked []BlockedSlot
	// LeftOut names the lists that were cut short: "holders", "blocked" or both.
	LeftOut []string
	// Pause is the pause in grants that caused the refusal, if any.
	Pause *Pause
	// Busy lists the resources of a denied batch that are taken.
	Busy []string
	// QueuePosition is a denied caller's place in the queue, from 1.
	QueuePosition int
	// Capacity is the resource's actual capacity, after [ErrCapacityConflict].
	Capacity int
	// Resource is the resource that the server named. For a batch, it is the resource that caused the
	// refusal.
	Resource string

	kind       error
	cause      error
	httpStatus int // zero if no reply came
}

// Error returns the message, with the package's name before it.
func (e *Error) Error() string { return "fencepost: " + e.Message }

// Is reports whether target is the outcome that e stands for, such as [ErrDenied].
func (e *Error) Is(target error) bool { return errors.Is(e.kind, target) }

// Unwrap returns the error behind e, such as one of the network, or nil.
func (e *Error) Unwrap() error { return e.cause }

func newError(kind error, format string, args ...any) *Error {
	return &Error{kind: kind, Message: fmt.Sprintf(format, args...)}
}

func invalid(field, format string, args ...any) *Error {
	err := newError(ErrInvalidRequest, format, args...)
	err.Field = field
	return err
}

func lost(reason Reason, format string, args ...any) *Error {
	err := newError(ErrLeaseLost, format, args...)
	err.Reason = reason
	return err
}

func (e *Error) causedBy(cause error) *Error {
	e.cause = cause
	return e
}

// details returns err as an *Error, or a blank Error for any other type. It does not unwrap,
// because a context's error can wrap the loss of a different lease.
func details(err error) *Error {
	if ours, ok := err.(*Error); ok {
		return ours
	}
	return &Error{}
}

func is(err, kind error) bool { return details(err).kind == kind }

// isTransient reports whether another attempt could succeed. A gateway that answers in the server's
// place may have lost its route for a while.
func isTransient(err error) bool {
	return is(err, ErrOutcomeUnknown) || is(err, ErrUnreachable) || is(err, ErrRateLimited) || is(err, ErrUnexpectedReply)
}

// contextError matches both the context's error and its cause. It is nil for a live context.
func contextError(ctx context.Context) error {
	err := ctx.Err()
	if cause := context.Cause(ctx); err != nil && cause != err {
		return fmt.Errorf("%w: %w", err, cause)
	}
	return err
}
