package fencepost

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var kindByStatus = map[string]error{
	"DENIED":              ErrDenied,
	"COMPLETED":           ErrCompleted,
	"EXHAUSTED":           ErrExhausted,
	"SUPERSEDED":          ErrSuperseded,
	"CANCELLED":           ErrCancelled,
	"EXPIRED":             ErrLeaseLost,
	"STALE":               ErrStale,
	"QUOTA_EXCEEDED":      ErrQuotaExceeded,
	"RATE_LIMITED":        ErrRateLimited,
	"CAPACITY_CONFLICT":   ErrCapacityConflict,
	"REQUEST_ID_CONFLICT": ErrRequestIDConflict,
	"INVALID_REQUEST":     ErrInvalidRequest,
	"TOO_LARGE":           ErrInvalidRequest,
	"UNAUTHORIZED":        ErrUnauthorized,
	"FORBIDDEN":           ErrForbidden,
	"NOT_FOUND":           ErrNotFound,
}

// A gateway's own errors may also have "status" and "message", with a status such as "error" or
// "404".
var statusWord = regexp.MustCompile(`^[A-Z_]+$`)

type refusal struct {
	Status            string        `json:"status"`
	Message           string        `json:"message"`
	Resource          string        `json:"resource"`
	Field             string        `json:"field"`
	Reason            Reason        `json:"reason"`
	Receipt           *Completion   `json:"receipt"`
	Attempts          int           `json:"attempts"`
	Exhausted         []string      `json:"exhausted"`
	SupersededBy      int64         `json:"superseded_by"`
	CancelReason      string        `json:"cancel_reason"`
	Frozen            *Freeze       `json:"frozen"`
	Holders           []Holder      `json:"holders"`
	Blocked           []BlockedSlot `json:"blocked"`
	LeftOut           []string      `json:"left_out"`
	Pause             *Pause        `json:"pause"`
	Busy              []string      `json:"busy"`
	QueuePosition     int           `json:"queue_position"`
	Capacity          int           `json:"capacity"`
	RetryAfterSeconds *uint32       `json:"retry_after_seconds"`
}

// readReply decodes a success into reply, or returns the error that the response stands for.
func readReply(base string, response *http.Response, body []byte, c *call, reply any) error {
	if other := c.subject.mismatch(body); other != "" {
		return newError(ErrUnexpectedReply, "%s answered about %s: a gateway altered the call or mixed up replies; have it pass paths unchanged", base, other)
	}
	if response.StatusCode/100 != 2 {
		err := readRefusal(base, response, body)
		err.httpStatus = response.StatusCode
		return err
	}
	var present map[string]json.RawMessage
	if json.Unmarshal(body, &present) != nil || isNull(present[c.requiredField]) || json.Unmarshal(body, reply) != nil {
		return notFencepost(base, response)
	}
	if renewal, ok := reply.(*Renewal); ok && renewal.Status == "EXPIRED" {
		err := lost(renewal.Reason, "the lease has ended (%s): stop the work", renewal.Reason)
		err.Status = renewal.Status
		return err
	}
	return nil
}

func readRefusal(base string, response *http.Response, body []byte) *Error {
	code := response.StatusCode
	unknown := code >= 500 || code == http.StatusRequestTimeout
	var r refusal
	if json.Unmarshal(body, &r) != nil || !statusWord.MatchString(r.Status) || r.Message == "" {
		// A 5xx, 408 or 429 may come from a proxy, and then has no body from Fencepost.
		r = refusal{Status: "UNAVAILABLE", Message: "try again later"}
		if code == http.StatusTooManyRequests {
			r.Status = "RATE_LIMITED"
		} else if !unknown {
			return notFencepost(base, response)
		}
	}
	err := &Error{
		kind: kindByStatus[r.Status], Message: r.Message, Status: r.Status, Field: r.Field,
		Reason: r.Reason, Receipt: r.Receipt, Attempts: r.Attempts, Holders: r.Holders, Blocked: r.Blocked, Busy: r.Busy,
		QueuePosition: r.QueuePosition, Capacity: r.Capacity, Resource: r.Resource, Pause: r.Pause, LeftOut: r.LeftOut,
		Exhausted: r.Exhausted, SupersededBy: r.SupersededBy, CancelReason: r.CancelReason, Frozen: r.Frozen,
	}
	if unknown {
		err.kind = ErrOutcomeUnknown
	}
	switch err.kind {
	case ErrOutcomeUnknown, ErrRateLimited:
		err.Message = fmt.Sprintf("%s answered HTTP %d: %s", base, code, r.Message)
	case ErrUnauthorized:
		err.Message = strings.TrimSuffix(r.Message, ".") + " (see FENCEPOST_API_KEY)"
	case ErrLeaseLost:
		if r.Reason == "" {
			err.Reason = ReasonExpired
		}
	}
	if r.RetryAfterSeconds != nil {
		err.RetryAfter = time.Duration(*r.RetryAfterSeconds) * time.Second
	} else if seconds, bad := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 32); bad == nil {
		err.RetryAfter = time.Duration(seconds) * time.Second
	} else if err.kind == ErrDenied {
		err.RetryAfter = time.Second
	}
	return err
}

func notFencepost(base string, response *http.Response) *Error {
	return newError(ErrUnexpectedReply, "%s answered HTTP %d, but not as Fencepost does: check FENCEPOST_URL", base, response.StatusCode)
}
