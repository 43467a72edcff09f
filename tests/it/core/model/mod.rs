//! Random sequences of every operation, on a controlled clock, against two nodes and a small model
//! of the documented behaviour. `MODEL_SEED` and `MODEL_CASES` choose other runs.

mod expectation;
mod game;
mod operations;
mod outcomes;
mod paths;
mod requests;
mod rules;
mod scenes;
mod sequences;
mod versions;
mod waits;

use std::cell::RefCell;

use proptest::test_runner::{Config, RngSeed, TestCaseError, TestRunner};

use crate::support::database::NO_SWEEPS;
use crate::support::{World, setting};
use game::play;
use outcomes::Unseen;
use sequences::sequence;

/// For a seed whose sequences miss an outcome.
const MOST_EXTRA_CASES: u64 = 100;

/// The table itself has no such check, which would slow every call.
const LEASES_ARE_SOUND: &str = "alter table leases add check (
    (ended_at is null) = (end_reason is null) and (holds_slot or ended_at is not null))";

#[test]
fn the_service_agrees_with_the_model() {
    let seed = setting("MODEL_SEED").unwrap_or(1);
    println!("MODEL_SEED={seed}");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let args = [NO_SWEEPS, &["--metrics-listen", "127.0.0.1:0"]].concat();
    let world = runtime.block_on(World::with_args(&args));
    runtime.block_on(waits::stop_queue_time(&world));
    runtime.block_on(world.db.run(LEASES_ARE_SOUND));
    let unseen = RefCell::new(Unseen::all());
    let play_cases = |seed, cases: u64| {
        let config = Config {
            cases: cases.try_into().unwrap(),
            rng_seed: RngSeed::Fixed(seed),
            max_shrink_iters: 200,
            max_shrink_time: 60_000,
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&sequence(), |operations| {
            let outcome = runtime.block_on(play(&world, &operations, &mut unseen.borrow_mut()));
            outcome.map_err(TestCaseError::fail)
        });
        outcome.unwrap_or_else(|failure| panic!("{failure}"));
    };
    play_cases(seed, setting("MODEL_CASES").unwrap_or(24));
    for extra in 1.. {
        if unseen.borrow().is_empty() {
            break;
        }
        assert!(extra <= MOST_EXTRA_CASES, "no sequence reached {unseen:?}");
        play_cases(seed.wrapping_add(extra), 1);
    }
}
