//! The command line behind an nginx that tidies paths and drops the bodies of DELETE requests.

use super::process::{Ended, Process};
use super::sdk_gateways::complete;
use super::site::Site;
use crate::support::nginx::Nginx;

/// Each with what the gateway makes of it.
const NAMES: [(&str, &str); 2] = [
    ("/jobs/1", "jobs/1"),
    ("https://example.test/feed", "https:/example.test/feed"),
];

async fn through(url: &str, site: &Site, words: &str) -> Ended {
    let mut command = site.command(words);
    let process = Process::start(command.env("FENCEPOST_URL", url));
    process.ended().await
}

async fn assert_jobs_run_once(url: &str, site: &Site) {
    for name in ["plain", "/slashed//name"] {
        let job = format!("run {name} --once -- echo ran");
        through(url, site, &job).await.exits(0).shows("ran");
        let again = through(url, site, &job).await.exits(0);
        assert_eq!(again.says("already completed").stdout, "");
    }
    let failing = through(url, site, "run failing --once -- false").await;
    assert_eq!(failing.exits(1).stderr, "");
    assert_eq!(site.last_lease("failing").await["outcome"], "failed");
}

#[tokio::test]
#[ignore = "run by scripts/checks/nginx"]
async fn outcomes_and_drops_get_through() {
    let site = Site::new().await;
    let nginx = Nginx::careless(&site.api.url).await;
    assert_jobs_run_once(&nginx.url, &site).await;

    let cli = async |words: &str| through(&nginx.url, &site, words).await.exits(0);
    let id = cli("acquire a --json").await.text("lease_id");
    cli(&format!("checkpoint {id} 1")).await;
    cli("status a").await.shows("checkpoint saved");
    cli(&format!("checkpoint {id} --drop"))
        .await
        .shows("CLEARED");
    assert!(site.api.status("a").await["checkpoint"].is_null());
    cli(&format!("release {id} --outcome completed --result 7")).await;
    let lease = site.api.get(&format!("/v1/leases/{id}")).await;
    assert_eq!(lease["result"], 7);
}

#[tokio::test]
#[ignore = "run by scripts/checks/nginx"]
async fn every_command_acts_on_the_exact_name() {
    let site = Site::new().await;
    let nginx = Nginx::careless(&site.api.url).await;
    let cli = async |words: String| through(&nginx.url, &site, &words).await.exits(0);
    for (name, tidied) in NAMES {
        complete(&site.api, name).await;
        complete(&site.api, tidied).await;
        for (inner, words) in [
            ("status", "BUSY"),
            ("verify", "CURRENT"),
            ("history", "live"),
        ] {
            let ended = cli(format!("run {name} -- fencepost {inner}")).await;
            ended.shows(words);
        }
        cli(format!("clear {name}")).await;
        cli(format!("policy {name} --capacity 2")).await;
        let (exact, other) = (site.api.status(name).await, site.api.status(tidied).await);
        assert!(exact["completed_at"].is_null() && exact["capacity"] == 2);
        assert!(other["completed_at"].is_string() && other["capacity"].is_null());
    }
}
