//! The mail and the alert for a job that does not complete in time.

use serde_json::json;

use super::prometheus::Prometheus;
use super::site::Site;
use crate::support::Api;
use crate::support::database::{NO_SWEEPS, run};

const OWNER: &str = "ops@example.com";
const HOUR: i64 = 3_600;

async fn expect_every(api: &Api, job: &str, seconds: i64) {
    let policy = json!({"expect_every_seconds": seconds});
    api.set_policy(job, policy).await;
}

async fn complete(api: &Api, job: &str, run_id: &str) {
    let lease = api
        .acquire(json!({"resource": job, "run_id": run_id}))
        .await;
    let outcome = json!({"outcome": "completed"});
    api.release(&lease, outcome).await.is(200, "RELEASED");
}

/// Once the nodes have reported every change and the outbox is empty, no other mail is on its way.
async fn assert_no_more_mail(site: &Site) {
    let db = &site.world.db;
    let clock = db.function("clock").await;
    let unreported = format!("expectations where alerted <> (due_at <= {clock}())");
    db.await_count(&unreported, 0).await;
    db.await_count("outbox", 0).await;
    assert_eq!(site.mailbox.unread(), [""; 0]);
}

#[tokio::test]
#[ignore = "run by scripts/checks/overdue-alert"]
async fn a_job_that_no_host_runs_is_mailed_once_fires_the_alert_and_clears() {
    let site =
        Site::with_args(&["--sweep-interval", "1s", "--metrics-listen", "127.0.0.1:0"]).await;
    let db = &site.world.db;
    db.set_clock("'2031-02-20 02:00Z'").await;
    let mut member = site.member(OWNER, "jobs").await;
    let api = member.api.clone();
    let reader = api.with_new_key(json!({"role": "reader"})).await;
    let prometheus = Prometheus::start(&site.world.nodes, &reader.key).await;
    expect_every(&api, "nightly", 26 * HOUR).await;
    complete(&api, "nightly", "2031-02-20").await;

    db.step_clock(26 * HOUR - 1).await;
    let on_time = r#"fencepost_resource_overdue{resource="nightly"} == 0"#;
    prometheus.await_series(on_time, 2).await;
    prometheus.await_series("fencepost_database_up", 2).await;
    let alert = r#"ALERTS{alertname="FencepostJobOverdue",alertstate="firing",resource="nightly"}"#;
    prometheus.await_series(alert, 0).await;
    assert_no_more_mail(&site).await;

    db.step_clock(1).await;
    let mail = site.mailbox.take(OWNER).await;
    for words in [
        "Subject: Overdue: the Fencepost job nightly",
        "Expected every: 26h",
        "Last completed: 2031-02-20 02:00 UTC",
        "Was due by: 2031-02-21 04:00 UTC",
        &member.path("/resource?resource=nightly"),
    ] {
        assert!(mail.contains(words), "{mail}");
    }
    db.step_clock(20 * HOUR).await;
    prometheus.await_series(alert, 1).await;
    api.status("nightly").await.has(json!({"overdue": true}));
    member
        .get("?view=overdue")
        .await
        .says("nightly overdue due 20 h 0 min ago, because no run has started");
    assert_no_more_mail(&site).await;

    complete(&api, "nightly", "2031-02-22").await;
    let mail = site.mailbox.take(OWNER).await;
    assert!(mail.contains("Subject: Recovered:"), "{mail}");
    assert!(mail.contains("Next due by: 2031-02-23 02:00 UTC"), "{mail}");
    prometheus.await_series(on_time, 2).await;
    prometheus.await_series(alert, 0).await;
    api.status("nightly").await.has(json!({"overdue": false}));
    member.get("?view=overdue").await.says("Nothing matches");
    assert_no_more_mail(&site).await;
}

#[tokio::test]
async fn an_alarm_that_cannot_clear_says_why_in_the_status_the_mail_and_the_console() {
    let site = Site::with_args(&["--sweep-interval", "1s"]).await;
    site.world.db.freeze_clock().await;
    let mut member = site.member(OWNER, "jobs").await;
    let api = member.api.clone();
    expect_every(&api, "nightly", HOUR).await;
    api.release(&api.hold("nightly", 60).await, json!({})).await;
    site.world.db.step_clock(HOUR).await;

    let has_cause = async |cause: &str| {
        api.status("nightly")
            .await
            .has(json!({"overdue_cause": cause}));
    };
    has_cause("no_completion").await;
    let why = "because its runs end but record no completion";
    let mail = site.mailbox.take(OWNER).await;
    assert!(mail.contains(why), "{mail}");
    member.get("/resource?resource=nightly").await.says(why);

    // With no run id, `--once` completes the name for good.
    let once = api.hold("nightly", 60).await;
    api.release(&once, json!({"outcome": "completed"})).await;
    site.world.db.step_clock(HOUR).await;
    has_cause("already_completed").await;
}

#[tokio::test]
async fn a_days_mail_is_bounded_and_a_name_stays_out_of_the_headers() {
    let site = Site::with_args(&["--sweep-interval", "1s", "--job-mails-per-day", "2"]).await;
    let db = &site.world.db;
    db.freeze_clock().await;
    let api = site.member(OWNER, "jobs").await.api;
    let name = |number: i64| format!("=?utf-8?q?job{number}?= <b>");
    for number in 1..=5 {
        expect_every(&api, &name(number), HOUR + number).await;
    }
    db.step_clock(2 * HOUR).await;
    let mut mails = String::new();
    for _ in 0..3 {
        mails += &site.mailbox.take(OWNER).await;
    }
    assert_eq!(
        mails
            .matches("Subject: Overdue: a Fencepost job\r\n")
            .count(),
        2
    );
    assert!(
        mails.contains(&format!("\r\nJob: {}\r\n", name(1))),
        "{mails}"
    );
    assert!(mails.contains("has had its 2 mails a day"), "{mails}");
    complete(&api, &name(1), "today").await;
    assert_no_more_mail(&site).await;

    db.step_clock(24 * HOUR).await;
    assert!(site.mailbox.take(OWNER).await.contains(&name(1)));
    assert_no_more_mail(&site).await;
}

#[tokio::test]
async fn the_owner_and_admins_are_mailed_and_no_other_member() {
    let site = Site::with_args(&["--sweep-interval", "1s"]).await;
    let (db, owner) = (&site.world.db, site.member(OWNER, "jobs").await);
    for role in ["admin", "worker", "reader"] {
        db.admin(&[
            "project",
            "add-member",
            "jobs",
            &format!("{role}@example.com"),
            "--role",
            role,
        ]);
    }
    expect_every(&owner.api, "nightly", HOUR).await;
    db.step_clock(HOUR).await;
    for address in [OWNER, "admin@example.com"] {
        assert!(
            site.mailbox
                .take(address)
                .await
                .contains("Subject: Overdue")
        );
    }
    assert_no_more_mail(&site).await;
}

#[tokio::test]
async fn the_check_reads_only_the_jobs_that_changed() {
    let site = Site::with_args(NO_SWEEPS).await;
    let db = &site.world.db;
    let api = site.member(OWNER, "jobs").await.api;
    let check = format!("select {}(30)", db.function("report_overdue_jobs").await);
    // A session keeps its plans, so try those made before the tables grew, and after.
    let mut session = db.connect().await;
    run(&mut session, &check).await;
    expect_every(&api, "late", HOUR).await;
    db.run(
        "insert into resources (project_id, name, kept_from)
         select project_id, 'job/' || n, now() from expectations, generate_series(1, 5000) n;
         insert into expectations (project_id, resource, every_seconds, set_at, due_at, alerted)
         select project_id, 'job/' || n, 86400, now(), now() + interval '1 day' * (1 - 2 * (n % 2)), n % 2 = 1
         from expectations, generate_series(1, 5000) n",
    )
    .await;
    db.step_clock(2 * HOUR).await;
    for statistics in ["select", "analyze"] {
        db.run(statistics).await;
        run(&mut session, &format!("begin; {check}")).await;
        let counts = sqlx::query_as(
            "select sum(seq_tup_read + idx_tup_fetch)::bigint, (select count(*) from outbox where kind = 'job_overdue')
             from pg_stat_xact_user_tables where relname in ('resources', 'expectations')",
        );
        let (rows_read, mails): (i64, i64) = counts.fetch_one(&mut session).await.unwrap();
        assert!(
            rows_read < 50 && mails == 1,
            "{statistics}: {rows_read}, {mails}"
        );
        run(&mut session, "rollback").await;
    }
}
