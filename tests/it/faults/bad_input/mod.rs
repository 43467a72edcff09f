//! Generated and oversized input gets a clear refusal: no panic, no 5xx, no unbounded memory.
//! `FUZZ_SEED` and `FUZZ_CASES` choose other runs.

mod hosting;
mod inputs;
#[cfg(target_os = "linux")]
mod limits;
mod parsers;
mod requests;

use std::cell::Cell;

use fencepost::domain::Result;
use fencepost::domain::wire::Status;
use proptest::strategy::Strategy;
use proptest::test_runner::{Config, RngSeed, TestRunner};

use crate::support::setting;

/// Runs a check that panics on failure, and reports the smallest input that makes it.
#[track_caller]
fn fuzz<S: Strategy>(inputs: S, check: impl Fn(S::Value)) {
    let seed = setting("FUZZ_SEED").unwrap_or(1);
    let config = Config {
        cases: setting("FUZZ_CASES").unwrap_or(1_000).try_into().unwrap(),
        rng_seed: RngSeed::Fixed(seed),
        max_shrink_iters: 500,
        failure_persistence: None,
        ..Config::default()
    };
    let outcome = TestRunner::new(config).run(&inputs, |input| {
        check(input);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("FUZZ_SEED={seed}: {failure}"));
}

/// Counts both outcomes, since inputs that are all refused, or all accepted, test little.
#[derive(Default)]
struct Outcomes([Cell<u32>; 2]);

impl Outcomes {
    fn note<T>(&self, parsed: Option<T>) -> Option<T> {
        self.0[usize::from(parsed.is_some())].update(|times| times + 1);
        parsed
    }

    /// A refusal must be a 400 that names a field.
    #[track_caller]
    fn check<T>(&self, parsed: Result<T>) -> Option<T> {
        if let Err(error) = &parsed {
            let refusal = error.clone().into_refusal();
            assert_eq!(refusal.status, Status::InvalidRequest, "{error}");
            assert!(refusal.field.is_some() && refusal.message.len() < 4_000);
        }
        self.note(parsed.ok())
    }
}

impl Drop for Outcomes {
    fn drop(&mut self) {
        let both = self.0.iter().all(|times| times.get() > 0);
        assert!(both || std::thread::panicking(), "only one outcome");
    }
}
