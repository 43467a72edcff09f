//! Shared leases, and leases on paths.

use serde_json::{Value, json};

use crate::support::api::{assert_fields, column};
use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Api, World};

/// No paths is the whole tree.
fn request(mode: &str, paths: &[&str]) -> Value {
    json!({
        "resource": "repo", "mode": mode, "paths": (!paths.is_empty()).then_some(paths),
        "agent_id": format!("{mode} {}", paths.join(" ")), "ttl_seconds": 600,
    })
}

async fn take(api: &Api, mode: &str, paths: &[&str]) -> Answer {
    api.acquire(request(mode, paths)).await.is(200, "GRANTED")
}

#[tokio::test]
async fn two_leases_conflict_unless_both_share_or_their_paths_lie_apart() {
    let World { a, b, .. } = &World::new().await;
    for (first, second, overlap) in [
        (&["src"][..], &["src/a.rs"][..], true),
        (&["src/a/b"], &["docs", "src/**"], true),
        (&["src"], &["src"], true),
        (&[], &["src"], true),
        (&["src"], &[], true),
        (&["."], &["src"], true),
        (&["caf\u{e9}"], &["cafe\u{301}/menu"], true),
        (
            &["src"],
            &["src2", "src0", "src.rs", "src-old", "Src", "sr"],
            false,
        ),
        (&["src/a.rs", "docs"], &["src/b.rs", "src/a.rs.bak"], false),
    ] {
        for modes in [
            ["exclusive"; 2],
            ["shared", "exclusive"],
            ["exclusive", "shared"],
            ["shared"; 2],
        ] {
            let held = take(a, modes[0], first).await;
            let other = b.acquire(request(modes[1], second)).await;
            let conflicts = overlap && modes != ["shared"; 2];
            assert_eq!(
                other.code,
                if conflicts { 409 } else { 200 },
                "{first:?} {second:?} {modes:?}"
            );
            if !conflicts {
                assert!(other.token() > held.token());
                b.release(
                    &other.has(json!({"slot": 0, "mode": modes[1]})),
                    Value::Null,
                )
                .await;
                // The end of the newest lease is not the end of them all.
                b.acquire(json!({"resource": "repo"}))
                    .await
                    .is(409, "DENIED");
                b.post("/v1/leases/batch", json!({"resources": ["repo"]}))
                    .await
                    .is(409, "DENIED");
            }
            a.release(&held, Value::Null).await;
        }
    }
}

#[tokio::test]
async fn paths_are_returned_in_one_form_or_refused_by_name() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    let long = "x".repeat(9_000);
    let before = db.contents().await;
    for (path, cause) in [
        ("/etc/passwd", "absolute"),
        (r"C:\repo\src", "absolute"),
        ("~/repo", "absolute"),
        ("src/../docs", ".."),
        ("src/*.rs", "*"),
        ("src/**/a.rs", "*"),
        ("", "blank"),
        (" src", "space"),
        ("src/a.rs\r", "control"),
    ] {
        let refusal = a
            .acquire(request("exclusive", &["fine", path]))
            .await
            .is_invalid("paths");
        let message = refusal.text("message");
        assert!(
            message.contains(&format!("{path:?}")) && message.contains(cause),
            "{message}"
        );
    }
    for paths in [
        json!([]),
        json!("src"),
        json!(vec!["a"; 101]),
        json!([long, format!("{long}y")]),
    ] {
        a.acquire(json!({"resource": "repo", "paths": paths}))
            .await
            .is_invalid("paths");
    }
    a.acquire(json!({"resource": "repo", "paths": ["a"], "capacity": 2}))
        .await
        .is_invalid("paths");
    a.acquire(json!({"resource": "repo", "mode": "shared", "capacity": 2}))
        .await
        .is_invalid("capacity");
    assert_eq!(db.contents().await, before);

    let mut body = request(
        "Shared",
        &[
            "./src//api/",
            r"src\api\**",
            "app/[id].tsx",
            "./ odd /",
            "**",
        ],
    );
    body["request_id"] = json!("r");
    let paths = json!(["src/api", "app/[id].tsx", " odd ", "."]);
    let shown = json!({"mode": "shared", "paths": paths, "slot": 0});
    a.acquire(body.clone()).await.has(shown.clone());
    assert_fields(
        &a.status("repo").await.has(json!({"mode": "shared"}))["holders"][0],
        shown.clone(),
    );
    assert_fields(&a.get("/v1/leases").await["leases"][0], shown.clone());
    a.acquire(body.clone())
        .await
        .has(shown)
        .has(json!({"replayed": true}));
    body["paths"] = json!(["src"]);
    a.acquire(body).await.is(409, "REQUEST_ID_CONFLICT");
}

#[tokio::test]
async fn a_waiter_is_passed_only_by_those_who_are_not_in_its_way() {
    let World { a, b, .. } = &World::new().await;
    let reader = take(a, "shared", &["src"]).await;
    let writer = b.enqueue(request("exclusive", &["src/a.rs"]), 1).await;
    let late_readers = [
        a.enqueue(request("shared", &["src"]), 2).await,
        b.enqueue(request("shared", &[]), 3).await,
    ];
    let status = a.status("repo").await;
    assert_eq!(
        column(&status["waiters"], "paths"),
        json!([["src/a.rs"], ["src"], null])
    );
    a.acquire(request("shared", &["src/a.rs"]))
        .await
        .is(409, "DENIED")
        .has(json!({"holders": []}));
    let apart = take(a, "shared", &["src/b.rs"]).await;
    let whole = b.enqueue(json!({"resource": "repo"}), 4).await;
    a.acquire(request("shared", &["docs"]))
        .await
        .is(409, "DENIED");

    a.release(&reader, Value::Null).await;
    let writer = writer.await.unwrap().is(200, "GRANTED");
    a.await_queued("repo", 3).await;
    a.release(&writer, Value::Null).await;
    let mut holders = vec![apart];
    for reader in late_readers {
        holders.push(reader.await.unwrap().is(200, "GRANTED"));
    }
    for holder in &holders {
        assert!(!whole.is_finished());
        a.release(holder, Value::Null).await;
    }
    whole.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn an_expiry_or_a_waiter_that_gives_up_lets_the_next_one_in() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    take(a, "shared", &["docs"]).await;
    a.acquire(json!({"resource": "repo", "paths": ["src"], "ttl_seconds": 5}))
        .await;
    let next = b.enqueue(request("exclusive", &["src"]), 1).await;
    db.step_clock(5).await;
    next.await.unwrap().is(200, "GRANTED");

    let writer = a.enqueue(request("exclusive", &["docs"]), 1).await;
    let reader = b.enqueue(request("shared", &["docs"]), 2).await;
    writer.abort();
    reader.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn readers_that_wait_do_not_pass_a_writer_that_is_between_two_requests() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    take(a, "shared", &[]).await;
    let writer = json!({"resource": "repo", "request_id": "writer", "wait_seconds": 1});
    a.acquire(writer).await.has(json!({"queue_position": 1}));
    assert_eq!(db.count("tickets where returns_by is not null").await, 1);
    let is_returning = db.function("is_returning").await;
    let hold_time_still = |still: bool| {
        format!(
            "create or replace function {is_returning}(p_returns_by timestamptz) returns boolean
             language sql as $$ select p_returns_by is not null and {still} $$"
        )
    };
    db.run(&hold_time_still(true)).await;
    let reader = a.enqueue(request("shared", &[]), 1).await;
    // One that will not wait is denied only by those who are present.
    take(a, "shared", &[]).await;
    db.run(&hold_time_still(false)).await;
    reader.await.unwrap().is(200, "GRANTED");
}

#[tokio::test]
async fn denials_and_conflicts_name_only_those_in_the_way() {
    let World { a, db, .. } = &World::new().await;
    db.freeze_clock().await;
    take(a, "exclusive", &["src/a.rs", "README.md"]).await;
    take(a, "shared", &["src/b.rs"]).await;
    take(a, "exclusive", &["docs"]).await;
    let revoked = take(a, "exclusive", &["src/c.rs"]).await;
    a.post(&revoked.path("/revoke"), Value::Null).await;

    let denied = a
        .acquire(request("shared", &["src"]))
        .await
        .has(json!({"retry_after_seconds": 600}));
    assert_eq!(
        column(&denied["holders"], "paths"),
        json!([["src/a.rs", "README.md"]])
    );
    assert_eq!(column(&denied["blocked"], "paths"), json!([["src/c.rs"]]));
    a.acquire(request("shared", &["src/c.rs"]))
        .await
        .is(409, "DENIED");
    let units = a.units_used().await;
    for (body, in_the_way) in [
        (
            json!({"paths": ["src"]}),
            json!([["src/a.rs"], ["src/b.rs"]]),
        ),
        (
            json!({"paths": ["docs/x/y", "src/b.rs"], "mode": "shared"}),
            json!([["docs"]]),
        ),
        (
            json!({"paths": ["docs/x"], "except_agent_id": "exclusive docs"}),
            json!([]),
        ),
    ] {
        let found = a.post("/v1/resources/repo/conflicts", body).await;
        assert_eq!(column(&found["holders"], "paths"), in_the_way);
    }
    assert_eq!(a.units_used().await, units + 3);
}

#[tokio::test]
async fn only_an_exclusive_cover_verifies_paths_and_only_a_whole_one_saves_progress() {
    let World { a, .. } = &World::new().await;
    for (mode, paths, covers, is_whole) in [
        ("exclusive", &["src", "docs/a.md"][..], true, false),
        ("exclusive", &["src/a.rs", "docs/a.md"], false, false),
        ("shared", &[], false, false),
        ("exclusive", &["."], true, true),
        ("exclusive", &[], true, true),
    ] {
        let lease = take(a, mode, paths).await;
        let verify = async |paths: Value| {
            let body = json!({"fencing_token": lease["fencing_token"], "paths": paths});
            a.post("/v1/resources/repo/verify", body).await.code
        };
        assert_eq!(verify(Value::Null).await, 200);
        assert_eq!(
            verify(json!(["src/b.rs", "docs/a.md"])).await,
            if covers { 200 } else { 409 }
        );
        let saved = a.put(&lease.path("/checkpoint"), json!({"data": 1})).await;
        assert_eq!(saved.code, if is_whole { 200 } else { 400 });
        a.release(&lease, Value::Null).await;
    }
}

#[tokio::test]
async fn they_never_hold_beside_a_semaphore() {
    let World { a, .. } = &World::new().await;
    let semaphore = json!({"resource": "repo", "capacity": 3});
    let slot = a.acquire(semaphore.clone()).await;
    a.acquire(request("shared", &[]))
        .await
        .is(409, "CAPACITY_CONFLICT");
    a.release(&slot, Value::Null).await;
    let reader = take(a, "shared", &[]).await;
    a.acquire(semaphore.clone())
        .await
        .is(409, "CAPACITY_CONFLICT");
    a.put("/v1/resources/repo/policy", json!({"capacity": 3}))
        .await;
    a.acquire(semaphore.clone()).await.is(409, "DENIED");
    a.acquire(request("shared", &[]))
        .await
        .is(409, "CAPACITY_CONFLICT");
    a.release(&reader, Value::Null).await;
    a.acquire(semaphore).await.is(200, "GRANTED");
}

#[tokio::test]
async fn a_resource_takes_a_thousand_such_holders_and_as_many_such_waiters() {
    let World { a, db, .. } = &World::new().await;
    let first = take(a, "shared", &[]).await;
    db.run(
        "insert into leases (project_id, id, resource, token, slot, capacity, mode, cover, ttl_seconds, granted_at, expires_at)
         select project_id, gen_random_uuid(), resource, number, number, 1, mode, cover, 600, granted_at, expires_at
         from leases, generate_series(1, 999) number",
    )
    .await;
    let denied = a.acquire(request("shared", &[])).await.is(409, "DENIED");
    assert!(denied.text("message").contains("1,000 holders"));
    let waiter = a.enqueue(request("shared", &[]), 1).await;
    db.run(
        "insert into tickets (project_id, resource, place, seat_id, claim, node_id, unless_completed, mode, cover,
                              queued_at, present_until, kept_until)
         select project_id, resource, place + number, gen_random_uuid(), int4send(number), node_id, false, mode, cover,
                queued_at, present_until, kept_until
         from tickets, generate_series(1, 999) number",
    )
    .await;
    let mut one_more = request("shared", &[]);
    one_more["wait_seconds"] = json!(60);
    assert!(
        a.acquire(one_more)
            .await
            .is(409, "DENIED")
            .text("message")
            .contains("full")
    );
    a.release(&first, Value::Null).await;
    waiter.await.unwrap().is(200, "GRANTED");
}
