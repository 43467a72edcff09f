//! Finding what a key has done, and ending it.

use serde_json::{Value, json};

use crate::support::api::column;
use crate::support::{Api, World};

/// Makes an admin key, and returns its path with a client that uses it.
async fn make(maker: &Api, name: &str) -> (String, Api) {
    let key = maker
        .post("/v1/keys", json!({"name": name, "role": "admin"}))
        .await
        .is(200, "ACTIVE");
    (
        format!("/v1/keys/{}", key.text("key_id")),
        maker.with_key(key.text("api_key")),
    )
}

#[tokio::test]
async fn a_revoke_names_what_the_key_leaves_and_can_end_that_too() {
    let World { a, b, db, .. } = &World::new().await;
    db.freeze_clock().await;
    let (path, leaked) = make(a, "leaked").await;
    let (between, child) = make(&leaked, "child").await;
    let (_, grandchild) = make(&child, "grandchild").await;
    leaked
        .delete(&between, Value::Null)
        .await
        .is(200, "REVOKED");
    let stolen = leaked.hold("stolen", 600).await;
    grandchild.hold("hidden", 600).await;
    leaked
        .release(&leaked.hold("given back", 600).await, Value::Null)
        .await;
    let honest = a.hold("honest", 600).await;
    assert!(path.ends_with(a.get(&stolen.path("")).await.text("key_id")));

    let revoke = async |query: &str| b.delete(&format!("{path}?{query}"), Value::Null).await;
    revoke("immediate=true").await.is_invalid("immediate");
    let told = revoke("")
        .await
        .is(200, "REVOKED")
        .has(json!({"revoked_keys": 0, "revoked_leases": 0}));
    assert_eq!(
        column(&told["live_leases"], "lease_id"),
        json!([stolen["lease_id"]])
    );
    assert_eq!(column(&told["made_keys"], "name"), json!(["grandchild"]));
    grandchild.status("stolen").await.has(json!({"active": 1}));

    let ended = json!({"revoked_keys": 1, "revoked_leases": 2, "live_leases": [], "made_keys": []});
    revoke("revoke_made_keys=true&revoke_leases=true")
        .await
        .has(ended);
    grandchild.status("stolen").await.is(401, "UNAUTHORIZED");
    a.status("hidden")
        .await
        .is(200, "BUSY")
        .has(json!({"active": 0}));
    revoke("revoke_made_keys=true&revoke_leases=true&immediate=true")
        .await
        .has(json!({"revoked_leases": 2}));
    a.hold("hidden", 60).await;
    a.renew(&honest, Value::Null).await.is(200, "RENEWED");
    assert_eq!(
        db.count("audit_entries where action = 'lease.revoke'")
            .await,
        2
    );
}

#[tokio::test]
async fn a_key_cannot_be_hidden_behind_a_deleted_one_and_the_callers_own_is_spared() {
    let World { a, db, .. } = &World::new().await;
    let (path, leaked) = make(a, "leaked").await;
    let (_, successor) = make(&leaked, "successor").await;
    let (between, child) = make(&leaked, "child").await;
    let (_, hidden) = make(&child, "hidden").await;
    leaked
        .delete(&between, Value::Null)
        .await
        .is(200, "REVOKED");
    db.run(
        "insert into api_keys (project_id, id, name, role, prefix, secret_hash, created_at)
         select id, gen_random_uuid(), 'filler', 'reader', '', '', now() from projects, generate_series(6, 1000)",
    )
    .await;
    let (_, own) = make(&successor, "made by the successor").await;
    assert_eq!(db.count("api_keys where name = 'child'").await, 0);

    let revoked = successor
        .delete(&format!("{path}?revoke_made_keys=true"), Value::Null)
        .await;
    revoked.has(json!({"revoked_keys": 1}));
    hidden.get("/v1/usage").await.is(401, "UNAUTHORIZED");
    for spared in [successor, own] {
        assert_eq!(spared.get("/v1/usage").await.code, 200);
    }
}

#[tokio::test]
async fn the_operator_lists_keys_and_ends_more_leases_than_one_call_can() {
    let World { a, db, .. } = &World::new().await;
    let (path, leaked) = make(a, "leaked").await;
    for batch in 0..17 {
        let names: Vec<_> = (0..32).map(|number| format!("{batch}/{number}")).collect();
        let request = json!({"resources": names, "ttl_seconds": 600});
        leaked
            .post("/v1/leases/batch", request)
            .await
            .is(200, "GRANTED");
    }
    let keys = db.admin(&["key", "list", "main"]);
    assert_eq!(column(&keys, "name"), json!(["first key", "leaked"]));
    let revoke = ["key", "revoke", "main", path.rsplit('/').next().unwrap()];
    let told = db.admin(&revoke);
    assert_eq!(
        (
            told["live_leases"].as_array().unwrap().len(),
            &told["left_out"]
        ),
        (100, &json!(["live_leases"]))
    );
    let ended = db.admin(&[&revoke[..], &["--revoke-leases"]].concat());
    assert_eq!(
        (&ended["revoked_leases"], &ended["live_leases"]),
        (&json!(544), &json!([]))
    );
    assert_eq!(
        db.count("leases where revoked_by ->> 'kind' = 'operator' and holds_slot")
            .await,
        544
    );
}
