//! A `request_id` has at most one effect.

use futures_util::future::join_all;
use reqwest::Method;
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;
use tokio::net::TcpStream;

use crate::support::api::tally;
use crate::support::database::run;
use crate::support::proxy::Link;
use crate::support::{Answer, Api, Proxy, World};

#[tokio::test]
async fn every_row_of_the_replay_table() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let acquire = json!({"resource": "job", "request_id": "acquire"});
    let (renew, release) = (
        json!({"request_id": "renew"}),
        json!({"request_id": "release"}),
    );
    let lease = a.acquire(acquire.clone()).await.is(200, "GRANTED");
    db.step_clock(10).await;
    let renewed = a
        .renew(&lease, renew.clone())
        .await
        .is(200, "RENEWED")
        .has(json!({"replayed": false}));
    db.step_clock(10).await;

    let current = json!({"replayed": true, "expires_at": renewed["expires_at"], "fencing_token": lease["fencing_token"]});
    b.acquire(acquire.clone())
        .await
        .is(200, "GRANTED")
        .has(current.clone())
        .has(json!({"lease_id": lease["lease_id"]}));
    b.renew(&lease, renew.clone())
        .await
        .is(200, "RENEWED")
        .has(current);

    a.release(&lease, release.clone())
        .await
        .is(200, "RELEASED")
        .has(json!({"replayed": false}));
    b.release(&lease, release)
        .await
        .is(200, "RELEASED")
        .has(json!({"replayed": true}));
    let ended = json!({"replayed": true, "reason": "released", "lease_id": lease["lease_id"]});
    b.acquire(acquire)
        .await
        .is(409, "EXPIRED")
        .has(ended.clone());
    b.renew(&lease, renew).await.is(200, "EXPIRED").has(ended);
    assert_eq!(a.units_used().await, 2);
}

#[tokio::test]
async fn other_input_or_another_operation_is_a_conflict() {
    let World { a, b, db, .. } = &World::new().await;
    let original = json!({"resource": "pool", "capacity": 2, "agent_id": "x", "metadata": {"n": 1}, "request_id": "r"});
    let lease = a.acquire(original.clone()).await.is(200, "GRANTED");
    let other = a.hold("other", 60).await;
    a.renew(&lease, json!({"request_id": "renew"}))
        .await
        .is(200, "RENEWED");
    let before = db.contents().await;

    let changes = json!({
        "resource": "elsewhere", "capacity": 3, "agent_id": "y", "metadata": {"n": 2}, "ttl_seconds": 61,
        "unless_completed": true,
    });
    let mut answers = Vec::new();
    for (field, value) in changes.as_object().unwrap() {
        let mut changed = original.clone();
        changed[field] = value.clone();
        answers.push(b.acquire(changed).await);
    }
    answers.extend([
        b.renew(&lease, json!({"request_id": "r"})).await,
        b.release(&lease, json!({"request_id": "r"})).await,
        b.put(
            &other.path("/checkpoint"),
            json!({"data": 1, "request_id": "r"}),
        )
        .await,
        b.post(
            "/v1/leases/batch",
            json!({"resources": ["pool"], "request_id": "r"}),
        )
        .await,
        b.renew(&other, json!({"request_id": "renew"})).await,
        b.renew(&lease, json!({"request_id": "renew", "ttl_seconds": 61}))
            .await,
        b.acquire(json!({"resource": "new", "request_id": "renew"}))
            .await,
    ]);
    for answer in answers {
        answer.is(409, "REQUEST_ID_CONFLICT");
    }
    assert_eq!(db.contents().await, before);
}

#[tokio::test]
async fn inputs_are_compared_after_defaults_are_filled_in() {
    let World { a, b, .. } = &World::new().await;
    let id = "0198c0de-aaaa-4bbb-8ccc-00000000abcd";
    let lease = a
        .acquire(json!({"resource": "job", "metadata": {"a": 1, "b": "é"}, "request_id": id}))
        .await;
    let spelt_out = r#"{"resource": "job", "ttl_seconds": "60", "mode": "Exclusive", "capacity": 1, "wait_seconds": 5,
        "metadata": {"b": "\u00e9", "a": 1}, "process_session_id": "11111111-1111-4111-8111-111111111111"}"#;
    let by_header = b
        .request(Method::POST, "/v1/leases")
        .header("Idempotency-Key", id.to_uppercase())
        .body(spelt_out);
    Answer::to(by_header)
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": true, "lease_id": lease["lease_id"]}));

    a.renew(&lease, json!({"request_id": "renew"}))
        .await
        .is(200, "RENEWED");
    b.renew(&lease, json!({"request_id": "renew", "ttl_seconds": 60}))
        .await
        .has(json!({"replayed": true}));
    a.acquire(json!({"resource": "pool", "capacity": 2, "request_id": "pool"}))
        .await
        .is(200, "GRANTED");
    b.acquire(json!({"resource": "pool", "mode": "semaphore", "request_id": "pool"}))
        .await
        .has(json!({"replayed": true}));

    let both = a
        .request(Method::POST, "/v1/leases")
        .header("Idempotency-Key", "one");
    Answer::to(both.json(&json!({"resource": "x", "request_id": "two"})))
        .await
        .is_invalid("request_id");
}

#[tokio::test]
async fn only_an_effect_reserves_a_request_id() {
    let World { a, .. } = &World::new().await;
    let lease = a.hold("job", 600).await;
    a.acquire(json!({"resource": "job", "request_id": "r"}))
        .await
        .is(409, "DENIED");
    a.release(&lease, Value::Null).await.is(200, "RELEASED");
    a.release(&lease, json!({"request_id": "r"}))
        .await
        .is(200, "NOT_ACTIVE");
    a.renew(&lease, json!({"request_id": "r"}))
        .await
        .is(200, "EXPIRED");
    a.acquire(json!({"resource": "job", "request_id": "r"}))
        .await
        .is(200, "GRANTED")
        .has(json!({"replayed": false}));
}

#[tokio::test]
async fn retries_after_a_lost_reply_all_get_the_one_lease() {
    let world = World::new().await;
    let proxy = Proxy::to_node(&world.a.url).await;
    proxy.set(Link::RepliesHeld);
    let body =
        json!({"resource": "pool", "capacity": 50, "ttl_seconds": 600, "request_id": "lost"});
    let lost = Api::new(&proxy.url, &world.a.key).start("/v1/leases", body.clone());
    world.db.await_count("leases", 1).await;
    lost.abort();

    let mut racing = body.clone();
    racing["request_id"] = json!("racing");
    for (body, effects) in [(body, 1), (racing, 2)] {
        let answers = join_all((0..20).map(|index| {
            world
                .either(index)
                .insist(Method::POST, "/v1/leases", body.clone())
        }))
        .await;
        assert_eq!(tally(&answers, "GRANTED"), 20);
        assert!(
            answers
                .iter()
                .all(|answer| answer.path("") == answers[0].path("")
                    && answer.token() == answers[0].token())
        );
        assert_eq!(
            (world.db.count("leases").await, world.a.units_used().await),
            (effects, effects)
        );
    }
}

#[tokio::test]
async fn a_client_may_hang_up_at_any_stage_and_retry() {
    let World { a, b, db, .. } = &World::new().await;
    a.release(&a.hold("job", 60).await, Value::Null).await;
    let hang_up_then_retry = async |method: Method, path: &str, body: Value| {
        let (key, text) = (&a.key, body.to_string());
        let request = format!(
            "{method} {path} HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {key}\r\nContent-Length: {}\r\n\r\n{text}",
            text.len()
        );
        let send = async |bytes: usize| {
            let mut socket = TcpStream::connect(a.url.trim_start_matches("http://"))
                .await
                .unwrap();
            socket
                .write_all(&request.as_bytes()[..bytes])
                .await
                .unwrap();
            socket
        };
        // In the headers, in the body, while the statement waits for the lock, and at once.
        drop((send(20).await, send(request.len() - 5).await));
        let lock = db.lock_resource("job").await;
        let socket = send(request.len()).await;
        db.await_blocked(1).await;
        drop((socket, lock, send(request.len()).await));
        b.call(method, path, body).await
    };

    let lease = hang_up_then_retry(
        Method::POST,
        "/v1/leases",
        json!({"resource": "job", "request_id": "1"}),
    )
    .await;
    let lease = lease.is(200, "GRANTED");
    hang_up_then_retry(
        Method::POST,
        &lease.path("/renew"),
        json!({"request_id": "2"}),
    )
    .await
    .is(200, "RENEWED");
    hang_up_then_retry(Method::DELETE, &lease.path(""), json!({"request_id": "3"}))
        .await
        .is(200, "RELEASED");

    b.get(&lease.path("")).await.has(json!({"renewals": 1}));
    assert_eq!(
        (
            db.count("leases").await,
            db.count("receipts").await,
            b.units_used().await
        ),
        (2, 3, 3)
    );
    db.await_count(
        "pg_stat_activity where datname = current_database() and state like 'idle in%'",
        0,
    )
    .await;
}

#[tokio::test]
async fn late_calls_for_an_old_lease_leave_the_new_one_alone() {
    let World { a, b, .. } = &World::new().await;
    let take = async || {
        a.acquire(json!({"resource": "job", "agent_id": "same", "ttl_seconds": 600}))
            .await
    };
    let first = take().await;
    a.renew(&first, json!({"request_id": "renew", "ttl_seconds": 900}))
        .await
        .is(200, "RENEWED");
    a.release(&first, json!({"request_id": "release"}))
        .await
        .is(200, "RELEASED");
    let second = take().await.is(200, "GRANTED");

    b.release(&first, json!({"request_id": "release"}))
        .await
        .is(200, "RELEASED");
    b.release(&first, Value::Null).await.is(200, "NOT_ACTIVE");
    b.renew(&first, json!({"request_id": "renew", "ttl_seconds": 900}))
        .await
        .is(200, "EXPIRED");
    b.get(&second.path(""))
        .await
        .is(200, "ACTIVE")
        .has(json!({"expires_at": second["expires_at"], "renewals": 0}));
}

#[tokio::test]
async fn a_request_id_that_another_call_is_storing_has_no_second_effect() {
    let World { a, db, .. } = &World::new().await;
    let held = a.hold("held", 600).await;
    let renewal = held.path("/renew");
    let release = held.path("/release");
    for (id, path, mut body) in [
        ("fast", "/v1/leases", json!({"resource": "job"})),
        (
            "full",
            "/v1/leases",
            json!({"resource": "job", "capacity": 2}),
        ),
        ("batch", "/v1/leases/batch", json!({"resources": ["job"]})),
        ("renew", &renewal, json!({})),
        ("release", &release, json!({"outcome": "completed"})),
    ] {
        let mut other = db.connect().await;
        let store = format!(
            "insert into receipts select id, '{id}', 'other', null, '{{}}', false, now() from projects"
        );
        run(&mut other, &format!("begin; {store}")).await;
        let mut before = db.contents().await;
        body["request_id"] = json!(id);
        let call = a.start(path, body);
        db.await_blocked(1).await;
        run(&mut other, "commit").await;
        call.await.unwrap().is(409, "REQUEST_ID_CONFLICT");
        let after = db.contents().await;
        before["receipts"] = after["receipts"].clone();
        assert_eq!(after, before, "{id}");
    }
}
