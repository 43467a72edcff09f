//! What the dashboard and the usage page say.

use serde_json::json;

use super::browser::Page;
use super::site::Site;
use crate::support::database::{NO_SWEEPS, run};

pub fn names(page: &Page) -> Vec<String> {
    let rows = page.html.split("<tr data-key=\"").skip(1);
    rows.map(|row| row.split('"').next().unwrap().to_owned())
        .collect()
}

#[tokio::test]
async fn a_takeover_is_told_at_a_glance_and_drawn() {
    let site = Site::with_args(NO_SWEEPS).await;
    let mut member = site.member("ops@example.com", "jobs").await;
    let (api, db) = (member.api.clone(), &site.world.db);
    let path = "/resource?resource=job";
    member
        .get(path)
        .await
        .says("Held by Nobody")
        .says("No lease of this resource is on record");

    db.freeze_clock().await;
    let take = async |agent: &str| {
        api.acquire(json!({"resource": "job", "agent_id": agent, "ttl_seconds": 30}))
            .await
    };
    let first = take("a").await;
    db.step_clock(10).await;
    api.renew(&first, json!({})).await.is(200, "RENEWED");
    db.step_clock(5).await;
    api.put(
        &first.path("/checkpoint"),
        json!({"data": {"page": 7}, "sequence": 7}),
    )
    .await
    .is(200, "SAVED");
    member
        .get(path)
        .await
        .says("Held by a")
        .says("Expires in 25 s")
        .says("None reported")
        .says("No takeover");

    db.step_clock(29).await;
    let second = take("b").await.is(200, "GRANTED");
    db.step_clock(2).await;
    api.put(&first.path("/checkpoint"), json!({"data": 8}))
        .await
        .is(409, "STALE");
    let _waiter = api
        .enqueue(json!({"resource": "job", "agent_id": "c"}), 1)
        .await;
    let used = api.units_used().await;

    let page = member.get(path).await;
    let picture = page
        .find("<svg class=\"timeline\"", "<ul class=\"legend\">")
        .unwrap();
    for part in [
        "lane",
        "lease expired",
        "lease live",
        "gap",
        "mark renewal",
        "mark checkpoint",
        "mark stale",
    ] {
        assert_eq!(
            picture.matches(&format!("class=\"{part}\"")).count(),
            1,
            "{part}"
        );
    }
    page.says(&format!("Held by b Token {}, granted 2 s ago. 1 waiting.", second.token()))
        .says("Expires in 28 s")
        .says("1 rejected The last was a checkpoint by a")
        .says("Work repeated Up to 25 s b took over 2 s ago from a (expired), which had saved checkpoint 7.")
        .says(&format!("a, token {}: expired after 40 s, 1 renewal", first.token()))
        .says("nobody held the slot for 4.0 s")
        .says(r#"{"page":7}"#)
        .says("c joined");
    member
        .get("")
        .await
        .says("Live leases 1 Waiting 1")
        .says("job held stale attempts expired 6 s ago b 28 s 1 2 s ago");
    member.get("/usage").await.says(&format!("{used} of 1,000"));
    assert_eq!(api.units_used().await, used);
}

#[tokio::test]
async fn a_semaphore_has_a_lane_for_each_slot_and_history_is_paged() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    for _ in 0..3 {
        let terms = json!({"resource": "pool", "capacity": 4, "ttl_seconds": 600});
        member.api.acquire(terms).await.is(200, "GRANTED");
    }
    let page = member
        .get("/resource?resource=pool")
        .await
        .says("3 of 4 slots");
    assert_eq!(page.html.matches("class=\"lane\"").count(), 3);

    let mut tokens = Vec::new();
    for _ in 0..12 {
        let lease = member.api.hold("job", 60).await;
        member.api.release(&lease, json!({})).await;
        tokens.insert(0, lease.token().to_string());
    }
    let newest = member.get("/resource?resource=job").await;
    let older = member.browser.get(&newest.next_page().unwrap()).await;
    assert_eq!([names(&newest), names(&older)].concat(), tokens);
    assert_eq!(older.next_page(), None);
}

#[tokio::test]
async fn resources_are_searched_filtered_and_paged() {
    let site = Site::new().await;
    let mut member = site.member("ops@example.com", "jobs").await;
    member.get("").await.says("No leases yet");
    let all: Vec<_> = (0..120)
        .map(|n| format!("{}/{n:03}", ["Mail", "sync"][n / 110]))
        .collect();
    for batch in all.chunks(30) {
        let body = json!({"resources": batch, "ttl_seconds": 600});
        member
            .api
            .post("/v1/leases/batch", body)
            .await
            .is(200, "GRANTED");
    }
    site.world.db.step_clock(600).await;
    member.api.hold("sync/111", 600).await;
    member.api.hold("sync/112", 600).await;
    let _waiter = member.api.enqueue(json!({"resource": "sync/112"}), 1).await;

    for (query, expected) in [
        ("", &all[..]),
        ("search=+mAIL", &all[..110]),
        ("search=c/119", &all[119..]),
        ("search=%25", &[]),
        ("view=held", &all[111..113]),
        ("view=held&search=111", &all[111..112]),
        ("view=queued", &all[112..113]),
    ] {
        let (mut found, mut next) = (Vec::new(), Some(member.path(&format!("?{query}"))));
        while let Some(path) = next {
            let page = member.browser.get(&path).await.is(200);
            assert!(names(&page).len() <= 50);
            found.extend(names(&page));
            next = page.next_page();
        }
        assert_eq!(found, expected, "{query}");
    }
}

#[tokio::test]
async fn a_page_does_not_read_the_history_of_other_resources() {
    let site = Site::with_args(NO_SWEEPS).await;
    let member = site.member("ops@example.com", "jobs").await;
    let (db, project) = (&site.world.db, &member.project_id);
    member.api.hold("job", 600).await;
    let browse = db.function("browse_resources").await;
    let inspect = db.function("inspect_resource").await;
    let pages = format!(
        "select {browse}('{project}', '', null, '{{all}}', '', 50), {inspect}('{project}', 'job', {}, 10)",
        i64::MAX
    );
    // A session keeps its plans, so try those made before the table grew, and after.
    let mut session = db.connect().await;
    run(&mut session, &pages).await;
    db.run(
        "insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds,
                             granted_at, expires_at, ended_at, end_reason, holds_slot)
         select project_id, gen_random_uuid(), 'old/' || n, n, 0, 1, mode, 1,
                granted_at, expires_at, granted_at, 'released', false
         from leases, generate_series(1, 5000) n",
    )
    .await;
    for statistics in ["select", "analyze leases"] {
        db.run(statistics).await;
        run(&mut session, &format!("begin; {pages}")).await;
        let count = sqlx::query_scalar(
            "select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = 'leases'",
        );
        let rows_read: i64 = count.fetch_one(&mut session).await.unwrap();
        assert!((1..500).contains(&rows_read), "{statistics}: {rows_read}");
        run(&mut session, "commit").await;
    }
}

#[tokio::test]
async fn usage_is_shown_by_day_and_the_console_works_once_the_quota_is_spent() {
    let site = Site::new().await;
    let db = &site.world.db;
    db.admin(&["plan", "set", "free", "--units", "3"]);
    db.set_clock("'2031-02-27 23:59:59Z'").await;
    let mut member = site.member("ops@example.com", "jobs").await;
    member
        .get("/usage")
        .await
        .says("0 of 3")
        .says("No units were spent in 2031-02");
    member.api.hold("a", 60).await;
    db.step_clock(1).await;
    member.api.hold("b", 60).await;
    let lease = member.api.hold("c", 60).await;
    member
        .get("/usage")
        .await
        .says("2031-02-27 1 2031-02-28 2")
        .says("The quota is spent")
        .says("Refilled on 2031-03-01");
    member.api.renew(&lease, json!({})).await.is(200, "RENEWED");
    member
        .api
        .renew(&lease, json!({}))
        .await
        .is(429, "QUOTA_EXCEEDED");
    let usage = member.get("/usage").await;
    usage
        .says("Renewals and checkpoints have spent their reserve of 1, and are refused too")
        .says("The days add up to 4: 3 from the quota, and 1 from the reserve")
        .says("2031-02-27 1 2031-02-28 3");
    member.get("").await.is(200).says("3 of 3 spent");
    member.get("/resource?resource=a").await.is(200);
}

#[tokio::test]
async fn the_front_page_has_the_plans_on_offer_as_the_database_has_them() {
    let site = Site::new().await;
    let (db, mut browser) = (&site.world.db, site.browser());
    db.admin(&["plan", "set", "private", "--units", "1234567"]);
    let front = browser.get("/").await;
    front
        .says("free Free 1,000 units a month 600 calls a minute")
        .says("Holds one lease for about 5 hours a month")
        .lacks("1,234,567")
        .lacks("10,000")
        .lacks("unlimited");
    db.admin(&["plan", "set", "free", "--units", "7", "--free-renewals"]);
    let front = browser.get("/").await;
    front
        .says("7 units a month No cap on calls a minute Renewals are free Holds a lease all month");
}
