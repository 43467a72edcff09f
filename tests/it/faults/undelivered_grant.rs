//! `fencepost run` starts nothing on a grant that it never heard of.

use serde_json::json;

use crate::client::site::Site;
use crate::support::Proxy;
use crate::support::proxy::Link;

#[tokio::test]
async fn the_command_never_starts_though_its_lease_was_granted() {
    let site = Site::new().await;
    for (resource, link) in [("held", Link::RepliesHeld), ("lost", Link::RepliesDropped)] {
        let proxy = Proxy::to_node(&site.api.url).await;
        proxy.set(link);
        let words = format!("{resource} --ttl 600 --timeout 3 --url {}", proxy.url);
        site.run(&words, "touch started").ended().await.exits(69);
        assert!(!site.has_file("started"));
        site.api.status(resource).await.has(json!({"active": 1}));
    }
}
