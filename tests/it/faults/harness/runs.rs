//! The guarantees hold under every kind of fault.

use std::time::Instant;

use super::{Fault, Harness};
use crate::support::setting;

/// A run that never saw one of these has not tested the rule that rests on it.
const MUST_HAPPEN: [&str; 19] = [
    "reply GRANTED",
    "reply GRANTED replayed",
    "reply DENIED",
    "reply CAPACITY_CONFLICT",
    "reply COMPLETED",
    "reply RENEWED",
    "reply RENEWED replayed",
    "reply EXPIRED",
    "reply EXPIRED replayed",
    "reply RELEASED replayed",
    "reply SAVED",
    "reply STALE",
    "reply CURRENT",
    "reply REVOKED",
    "reply REQUEST_ID_CONFLICT",
    "reply UNAUTHORIZED",
    "grants whose reply was lost",
    "units checked exactly",
    "writes rejected",
];

/// A long run is checked after each round, so that it ends soon after a violation.
const OPERATIONS_PER_ROUND: u64 = 50_000;

#[tokio::test(flavor = "multi_thread")]
async fn the_guarantees_hold_under_every_kind_of_fault() {
    let faults = Fault::all();
    let mut harness = Harness::start(&faults).await;
    let mut verdict = harness.round(5_000, faults.len() as u64).await;
    for extra_rounds in 0.. {
        harness.assert_clean(&verdict);
        let Some(missing) = MUST_HAPPEN.iter().find(|what| verdict.times(what) == 0) else {
            break;
        };
        assert!(extra_rounds < 20, "never happened: {missing}\n{verdict}");
        verdict = harness.round(2_000, 4).await;
    }
    let verdict = harness.finish().await;
    harness.assert_clean(&verdict);
    println!("{verdict}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: use scripts/fault-run"]
async fn long_run() {
    let operations = setting("FAULT_OPERATIONS").unwrap_or(1_000_000);
    let faults = setting("FAULT_COUNT").unwrap_or(500);
    let mut harness = Harness::start(&Fault::all()).await;
    let (began, rounds) = (Instant::now(), operations.div_ceil(OPERATIONS_PER_ROUND));
    for round in 1..=rounds {
        let share = |total| total * round / rounds;
        let operations_due = share(operations).saturating_sub(harness.history.answered());
        let faults_due = share(faults) - faults * (round - 1) / rounds;
        let verdict = harness.round(operations_due, faults_due).await;
        harness.assert_clean(&verdict);
        println!(
            "{:>5} s  {:>9} operations  {:>5} faults  no violation",
            began.elapsed().as_secs(),
            verdict.times("calls answered"),
            verdict.times("faults"),
        );
    }
    let verdict = harness.finish().await;
    harness.assert_clean(&verdict);
    println!("{verdict}");
}
