package fencepost

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// A subject is what a call asks about. A reply about anything else is refused.
type subject struct {
	resource string
	leaseID  string
	// prefix is what the name in each row of a list starts with.
	prefix string
	// rows are the subjects of the reply's leases, in order, for a call on several.
	rows []subject
	// count, unless it is zero, lets the reply have only some of the rows: from 1 to this many.
	count int
}

// An echo is what a reply says that it is about.
type echo struct {
	Resource  *string `json:"resource"`
	LeaseID   *string `json:"lease_id"`
	Leases    []echo  `json:"leases"`
	Resources []echo  `json:"resources"`
}

// mismatch describes the other thing that a reply is about, or returns "".
func (s subject) mismatch(body []byte) string {
	var reply echo
	// A body that cannot be parsed passes here, and is refused when the reply is decoded.
	_ = json.Unmarshal(body, &reply)
	return s.compare(reply)
}

func (s subject) compare(reply echo) string {
	if s.resource != "" && reply.Resource != nil && *reply.Resource != s.resource {
		return fmt.Sprintf("%q, not %q", *reply.Resource, s.resource)
	}
	for _, row := range slices.Concat(reply.Leases, reply.Resources) {
		if row.Resource != nil && !strings.HasPrefix(*row.Resource, s.prefix) {
			return fmt.Sprintf("%q, which is not under %q", *row.Resource, s.prefix)
		}
	}
	// A lease's id is a secret, so it stays out of the message.
	if s.leaseID != "" && reply.LeaseID != nil && uuidDigits(*reply.LeaseID) != uuidDigits(s.leaseID) {
		return "another lease"
	}
	if s.count != 0 && reply.Leases != nil {
		return s.compareChoice(reply.Leases)
	}
	if s.rows != nil && reply.Leases != nil && len(reply.Leases) != len(s.rows) {
		return "other leases"
	}
	for i, row := range reply.Leases {
		asked := s
		if s.rows != nil {
			asked = s.rows[i]
			if asked.leaseID != "" && row.LeaseID == nil || asked.resource != "" && row.Resource == nil {
				return "other leases"
			}
		}
		if other := asked.compare(row); other != "" {
			return other
		}
	}
	return ""
}

func (s subject) compareChoice(leases []echo) string {
	rest := s.rows
	for _, lease := range leases {
		at := slices.IndexFunc(rest, func(asked subject) bool { return lease.Resource != nil && *lease.Resource == asked.resource })
		if at < 0 {
			return "other leases"
		}
		rest = rest[at+1:]
	}
	if len(leases) == 0 || len(leases) > s.count {
		return "other leases"
	}
	return ""
}
