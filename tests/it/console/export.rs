//! A project's export has all of its data, none of another's, and no secret.

use std::collections::BTreeMap;

use reqwest::Method;
use serde_json::{Value, json};

use super::site::{Member, Site};
use crate::support::database::{NO_SWEEPS, admin_command};
use crate::support::{eventually, refusal};

/// Puts `word` into everything that an export has, and returns the secrets that this made.
async fn fill(site: &Site, member: &mut Member, word: &str) -> Vec<String> {
    site.colleague(member, &format!("{word}-colleague@example.com"), "reader")
        .await;
    let invited = format!("{word}-invited@example.com");
    let invitation = super::invitations::invite(site, member, &invited, "reader").await;
    let (api, request_id) = (&member.api, uuid::Uuid::new_v4().to_string());
    let key = api.post("/v1/keys", json!({"name": word})).await;
    api.set_policy(word, json!({"lock_delay_seconds": 1})).await;
    let done = api
        .acquire(json!({"resource": word, "run_id": "monday", "unless_completed": true}))
        .await;
    api.release(
        &done,
        json!({"outcome": "completed", "result": {word: "a\nb"}}),
    )
    .await;
    let live = api
        .acquire(json!({"resource": word, "agent_id": word, "request_id": request_id}))
        .await;
    api.put(&live.path("/checkpoint"), json!({"data": word}))
        .await
        .is(200, "SAVED");
    api.breakdown().await;
    let keys =
        [&api.key, key.text("api_key")].map(|key| key.rsplit('_').next().unwrap().to_owned());
    let session = member.browser.cookies.values().cloned();
    let others = [
        live.text("lease_id").to_owned(),
        request_id,
        invitation,
        "argon2".to_owned(),
    ];
    keys.into_iter()
        .chain(session)
        .chain(others)
        .filter(|secret| !secret.is_empty())
        .collect()
}

fn by_type(export: &str) -> BTreeMap<String, Vec<Value>> {
    let mut records = BTreeMap::<_, Vec<_>>::new();
    for line in export.lines() {
        let record: Value = serde_json::from_str(line).unwrap();
        records
            .entry(record["type"].as_str().unwrap().to_owned())
            .or_default()
            .push(record);
    }
    let end = format!(
        "{{\"type\":\"end\",\"lines\":{}}}\n",
        export.lines().count() - 1
    );
    assert!(export.ends_with(&end));
    records
}

#[tokio::test]
async fn it_has_the_whole_project_and_nothing_else() {
    let site = Site::new().await;
    let db = &site.world.db;
    let mut members = Vec::new();
    // The project's rows lie between two others'.
    for word in ["neighbour-before", "own", "neighbour-after"] {
        let mut member = site.member(&format!("{word}@example.com"), word).await;
        members.push((fill(&site, &mut member, word).await, member));
    }
    let (secrets, owner) = &mut members[1];
    let download = owner.get("/settings/export").await.is(200);
    assert!(
        download
            .header("content-disposition")
            .starts_with("attachment")
    );
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("own.jsonl");
    let to_file = ["project", "export", "own", file.to_str().unwrap()];
    db.admin(&to_file);
    assert!(refusal(&mut admin_command(&db.url, &to_file)).contains("it exists"));
    let piped = admin_command(&db.url, &to_file[..3])
        .output()
        .unwrap()
        .stdout;

    for export in [
        download.html,
        std::fs::read_to_string(&file).unwrap(),
        String::from_utf8(piped).unwrap(),
    ] {
        assert!(!export.contains("neighbour"));
        for secret in &*secrets {
            assert!(!export.contains(secret), "it has {secret}");
        }
        let records = by_type(&export);
        let counts = ["project", "key", "resource", "lease", "progress", "usage"]
            .map(|kind| records[kind].len());
        assert_eq!(counts, [1, 2, 1, 2, 2, 2]);
        assert_eq!(
            records["project"][0]["members"][0]["email"],
            "own-colleague@example.com"
        );
        assert_eq!(records["resource"][0]["policy"]["lock_delay_seconds"], 1);
        assert_eq!(records["lease"][0]["result"], json!({"own": "a\nb"}));
        assert_eq!(records["progress"][0]["checkpoint"]["data"], "own");
        assert_eq!(records["progress"][1]["attempts"], 1);
        assert_eq!(records["audit"].last().unwrap()["action"], "project.export");
    }
}

#[tokio::test]
async fn a_download_that_stalls_holds_nothing_in_the_database() {
    let site = Site::with_args(NO_SWEEPS).await;
    let (db, mut owner) = (&site.world.db, site.member("own@example.com", "own").await);
    // 40 MB, which is more than the sockets take up.
    db.run(
        "insert into leases (project_id, id, resource, token, slot, capacity, mode, ttl_seconds, granted_at, expires_at,
                             ended_at, end_reason, holds_slot, result)
         select id, gen_random_uuid(), 'job/' || n % 7, n, 0, 1, 'exclusive', 1, now(), now(), now(), 'released', false,
                to_json(repeat('x', 20000))
         from projects, generate_series(1, 2000) n where name = 'own'",
    )
    .await;
    let path = owner.path("/settings/export");
    let start = async || {
        owner
            .browser
            .request(Method::GET, &path)
            .send()
            .await
            .unwrap()
    };
    let (first, second) = (start().await, start().await);
    assert_eq!(start().await.status(), 429);
    let in_a_transaction =
        "pg_stat_activity where datname = current_database() and query ~ 'export_page'
                            and state <> 'idle' and pid <> pg_backend_pid()";
    db.await_count(in_a_transaction, 0).await;
    owner.api.hold("job/1", 60).await;

    drop(second);
    let records = by_type(&first.text().await.unwrap());
    let tokens = records["lease"]
        .iter()
        .map(|lease| lease["fencing_token"].as_str().unwrap().parse().unwrap());
    let mut tokens: Vec<u64> = tokens.filter(|token| *token <= 2000).collect();
    tokens.sort();
    assert_eq!(tokens, Vec::from_iter(1..=2000));

    let mut cut_short = None;
    eventually("both have given their turns back", async || {
        let both = [start().await, start().await];
        let are_running = both.iter().all(|response| response.status() == 200);
        cut_short = both.into_iter().next().filter(|_| are_running);
        are_running
    })
    .await;
    db.admin(&["project", "delete", "own", "--yes"]);
    assert!(cut_short.unwrap().text().await.is_err());
    owner.get("/settings/export").await.is(404);
}
