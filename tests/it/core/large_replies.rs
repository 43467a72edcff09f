//! No reply is over 1 MiB, no page costs much more than it returns, and no row is lost for that.

use fencepost_client::Client;
use fencepost_client::wire::{HistoryRequest, ListLeasesRequest, ListResourcesRequest};
use serde_json::{Value, json};

use crate::support::database::NO_SWEEPS;
use crate::support::{Answer, Api, World};

#[track_caller]
fn within_bound(answer: Answer) -> Answer {
    let bytes: usize = answer.header("content-length").unwrap().parse().unwrap();
    assert!(bytes <= 1 << 20, "{bytes} bytes");
    answer
}

/// A quote takes two bytes in JSON, and four where MCP repeats that as text.
fn quoted_paths(folder: usize) -> Vec<String> {
    let path = |file| format!("{folder}/{file}{}", "\"".repeat(150));
    (0..100).map(path).collect()
}

async fn hold_paths(api: &Api, resource: &str, folder: usize) -> Answer {
    let lease = json!({"resource": resource, "paths": quoted_paths(folder), "ttl_seconds": 600});
    api.acquire(lease).await.is(200, "GRANTED")
}

/// The number of pages, and of the rows in each of these lists, as the manual pages through them.
async fn page_through<const LISTS: usize>(
    lists: [&str; LISTS],
    read: impl AsyncFn(Option<&str>) -> Value,
) -> (usize, [usize; LISTS]) {
    let mut pages = vec![read(None).await];
    while let Some(cursor) = pages[pages.len() - 1]["next_cursor"].as_str() {
        pages.push(read(Some(cursor)).await);
    }
    let rows = |list| {
        pages
            .iter()
            .map(|page| page[list].as_array().unwrap().len())
            .sum()
    };
    (pages.len(), lists.map(rows))
}

async fn list(api: &Api, path: &str, rows: &str) -> (usize, [usize; 1]) {
    page_through([rows], async |cursor| {
        within_bound(
            api.get(&format!("{path}&cursor={}", cursor.unwrap_or_default()))
                .await,
        )
        .body
    })
    .await
}

async fn tool(api: &Api, name: &str, arguments: Value) -> Value {
    let call = json!({"name": name, "arguments": arguments});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call});
    within_bound(api.post("/mcp", message).await)["result"]["structuredContent"].clone()
}

#[tokio::test]
async fn a_wide_tree_is_paged_and_its_status_says_what_it_left_out() {
    let World { a, .. } = &World::new().await;
    assert!(hold_paths(a, "tree", 0).await["left_out"].is_null());
    assert!(a.status("tree").await["left_out"].is_null());
    for folder in 1..80 {
        let lease = hold_paths(a, "tree", folder).await;
        if folder % 2 == 1 {
            a.post(&lease.path("/revoke"), json!({}))
                .await
                .is(200, "REVOKED");
        }
    }
    let mut waiters = Vec::new();
    for length in 1..=4 {
        waiters.push(
            a.enqueue(
                json!({"resource": "tree", "paths": quoted_paths(0)}),
                length,
            )
            .await,
        );
    }

    let all_cut = json!({"active": 40, "queued": 4, "left_out": ["holders", "blocked", "waiters"]});
    let status = within_bound(a.status("tree").await).has(all_cut.clone());
    assert_eq!(status["holders"][0]["paths"], json!(quoted_paths(0)));
    let shown = tool(a, "claim_status", json!({"resource": "tree"})).await;
    assert_eq!(shown["left_out"], all_cut["left_out"]);
    let denial = within_bound(a.acquire(json!({"resource": "tree"})).await).is(409, "DENIED");
    let shown = tool(a, "claim_acquire", json!({"resource": "tree"})).await;
    assert_eq!(
        [&denial["left_out"], &shown["left_out"]],
        [&json!(["holders", "blocked"]); 2]
    );

    assert_eq!(
        list(a, "/v1/resources/tree/history?limit=1000", "leases").await,
        (3, [80])
    );
    assert_eq!(list(a, "/v1/leases?limit=1000", "leases").await, (2, [40]));
    let conflicts = page_through(["holders", "blocked"], async |cursor| {
        within_bound(
            a.post("/v1/resources/tree/conflicts", json!({"cursor": cursor}))
                .await,
        )
        .body
    });
    assert_eq!(conflicts.await, (3, [40, 40]));
    let conflicts = page_through(["holders", "blocked"], async |cursor| {
        tool(
            a,
            "claim_conflicts",
            json!({"resource": "tree", "cursor": cursor}),
        )
        .await
    });
    assert_eq!(conflicts.await.1, [40, 40]);
    let leases = page_through(["leases"], async |cursor| {
        tool(a, "claim_list", json!({"cursor": cursor})).await
    });
    assert_eq!(leases.await.1, [40]);

    for tree in 0..40 {
        hold_paths(a, &tree.to_string(), 0).await;
    }
    assert_eq!(
        list(a, "/v1/resources?limit=1000", "resources").await,
        (2, [41])
    );

    let client = Client::new(&a.url, &a.key).unwrap();
    let page = client
        .history(HistoryRequest::new("tree").limit(70_u32))
        .await
        .unwrap();
    let rest = HistoryRequest::new("tree").cursor(page.next_cursor.unwrap());
    let rest = client.history(rest).await.unwrap();
    assert_eq!(
        (page.leases.len(), rest.leases.len(), rest.next_cursor),
        (70, 10, None)
    );
    let found = client.conflicts("tree").await.unwrap();
    assert_eq!(
        (found.holders.len(), found.blocked.len(), found.next_cursor),
        (40, 40, None)
    );
    let resources = client.list_resources(ListResourcesRequest::new()).await;
    assert_eq!(resources.unwrap().resources.len(), 41);
}

#[tokio::test]
async fn a_page_reads_a_bounded_number_of_leases_that_wait_for_the_sweep() {
    let World { a, db, .. } = &World::with_args(NO_SWEEPS).await;
    db.add_expired_leases("main", 4_500).await;
    for name in ["a", "z"] {
        a.hold(name, 600).await;
    }
    assert_eq!(list(a, "/v1/leases?limit=100", "leases").await, (5, [2]));
    assert_eq!(list(a, "/v1/leases?limit=1000", "leases").await, (1, [2]));
    let client = Client::new(&a.url, &a.key).unwrap();
    let page = client.list_leases(ListLeasesRequest::new()).await.unwrap();
    assert_eq!((page.leases.len(), page.next_cursor), (2, None));
}
