//! What the checker found, and how much it had to go on.

use std::collections::BTreeMap;
use std::fmt::{self, Debug, Display};

use crate::faults::harness::history::Events;

const SHOWN_PER_RULE: usize = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Rule {
    /// Never more holders than the capacity, nor two in one slot, by their own deadlines.
    Capacity,
    /// No two shared or path leases that conflict are live together.
    Conflicts,
    /// Each grant's token is above all earlier ones of its resource.
    Tokens,
    /// What was acknowledged is kept.
    Durability,
    /// A `request_id` has one effect at most, and a refused request has none.
    Once,
    /// A lease that has ended stays ended.
    Ended,
    /// A lease ends at its expiry, which never moves earlier.
    Expiry,
    /// A successor gets the last checkpoint of its own run, and just the completed runs are refused.
    Progress,
    /// Nothing is granted while its name is frozen.
    Freezes,
    /// No number is granted a name after a higher one.
    Supersede,
    /// A batch is granted all its names, or its count of them, or none.
    Batches,
    /// A slot stays empty for its minimum hold.
    MinimumHolds,
    /// The store accepts no write after one with a higher token, and rejects no other.
    Guard,
    /// Units equal decided calls.
    Units,
    /// A revoked key, or another project's, gets nowhere.
    Access,
    /// A node never has more backends than its stated number.
    Backends,
    /// No reply that the call cannot have, and no failed statement.
    Errors,
    /// Grants pause only after a loss.
    Pauses,
    /// After the faults, every node serves and no slot has leaked.
    Recovery,
}

pub struct Violation {
    pub rule: Rule,
    pub evidence: String,
}

pub struct Verdict {
    pub violations: Vec<Violation>,
    /// How often each kind of thing happened.
    pub tally: BTreeMap<String, u64>,
}

impl Verdict {
    pub(super) fn of(events: &Events) -> Self {
        let mut verdict = Self {
            violations: Vec::new(),
            tally: BTreeMap::new(),
        };
        for call in &events.calls {
            let Some(reply) = &call.reply else {
                verdict.count("calls unanswered", 1);
                continue;
            };
            verdict.count("calls answered", 1);
            if call.request.op.has_entries() {
                for status in reply.leases.iter().filter_map(|entry| entry.status) {
                    verdict.count(&format!("entry {status}"), 1);
                }
            }
            if let Some(status) = reply.status {
                let replayed = if reply.replayed { " replayed" } else { "" };
                verdict.count(&format!("reply {status}{replayed}"), 1);
            }
        }
        for write in &events.writes {
            match write.accepted {
                Some(true) => verdict.count("writes accepted", 1),
                Some(false) => verdict.count("writes rejected", 1),
                None => {}
            }
        }
        for strike in &events.strikes {
            verdict.count("faults", 1);
            verdict.count(&format!("fault {:?}", strike.fault), 1);
        }
        verdict
    }

    pub(super) fn count(&mut self, what: &str, times: u64) {
        *self.tally.entry(what.to_owned()).or_default() += times;
    }

    pub fn times(&self, what: &str) -> u64 {
        self.tally.get(what).copied().unwrap_or(0)
    }

    pub(super) fn report(&mut self, rule: Rule, what: &str, exhibits: &[&dyn Debug]) {
        let lines = exhibits.iter().map(|exhibit| format!("\n    {exhibit:?}"));
        let evidence = what.to_owned() + &lines.collect::<String>();
        self.violations.push(Violation { rule, evidence });
    }
}

impl Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (what, times) in &self.tally {
            writeln!(f, "{times:>10}  {what}")?;
        }
        write!(f, "{:>10}  violations", self.violations.len())?;
        for (rule, found) in super::group(&self.violations, |violation| violation.rule) {
            for violation in found.iter().take(SHOWN_PER_RULE) {
                write!(f, "\n{rule:?} (of {}): {}", found.len(), violation.evidence)?;
            }
        }
        Ok(())
    }
}
