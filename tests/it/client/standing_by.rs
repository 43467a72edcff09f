//! What `run` and `watch` ride out while they wait.

use nix::sys::signal::Signal;
use serde_json::json;

use super::process::Process;
use super::site::Site;
use crate::support::Node;

#[tokio::test]
async fn an_address_that_answers_404_is_passed_over() {
    let site = Site::new().await;
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let gateway = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(async { axum::serve(listener, axum::Router::new()).await });

    let both = format!("--url {gateway},{}", site.api.url);
    site.cli(&format!("run a {both} -- true")).await.exits(0);
    let watch = Process::start(&mut site.command(&format!("watch a {both}")));
    watch.shows("no holder").await;

    let standby = site.run(&format!("a --url {gateway} --wait forever"), "true");
    let watch = Process::start(&mut site.command(&format!("watch a --url {gateway}")));
    standby.says("retrying until --wait runs out").await;
    watch.says("retrying").await;
    let status = site.cli(&format!("status a --url {gateway}")).await;
    status.exits(69).says("not as Fencepost does");
}

#[tokio::test]
async fn a_waiter_and_a_watcher_leave_a_node_that_hangs() {
    let site = Site::new().await;
    let hanging = Node::start(&site.db.url, &[]);
    let both = format!("--url {},{}", hanging.api("").url, site.api.url);
    let holder = site.api.hold("a", 600).await;
    let watch = Process::start(&mut site.command(&format!("watch a {both}")));
    let standby = site.run(
        &format!("a {both} --wait 1h --agent-id next"),
        "exec sleep 100",
    );
    watch.shows("held by").await;
    standby.says("waiting in the queue").await;

    hanging.signal(Signal::SIGSTOP);
    site.api.release(&holder, json!({})).await;
    watch.shows("held by next").await;
    // Had it sat out its call, it would have timed out.
    standby.says("(it hangs)").await;
    hanging.signal(Signal::SIGCONT);
}

#[tokio::test]
async fn a_service_stands_again_when_there_are_units() {
    let site = Site::new().await;
    site.db.admin(&["plan", "set", "tiny", "--units", "1"]);
    site.db.admin(&["project", "set-plan", "main", "tiny"]);
    site.api.status("a").await;
    let run = site.run("a --restart --wait forever", "echo started");
    run.says("waiting for units").await;
    site.run("a --wait 1h", "true").ended().await.exits(1);
    site.db.admin(&["project", "set-plan", "main", "unlimited"]);
    let ended = run.ended().await.exits(0).shows("started");
    ended.says("waiting for units");
}
