//! The pool of rigs and the list of tasks in docs/recipes.md.

use std::fs;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::desk::{AT_THE_GATE, Desk};
use super::recipes::example;
use crate::support::api::{column, resource_path};
use crate::support::eventually;

#[tokio::test]
async fn jobs_take_two_rigs_each_and_pass_over_one_that_is_out_of_service() {
    let desk = Desk::new().await;
    desk.install(
        "test-on-rigs",
        &format!("echo \"$FENCEPOST_LEASES\" >> jobs; {AT_THE_GATE}"),
    );
    desk.touch("gate");
    desk.follow(&example("rig-out")).await.exits(0);
    let mut jobs = Vec::new();
    for started in 1..=2 {
        jobs.push(desk.start(&example("rigs")));
        desk.await_lines("jobs", started).await;
    }
    jobs.push(desk.start(&example("rigs")));
    let is_denied =
        async || (desk.world.a.breakdown().await.iter()).any(|row| row["status"] == "DENIED");
    eventually("the third job is denied", is_denied).await;
    assert_eq!(desk.lines_in("jobs").len(), 2);

    desk.remove("gate");
    for job in jobs {
        job.ended().await.exits(0);
    }
    let rigs = |line: &String| column(&line.parse().unwrap(), "resource");
    let rigs: Vec<Value> = desk.lines_in("jobs").iter().map(rigs).collect();
    assert_eq!(
        rigs[..2],
        [json!(["rigs/1", "rigs/2"]), json!(["rigs/4", "rigs/5"])]
    );
    assert!(rigs[2][0] != "rigs/3" && rigs[2][1] == "rigs/6", "{rigs:?}");
}

#[tokio::test]
async fn workers_finish_each_task_once_resume_a_dead_ones_and_give_up_on_a_broken_one() {
    let desk = Desk::new().await;
    fs::write(desk.path("tasks.txt"), "stuck\nbroken\nplain 1\nplain 2\n").unwrap();
    let script = format!(
        r#"echo "$1: $2" >> parts
           if [ "$1$2$FENCEPOST_ATTEMPT" = stuck21 ]; then {AT_THE_GATE}; fi
           [ "$1$2" != broken2 ]"#
    );
    desk.install("do-part", &script);
    desk.touch("gate");
    let worker = || desk.start(&format!("export TMPDIR=$PWD\n{}", example("tasks")));
    let dying = worker();
    desk.await_lines("parts", 2).await;
    dying.signal(Signal::SIGKILL);
    dying.ended().await;
    desk.world.db.step_clock(61).await;

    for worker in [worker(), worker()] {
        worker
            .ended()
            .await
            .exits(1)
            .ends_with("are not completed: broken;");
    }
    let mut parts = desk.lines_in("parts");
    parts.sort();
    let expected = "broken: 1, broken: 2, broken: 2, broken: 2, plain 1: 1, plain 1: 2, plain 1: 3, \
                    plain 2: 1, plain 2: 2, plain 2: 3, stuck: 1, stuck: 2, stuck: 2, stuck: 3";
    assert_eq!(parts.join(", "), expected);
    let progress = desk.world.a.get(&resource_path("broken", "progress")).await;
    progress.has(json!({"exhausted": true, "attempts": 3}));

    desk.follow("fencepost clear broken").await.exits(0);
    desk.install("do-part", "true");
    worker()
        .ended()
        .await
        .exits(0)
        .ends_with("every task is completed");
}
