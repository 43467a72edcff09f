// Package fencepost is the client of Fencepost, a lease service with fencing tokens.
//
// [Client.Hold] runs a function under a lease: it queues, renews, cancels the function's context
// if the lease is lost, and releases. [Client.Campaign] does that for each term as a leader, and
// [Client.Observe] follows a resource from elsewhere. The other methods of [Client] are the HTTP
// API's calls.
//
// A lease cannot stop a process that is paused and then writes. Send [Lease.FencingToken] and
// [Lease.Slot] with each write to a store that refuses a token lower than one it has seen.
//
// # Options and replies
//
// A nil pointer to options means the defaults, and so does a field's zero value. Durations that go
// to the server are rounded up to whole seconds. Replies keep the API's field names, and a field
// that is null has its zero value.
//
// # Errors
//
// Test an outcome with [errors.Is] and a value such as [ErrDenied], and read its details with
// [errors.As] and [Error]. A call that its context ends gives an error that matches both the
// context's error and its cause.
//
// A call is retried after a network fault, a 5xx, a reply that is not Fencepost's or a rate limit,
// with one request id, until [Config.Timeout] and any wait that it asked for have passed.
package fencepost
