//! Random sequences of every operation, on a controlled clock, against two nodes and a small model
//! of the documented behaviour. `MODEL_SEED` and `MODEL_CASES` choose other runs.

mod expectation;
mod operations;
mod paths;
mod requests;
mod rules;
mod versions;

use std::cell::RefCell;
use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestCaseResult, TestRunner};
use reqwest::Method;
use serde_json::Value;

use crate::support::database::NO_SWEEPS;
use crate::support::{Api, World, setting};
use expectation::matches;
use operations::{Operation, sequence};
use requests::request;
use rules::Model;
use versions::Versions;

const EMPTY_TABLES: &str = "
    delete from leases; delete from progress; delete from expectations; delete from resources; delete from receipts;
    delete from incidents; delete from usage_breakdown; delete from usage; update recovery set paused_until = null";

/// What the sequences must reach between them: a status, and then fields that are set or have a value.
#[rustfmt::skip]
const OUTCOMES: &[&str] = &[
    "GRANTED", "DENIED", "RENEWED", "EXPIRED", "RELEASED", "NOT_ACTIVE", "SAVED", "STALE", "CURRENT", "REVOKED",
    "COMPLETED", "CLEARED", "AVAILABLE", "BUSY", "CAPACITY_CONFLICT", "REQUEST_ID_CONFLICT", "INVALID_REQUEST",
    "GRANTED /replayed", "GRANTED /checkpoint", "RELEASED /outcome", "CLEARED /lease_id",
    "GRANTED /paths", "GRANTED /run_id", "GRANTED /previous/run_id", "COMPLETED /receipt/run_id",
    "DENIED /holders/0/paths", "DENIED /blocked/0/paths /blocked/0/reason=revoked", "DENIED /blocked/0/paths /blocked/0/reason=expired",
    "BUSY /blocked/0/reason=revoked", "GRANTED /run_id /checkpoint", "GRANTED /mode=shared", "BUSY /overdue", "BUSY /last_completed_at",
    "EXHAUSTED", "GRANTED /attempt", " /exhausted", " /completion", " /leases/0/recent_stale_attempts/0",
    "BUSY /holders/0/metadata", " /holders/0/paths", " /blocked/0", " /resources/0/overdue", " /leases/0/renewable",
];

/// For a seed whose sequences miss an outcome.
const MOST_EXTRA_CASES: u64 = 100;

#[test]
fn the_service_agrees_with_the_model() {
    let seed = setting("MODEL_SEED").unwrap_or(1);
    println!("MODEL_SEED={seed}");
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let world = runtime.block_on(World::with_args(NO_SWEEPS));
    let unseen = RefCell::new(BTreeSet::from_iter(OUTCOMES.iter().copied()));
    let play_cases = |seed, cases: u64| {
        let config = Config {
            cases: cases.try_into().unwrap(),
            rng_seed: RngSeed::Fixed(seed),
            max_shrink_iters: 200,
            failure_persistence: None,
            ..Config::default()
        };
        let outcome = TestRunner::new(config).run(&sequence(), |operations| {
            runtime.block_on(play(&world, &operations, &mut unseen.borrow_mut()))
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

fn is_outcome(answer: &Value, outcome: &str) -> bool {
    let holds = |condition: &str| match condition.split_once('=') {
        Some((field, value)) => answer.pointer(field).is_some_and(|found| found == value),
        None => {
            (answer.pointer(condition)).is_some_and(|found| !found.is_null() && *found != false)
        }
    };
    let mut words = outcome.split(' ');
    words.next() == Some(answer["status"].as_str().unwrap_or_default()) && words.all(holds)
}

async fn play(
    world: &World,
    operations: &[Operation],
    unseen: &mut BTreeSet<&str>,
) -> TestCaseResult {
    let World { a, db, .. } = world;
    db.run(EMPTY_TABLES).await;
    db.set_clock(&format!("'{}'", rules::timestamp(0))).await;
    let (mut model, mut versions) = (Model::default(), Versions::default());

    for (step, operation) in operations.iter().enumerate() {
        let Some(operation) = operation.aimed_at(model.grants.len()) else {
            continue;
        };
        let operation = model.resolve(operation);
        let expected = model.apply(&operation);
        let answer = match &operation {
            Operation::StepClock(seconds) => {
                db.step_clock(*seconds).await;
                Value::Null
            }
            Operation::Sweep => {
                db.sweep().await;
                Value::Null
            }
            Operation::Recover(pause) => db.admin(&["recover", "--pause", &pause.to_string()]),
            call => {
                let (method, path, body) = request(call, &model.grants, step);
                world.either(step).call(method, &path, body).await.body
            }
        };
        let fail = |why| TestCaseError::fail(format!("step {step}, {operation:?}: {why}"));
        if !matches(&answer, &expected) {
            return Err(fail(format!("\n  expected {expected}\n  got {answer}")));
        }
        unseen.retain(|outcome| !is_outcome(&answer, outcome));
        note_grants(&answer, &mut model.grants).map_err(fail)?;
        if let Operation::Status(name, _) = operation {
            versions.check(&answer, model.state(name)).map_err(fail)?;
        }
        check_resources(a, &model, &mut versions)
            .await
            .map_err(fail)?;
        if matches!(operation, Operation::StepClock(..0)) {
            versions.forget_all_but_the_latest();
        }
    }
    prop_assert_eq!(a.units_used().await, model.units);
    let (incidents, expected) = (a.get("/v1/incidents?limit=1000").await, model.incidents());
    prop_assert!(
        matches(&incidents.body, &expected),
        "expected {expected}\n  got {}",
        incidents.body
    );
    // A node writes its counts before it shows the breakdown.
    world.b.breakdown().await;
    let attributed = a
        .breakdown()
        .await
        .into_iter()
        .filter(|row| row["key_name"] == "first key");
    prop_assert_eq!(
        attributed
            .map(|row| row["units"].as_i64().unwrap())
            .sum::<i64>(),
        model.units
    );
    Ok(())
}

fn note_grants(answer: &Value, grants: &mut Vec<Value>) -> Result<(), String> {
    if answer["status"] != "GRANTED" {
        return Ok(());
    }
    let token = |grant: &Value| {
        grant["fencing_token"]
            .as_str()
            .unwrap()
            .parse::<i64>()
            .unwrap()
    };
    for grant in answer["leases"].as_array().unwrap_or(&vec![answer.clone()]) {
        let mut earlier = grants
            .iter()
            .filter(|earlier| earlier["resource"] == grant["resource"]);
        if grant["replayed"] == true {
            if !earlier.any(|earlier| {
                earlier["lease_id"] == grant["lease_id"] && token(earlier) == token(grant)
            }) {
                return Err("a replay is of no earlier grant".into());
            }
        } else if earlier.all(|earlier| token(earlier) < token(grant)) {
            grants.push(grant.clone());
        } else {
            return Err("a token did not rise".into());
        }
    }
    Ok(())
}

/// The list costs no units and changes nothing, so it can follow every step.
async fn check_resources(api: &Api, model: &Model, versions: &mut Versions) -> Result<(), String> {
    let list = api.insist(Method::GET, "/v1/resources", Value::Null).await;
    let rows = list["resources"].as_array().unwrap();
    for name in model.names_in_use() {
        let row = rows.iter().find(|row| row["resource"] == name);
        let (row, expected) = (
            row.ok_or(format!("{name} is not listed"))?,
            model.summary(name, None),
        );
        if !matches(row, &expected) {
            return Err(format!("afterwards\n  expected {expected}\n  got {row}"));
        }
        versions.check(row, model.state(name))?;
    }
    Ok(())
}
