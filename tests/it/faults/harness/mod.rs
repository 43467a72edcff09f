//! The fault harness: clients work against three real nodes while faults strike, and a checker
//! then holds everything that they were told against the guarantees.
//!
//! A seed fixes what each client chooses and which faults strike, but not how the processes
//! interleave. A failed run therefore leaves its whole history in a file.

mod check;
mod clock;
mod failovers;
mod history;
mod nemesis;
mod planted_bugs;
mod reply;
mod request;
mod runs;
mod scope;
mod system;
mod workload;

use std::sync::Arc;

use fastrand::Rng;

use check::{Rule, Verdict, Violation};
use history::History;
use nemesis::{Fault, Nemesis};
use system::{Setup, System, Topology};
use workload::Load;

use crate::support::setting;

/// In which a bug must show.
const MOST_ROUNDS: u32 = 20;

struct Harness {
    seed: u64,
    rng: Rng,
    system: Arc<System>,
    history: Arc<History>,
    nemesis: Nemesis,
}

impl Harness {
    /// Faults will be drawn from `faults`. The seed is `FAULT_SEED`, or else a new one.
    async fn start(faults: &[Fault]) -> Self {
        Self::with_setup(faults, Setup::default()).await
    }

    async fn with_setup(faults: &[Fault], setup: Setup) -> Self {
        let seed = setting("FAULT_SEED").unwrap_or_else(|| fastrand::u32(..).into());
        println!("FAULT_SEED={seed}");
        let mut rng = Rng::with_seed(seed);
        let topology = faults.iter().find_map(|fault| match fault {
            Fault::StallStandby(_) | Fault::CancelCommits => Some(Topology::WithStandby),
            Fault::Patroni(_) => Some(Topology::Patroni),
            _ => None,
        });
        let system = Arc::new(System::start(setup, topology.unwrap_or(Topology::Single)).await);
        let history = Arc::default();
        Self {
            nemesis: Nemesis::new(rng.fork(), faults, &system, &history),
            seed,
            rng,
            system,
            history,
        }
    }

    fn start_load(&mut self) -> Load {
        Load::start(self.rng.fork(), &self.system, &self.history)
    }

    /// Works until this many more calls are answered, with the faults spread among them.
    async fn round(&mut self, operations: u64, faults: u64) -> Verdict {
        let goal = self.history.answered() + operations;
        let load = self.start_load();
        self.nemesis.strike(faults, operations, load.crowd()).await;
        self.history.await_answered(goal).await;
        load.stop().await;
        self.check().await
    }

    /// Checks the whole history so far. No load may be running.
    async fn check(&self) -> Verdict {
        let ledger = self.system.ledger().await;
        check::check(&self.history.events(), &ledger)
    }

    /// With the faults over, every node must serve and every slot must come free by itself.
    async fn finish(&mut self) -> Verdict {
        let stuck = workload::take_every_slot(self.rng.fork(), &self.system, &self.history).await;
        let mut verdict = self.check().await;
        verdict.violations.extend(stuck.map(|resource| Violation {
            rule: Rule::Recovery,
            evidence: format!("not all of {resource:?} could be acquired after the last fault"),
        }));
        verdict
    }

    /// For a system with a bug: works until a rule is reported.
    async fn await_violation(&mut self, rule: Rule, faults: u64) {
        for round in 1.. {
            // Clients start each round afresh, and in a short one few get to the end of a lease.
            let operations = if round == 1 { 400 } else { 1_500 };
            let verdict = self.round(operations, faults).await;
            if let Some(caught) = verdict.violations.iter().find(|found| found.rule == rule) {
                let operations = self.history.answered();
                return println!("caught in {operations} operations: {}", caught.evidence);
            }
            assert!(round < MOST_ROUNDS, "not caught:\n{verdict}");
        }
    }

    #[track_caller]
    fn assert_clean(&self, verdict: &Verdict) {
        if !verdict.violations.is_empty() {
            let path = format!("{}/history-{}.txt", env!("CARGO_TARGET_TMPDIR"), self.seed);
            self.history.save(&path).unwrap();
            panic!("{verdict}\nFAULT_SEED={}; history in {path}", self.seed);
        }
    }
}
