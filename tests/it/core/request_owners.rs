//! A `request_id` belongs to the key that sent it, and to that key's rotations.

use serde_json::{Value, json};

use crate::support::{Api, World};

async fn rotated(admin: &Api, key_id: &str) -> (Api, String) {
    let path = format!("/v1/keys/{key_id}/rotate");
    let key = admin.post(&path, json!({"overlap_seconds": 600})).await;
    let key = key.is(200, "ACTIVE");
    (
        admin.with_key(key.text("api_key")),
        key.text("key_id").into(),
    )
}

#[tokio::test]
async fn a_receipt_answers_only_its_key_and_the_rotations() {
    let World { a, b, db, .. } = &World::new().await;
    let key = a.post("/v1/keys", json!({})).await;
    let (first, stranger) = (
        a.with_key(key.text("api_key")),
        b.with_new_key(json!({})).await,
    );
    let (second, second_id) = rotated(b, key.text("key_id")).await;
    let (third, _) = rotated(b, &second_id).await;

    let acquire = json!({"resource": "job", "request_id": "1"});
    let lease = second.acquire(acquire.clone()).await.is(200, "GRANTED");
    let batch = json!({"resources": ["x", "y"], "request_id": "2"});
    let calls = [
        ("/v1/leases".to_owned(), acquire),
        ("/v1/leases/batch".to_owned(), batch),
        (lease.path("/renew"), json!({"request_id": "3"})),
        (lease.path("/release"), json!({"request_id": "4"})),
    ];
    for (path, body) in &calls {
        assert_eq!(second.post(path, body.clone()).await.code, 200);
        let refusal = stranger.post(path, body.clone()).await;
        let refusal = refusal.is(409, "REQUEST_ID_CONFLICT");
        assert!(!refusal.body.to_string().contains(lease.text("lease_id")));
        for relative in [&first, &third] {
            let replay = relative.post(path, body.clone()).await;
            assert_eq!((replay.code, &replay["replayed"]), (200, &json!(true)));
        }
    }

    // As release 0.1.1 stored them.
    db.run("update receipts set key_family = null").await;
    let (path, body) = &calls[1];
    stranger.post(path, body.clone()).await.is(200, "GRANTED");
}

#[tokio::test]
async fn another_key_does_not_share_a_place_in_a_queue() {
    let World { a, b, .. } = &World::new().await;
    let key = a.post("/v1/keys", json!({})).await;
    let (first, stranger) = (
        a.with_key(key.text("api_key")),
        b.with_new_key(json!({})).await,
    );
    let lease = a.hold("job", 600).await;
    let request = json!({"resource": "job", "request_id": "1"});
    let waiter = first.enqueue(request.clone(), 1).await;

    let (rotation, _) = rotated(b, key.text("key_id")).await;
    let place_of = async |api: &Api| {
        let denial = api.acquire(request.clone()).await.is(409, "DENIED");
        denial.body.get("queue_position").cloned()
    };
    assert_eq!(place_of(&rotation).await, Some(json!(1)));
    assert_eq!(place_of(&stranger).await, None);

    let rival = stranger.enqueue(request, 2).await;
    a.release(&lease, Value::Null).await;
    let lease = waiter.await.unwrap().is(200, "GRANTED");
    a.release(&lease, Value::Null).await;
    rival.await.unwrap().is(409, "REQUEST_ID_CONFLICT");
}
