//! The guarantees hold under every kind of fault.

use std::time::Instant;

use super::system::NODES;
use super::{Fault, Harness, Setup};
use crate::support::setting;

/// A run that never saw one of these has not tested the rule that rests on it.
const MUST_HAPPEN: [&str; 35] = [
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
    "entry RENEWED",
    "entry EXPIRED",
    "entry RELEASED",
    "leases held side by side in a tree",
    "paths granted after a wait",
    "checkpoints handed over within a run",
    "completed runs refused",
    "freezes that surely held",
    "denials while frozen",
    "callers superseded",
    "numbers granted after another",
    "waits cancelled",
    "grants after a minimum hold",
    "batches granted with a count",
    "batches granted without a count",
    "backends of one node at most",
    "grants whose reply was lost",
    "units checked exactly",
    "writes rejected",
];

/// A long run is checked after each round, so that it ends soon after a violation.
const OPERATIONS_PER_ROUND: u64 = 50_000;

#[tokio::test(flavor = "multi_thread")]
async fn the_guarantees_hold_under_every_fault_that_loses_no_commit() {
    let faults = Fault::lossless();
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

/// Apart from the others, whose run must see no pause and count its units exactly.
#[tokio::test(flavor = "multi_thread")]
async fn the_guarantees_hold_when_commits_are_lost() {
    let mut harness = Harness::start(&Fault::LOSSES).await;
    harness.round(500, 0).await;
    harness.round(5_000, Fault::LOSSES.len() as u64).await;
    let verdict = harness.finish().await;
    harness.assert_clean(&verdict);
    for cause in ["lost_commits", "unconfirmed_history"] {
        assert!(
            verdict.times(&format!("paused for {cause}")) > 0,
            "{verdict}"
        );
    }
    println!("{verdict}");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/real-clock"]
async fn the_guarantees_hold_when_the_real_clock_steps() {
    use Fault::{ClockAhead, ClockBack, ClockBounce, CrashPostgres, KillNode, PauseClients};
    let faults = [
        ClockAhead,
        ClockBack,
        ClockBounce,
        CrashPostgres,
        KillNode,
        PauseClients,
    ];
    let setup = Setup { real_clock: true };
    let mut harness = Harness::with_setup(&faults, setup).await;
    harness.round(3_000, 2 * faults.len() as u64).await;
    let verdict = harness.finish().await;
    harness.assert_clean(&verdict);
    println!("{verdict}");
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_wait_for_the_connections_that_work() {
    let mut harness = Harness::start(&[]).await;
    let system = harness.system.clone();
    // Each node has its heartbeat, its listener and a connection for calls before the limit comes.
    for node in 0..NODES {
        assert_eq!(system.api(node, 0).get("/v1/usage").await.code, 200);
    }
    let limit = format!("connection limit {}", 4 * NODES);
    system.postgres.alter_role(&limit).await;

    let verdict = harness.round(1_500, 0).await;
    harness.assert_clean(&verdict);
    let log = system.postgres.log().await;
    assert!(
        log.contains("too many connections"),
        "the limit was not met"
    );
    // A slow machine may shed load.
    let outages = &mut harness.history.events().outages;
    outages.retain(|body| !body.contains("overloaded"));
    assert_eq!(outages.first(), None, "of {}", outages.len());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: use scripts/fault-run"]
async fn long_run() {
    let operations = setting("FAULT_OPERATIONS").unwrap_or(1_000_000);
    let faults = setting("FAULT_COUNT").unwrap_or(500);
    let mut harness = Harness::start(&[&Fault::lossless()[..], &Fault::LOSSES].concat()).await;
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
