//! Whatever happens to `fencepost run`, its command's processes are gone before anyone else is granted.

use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use serde_json::json;
use tempfile::TempDir;

use super::process::{Process, is_alive};
use super::site::{Site, isolated};
use crate::support::proxy::Link;
use crate::support::{Answer, Node, Proxy, eventually};

/// A shell that notes SIGTERM and carries on, with a descendant that ignores it. `timeout` puts that
/// in another process group.
const STUBBORN: &str = "exec 2>/dev/null
    ${IN_GROUP-timeout 100} sh -c 'trap \"\" TERM INT HUP; echo $$ > inner; exec sleep 100' &
    until [ -s inner ]; do sleep 0.02; done
    [ -n \"$OBEYS\" ] || trap 'echo > termed' TERM
    echo $$ $(cat inner) > pids
    while [ -e pids ]; do sleep 0.05; done";

/// The kernel, when it alone can act, kills only the command's own group.
#[cfg(target_os = "linux")]
fn stubborn_in_one_group() -> String {
    format!("IN_GROUP=; {STUBBORN}")
}

/// SIGTERM two seconds before the deadline, and SIGKILL one second before it.
const SHORT_LEASE: &str = "--ttl 6 --margin 2";

struct RunningJob {
    run: Process,
    pids: Vec<Pid>,
    proxy: Proxy,
    site: Site,
}

impl RunningJob {
    async fn new(flags: &str, script: &str) -> Self {
        let site = Site::new().await;
        let proxy = Proxy::to_node(&site.api.url).await;
        let run = site.run(&format!("a --url {} {flags}", proxy.url), script);
        let pids = site.pids_in("pids").await;
        assert!(pids.iter().all(is_alive));
        Self {
            run,
            pids,
            proxy,
            site,
        }
    }

    async fn rival_finds_the_group_gone(&self) -> Answer {
        let rival = json!({"resource": "a", "wait_seconds": 60});
        let grant = self.site.api.acquire(rival).await.is(200, "GRANTED");
        assert!(
            !self.pids.iter().any(is_alive),
            "the command outlived its lease"
        );
        grant
    }

    async fn await_renewals(&self, count: u64) {
        let renewed = async || self.site.last_lease("a").await["renewals"].as_u64() >= Some(count);
        eventually("the lease is renewed", renewed).await;
    }

    async fn revoke(&self) {
        let id = &self.site.last_lease("a").await["lease_id"];
        let path = format!("/v1/leases/{}/revoke", id.as_str().unwrap());
        self.site
            .api
            .post(&path, json!({}))
            .await
            .is(200, "REVOKED");
    }

    /// The wrapper's child that is not the command.
    #[cfg(target_os = "linux")]
    fn watchdog(&self) -> Pid {
        let mut children = super::process::children_of(self.run.pid());
        children.retain(|pid| !self.pids.contains(pid));
        assert_eq!(children.len(), 1);
        children[0]
    }
}

async fn is_stopped_in_time_when_the_link_is(link: Link) {
    let job = RunningJob::new(&format!("{SHORT_LEASE} --once"), STUBBORN).await;
    job.proxy.set(link);
    job.rival_finds_the_group_gone().await;
    assert!(job.site.has_file("termed"));
    job.run.ended().await.exits(76).says("could not be renewed");
}

#[tokio::test]
async fn the_network_goes_silent() {
    is_stopped_in_time_when_the_link_is(Link::Silent).await;
}

#[tokio::test]
async fn replies_are_delayed() {
    is_stopped_in_time_when_the_link_is(Link::RepliesHeld).await;
}

#[tokio::test]
async fn the_wrapper_is_told_to_quit() {
    for signal in [Signal::SIGTERM, Signal::SIGINT, Signal::SIGHUP] {
        let job = RunningJob::new("--ttl 600 --margin 0.5", &format!("OBEYS=1; {STUBBORN}")).await;
        job.run.signal(signal);
        let grant = job.rival_finds_the_group_gone().await;
        assert_eq!(grant["previous"]["reason"], "released");
        job.run.ended().await.exits(128 + signal as i32);
    }
}

#[tokio::test]
async fn a_revoke_stops_a_child_in_another_group() {
    let job = RunningJob::new(SHORT_LEASE, STUBBORN).await;
    job.revoke().await;
    job.rival_finds_the_group_gone().await;
    job.run.ended().await.exits(76).says("revoked");
}

#[tokio::test]
async fn the_wrappers_whole_job_is_killed() {
    let job = RunningJob::new(SHORT_LEASE, STUBBORN).await;
    killpg(job.run.pid(), Signal::SIGKILL).unwrap();
    job.rival_finds_the_group_gone().await;
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_wrapper_is_killed_and_its_watchdog_cannot_act() {
    let job = RunningJob::new("--ttl 600", &stubborn_in_one_group()).await;
    let watchdog = job.watchdog();
    kill(watchdog, Signal::SIGSTOP).unwrap();
    job.run.signal(Signal::SIGKILL);
    eventually("the group is gone", async || !job.pids.iter().any(is_alive)).await;
    kill(watchdog, Signal::SIGCONT).ok();
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_watchdog_dies_and_the_wrapper_cannot_act() {
    let job = RunningJob::new("--ttl 600 --once", &stubborn_in_one_group()).await;
    job.run.signal(Signal::SIGSTOP);
    kill(job.watchdog(), Signal::SIGKILL).unwrap();
    let is_gone = async || !job.pids.iter().any(is_alive);
    eventually("the group is gone", is_gone).await;
    job.run.signal(Signal::SIGCONT);
    job.run.ended().await.exits(137).says("watchdog");
    assert_eq!(job.site.last_lease("a").await["outcome"], "failed");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_wrapper_and_its_watchdog_are_both_frozen() {
    let job = RunningJob::new(SHORT_LEASE, &stubborn_in_one_group()).await;
    job.run.signal(Signal::SIGSTOP);
    let watchdog = job.watchdog();
    // It sleeps once it has started and read its orders.
    let is_idle = async || super::process::state_of(watchdog) == Some('S');
    eventually("the watchdog is idle", is_idle).await;
    kill(watchdog, Signal::SIGSTOP).unwrap();
    job.rival_finds_the_group_gone().await;
    job.run.signal(Signal::SIGCONT);
    job.run.ended().await.exits(76).says("lost");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_watchdog_that_is_frozen_alone_costs_nothing() {
    let job = RunningJob::new("--ttl 6", UNTIL_GO).await;
    kill(job.watchdog(), Signal::SIGSTOP).unwrap();
    job.await_renewals(4).await;
    job.site.write("go", "");
    assert_eq!(job.run.ended().await.exits(0).stderr, "");
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_watchdog_that_dies_during_the_wait_is_replaced() {
    let site = Site::new().await;
    let holder = site.api.hold("a", 600).await;
    let run = site.run(&format!("a --wait 1h {SHORT_LEASE}"), STUBBORN);
    site.api.await_queued("a", 1).await;
    let watchdog = super::process::children_of(run.pid())[0];
    kill(watchdog, Signal::SIGKILL).unwrap();
    eventually("it is dead", async || !is_alive(&watchdog)).await;
    site.api.release(&holder, json!({})).await;

    let pids = site.pids_in("pids").await;
    run.signal(Signal::SIGSTOP);
    let rival = json!({"resource": "a", "wait_seconds": 60});
    site.api.acquire(rival).await.is(200, "GRANTED");
    assert!(!pids.iter().any(is_alive));
}

/// On Linux the kernel is quicker, so the watchdog is tried alone.
#[tokio::test]
async fn the_watchdog_kills_its_group_when_the_pipe_closes() {
    let folder = TempDir::new().unwrap();
    let group = Process::start(isolated("sleep", folder.path()).arg("100"));
    let mut command = isolated(env!("CARGO_BIN_EXE_fencepost"), folder.path());
    let command = command.args(["__internal", "watchdog"]);
    let mut watchdog = Process::start(command.stdin(Stdio::piped()));
    let order = [&b"w"[..], &u64::from(group.child.id()).to_le_bytes()].concat();
    watchdog
        .child
        .stdin
        .take()
        .unwrap()
        .write_all(&order)
        .unwrap();
    assert_eq!(
        group.ended().await.status.signal(),
        Some(Signal::SIGKILL as i32)
    );
}

#[tokio::test]
async fn the_wrapper_is_frozen_while_the_command_runs_on() {
    let job = RunningJob::new(SHORT_LEASE, STUBBORN).await;
    job.run.signal(Signal::SIGSTOP);
    job.rival_finds_the_group_gone().await;
    job.run.signal(Signal::SIGCONT);
    job.run.ended().await.exits(76).says("lost");
}

#[tokio::test]
async fn a_revoked_job_is_not_completed_though_it_exits_0() {
    let script = "trap 'exit 0' TERM; echo $$ > pids; while :; do sleep 0.05; done 2>/dev/null";
    let job = RunningJob::new("--ttl 9 --once", script).await;
    job.revoke().await;
    job.rival_finds_the_group_gone().await;
    job.run.ended().await.exits(76).says("revoked");
    job.site
        .api
        .status("a")
        .await
        .has(json!({"completed_at": null}));
}

const UNTIL_GO: &str = "echo $$ > pids; until [ -e go ]; do sleep 0.05; done";

#[tokio::test]
async fn a_loss_that_only_the_release_finds_is_reported_and_frees_the_slot() {
    let job = RunningJob::new("--ttl 600 --once", UNTIL_GO).await;
    job.revoke().await;
    job.site.write("go", "");
    job.rival_finds_the_group_gone().await;
    job.run.ended().await.exits(76).says("revoked");
}

#[tokio::test]
async fn one_lost_reply_costs_nothing() {
    let job = RunningJob::new("--ttl 9", UNTIL_GO).await;
    job.proxy.set(Link::RepliesHeld);
    job.await_renewals(1).await;
    job.proxy.set(Link::Cut);
    tokio::task::yield_now().await;
    job.proxy.set(Link::Open);
    job.await_renewals(2).await;
    job.site.write("go", "");
    assert_eq!(job.run.ended().await.exits(0).stderr, "");
}

#[tokio::test]
async fn a_release_that_fails_matters_only_to_a_completion() {
    for (flag, code, words) in [
        ("", 0, "left to expire"),
        ("--once", 69, "may not be marked"),
    ] {
        let job = RunningJob::new(&format!("--timeout 3 {flag}"), UNTIL_GO).await;
        job.proxy.set(Link::Cut);
        job.site.write("go", "");
        job.run.ended().await.exits(code).says(words);
    }
}

#[tokio::test]
async fn a_wait_rides_out_a_restart_of_the_server() {
    let mut site = Site::new().await;
    let holder = site.api.hold("a", 600).await;
    let run = site.run("a --wait 1h --timeout 1", "echo started");
    site.api.await_queued("a", 1).await;
    site.node.stop(Signal::SIGTERM).await;
    let address = site.api.url.trim_start_matches("http://");
    site.node = Node::start(&site.db.url, &["--listen", address]);
    let api = site.node.api(&site.api.key);
    api.release(&holder, json!({})).await.is(200, "RELEASED");
    run.ended().await.exits(0).shows("started");
}
