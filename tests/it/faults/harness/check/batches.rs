//! A request is granted whole or not at all. Its leases share a commit, so this holds whatever is lost.

use fencepost_client::wire::Status;

use super::{Facts, Rule, Verdict, group};
use crate::faults::harness::request::Op;

pub fn check(facts: &Facts, verdict: &mut Verdict) {
    // A request whose receipt was swept may be granted again, at another time.
    for ((request, _), rows) in group(&facts.ledger.leases, |row| (row.request, row.granted_at)) {
        let sendings = &facts.requests[&request];
        let op = &sendings[0].request.op;
        let granted = op.wanted().iter().filter(|wanted| {
            let name = wanted.name();
            (rows.iter()).any(|row| row.project == wanted.project && row.resource == name)
        });
        if granted.count() != op.count() || rows.len() != op.count() {
            let what = "a request was granted in part, or on another resource";
            verdict.report(Rule::Batches, what, &[sendings, &rows]);
        }
    }
    for (call, reply) in facts
        .answered()
        .filter(|(_, reply)| reply.is(Status::Granted))
    {
        let op = &call.request.op;
        let granted: Vec<_> = reply.grants(op).map(|(lease, _)| lease.resource).collect();
        let in_order = op.wanted().iter().filter(|wanted| granted.contains(wanted));
        if granted.len() != op.count() || !in_order.eq(&granted) {
            let what = "a grant does not list its leases, each once and in the order asked";
            verdict.report(Rule::Batches, what, &[call]);
        } else if let Op::Batch { count, .. } = op {
            let kind = if count.is_some() { "with" } else { "without" };
            verdict.count(&format!("batches granted {kind} a count"), 1);
        }
    }
}
