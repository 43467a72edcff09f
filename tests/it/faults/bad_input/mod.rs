//! Generated and oversized input gets a clear refusal: no panic, no 5xx, no unbounded memory.
//! `FUZZ_SEED` and `FUZZ_CASES` choose other runs.

mod inputs;
#[cfg(target_os = "linux")]
mod limits;
mod parsers;
mod requests;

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
