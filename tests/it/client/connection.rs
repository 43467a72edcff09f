//! Finding the server and the key. A mistake gives one line, and never starts the work.

use tempfile::TempDir;
use tokio::net::TcpSocket;

use super::process::Process;
use super::site::{Site, isolated};
use crate::support::proxy::Link;
use crate::support::{Node, Proxy};

#[tokio::test]
async fn a_wrong_setting_gives_one_line_and_no_work() {
    let site = Site::new().await;
    // Bound but not listening, so that no other process can be at this port.
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed_url = format!("http://{}", closed.local_addr().unwrap());
    let silent = Proxy::to_node(&site.api.url).await;
    silent.set(Link::Silent);

    for (variable, value, code, advice) in [
        ("FENCEPOST_API_KEY", "", 78, "set FENCEPOST_API_KEY"),
        ("FENCEPOST_API_KEY", "fp_wrong", 77, "FENCEPOST_API_KEY"),
        ("FENCEPOST_URL", &site.api.key, 78, "check FENCEPOST_URL"),
        ("FENCEPOST_URL", &closed_url, 69, "cannot reach"),
        ("FENCEPOST_URL", &silent.url, 69, "no answer"),
        ("FENCEPOST_CA_CERT", "absent.pem", 78, "absent.pem"),
    ] {
        for words in ["status a", "run a -- touch started"] {
            let mut command = site.command(words);
            if code == 69 {
                command.env("FENCEPOST_TIMEOUT", "1");
            }
            let ended = Process::start(command.env(variable, value)).ended().await;
            let ended = ended.exits(code).says(advice);
            assert!(!ended.stderr.contains(&site.api.key) && ended.stdout.is_empty());
        }
    }
    assert!(!site.has_file("started"));
}

#[tokio::test]
async fn proxy_variables_are_obeyed_except_for_loopback() {
    let site = Site::new().await;
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let dead = format!("http://me:secret@{}", closed.local_addr().unwrap());
    // Only a proxy is ever contacted about this name. The node takes a proxy's requests as its own.
    let remote = "http://fencepost.test";
    let working = Proxy::to_node(&site.api.url).await;

    for (url, variable, value, code) in [
        (site.api.url.as_str(), "http_proxy", dead.as_str(), 0),
        (&site.api.url, "ALL_PROXY", "socks5://me:secret@", 0),
        (remote, "http_proxy", &working.url, 0),
        (remote, "HTTP_PROXY", &dead, 69),
        (remote, "all_proxy", &dead.replace("http", "socks5"), 69),
    ] {
        for words in ["status a", "run a -- fencepost verify"] {
            let mut command = site.command(words);
            for name in ["http_proxy", "https_proxy", "all_proxy", "no_proxy"] {
                command.env_remove(name).env_remove(name.to_uppercase());
            }
            if code == 69 {
                command.env("FENCEPOST_TIMEOUT", "1");
            }
            command.env("FENCEPOST_URL", url).env(variable, value);
            let ended = Process::start(&mut command).ended().await.exits(code);
            if code != 0 {
                let ended = ended.says("proxy variables");
                assert!(!ended.stderr.contains("secret") && ended.stdout.is_empty());
            }
        }
    }
}

#[tokio::test]
async fn a_spent_quota_is_not_taken_for_a_denial() {
    let site = Site::new().await;
    site.db.admin(&["plan", "set", "tiny", "--units", "1"]);
    let key = site.db.project("small", "tiny");
    site.cli(&format!("status a --api-key {key}"))
        .await
        .exits(0);
    let run = site.run(&format!("a --wait 1h --api-key {key}"), "touch started");
    run.ended().await.exits(1).says("units");
    assert!(!site.has_file("started"));
}

#[tokio::test]
async fn the_saved_key_is_used_for_the_saved_server_only() {
    let folder = TempDir::new().unwrap();
    let fencepost = || isolated(env!("CARGO_BIN_EXE_fencepost"), folder.path());
    let mut node = Node::run(fencepost().args(["serve", "--listen", "127.0.0.1:0"]));
    let job = ["run", "a", "--", "fencepost", "checkpoint", "1"];
    let ended = Process::start(fencepost().args(job)).ended().await;
    ended.exits(0).shows("SAVED");

    let usage_at = |url: &str| Process::start(fencepost().args(["usage", "--url", url])).ended();
    usage_at(&format!("{}/", node.url)).await.exits(0);
    let elsewhere = Proxy::to_node(&node.url).await;
    usage_at(&elsewhere.url).await.exits(78).says("no API key");
    node.stop(nix::sys::signal::Signal::SIGTERM).await;
}

#[tokio::test]
async fn https_is_checked_against_the_given_authority() {
    let site = Site::new().await;
    for name in ["ours", "other"] {
        let made = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        site.write(&format!("{name}.pem"), &made.cert.pem());
        site.write(&format!("{name}.key"), &made.signing_key.serialize_pem());
    }
    let mut serve = Node::command(&site.db.url);
    serve.current_dir(&site.folder);
    let node = Node::run(serve.args(["--tls-cert", "ours.pem", "--tls-key", "ours.key"]));

    let trusting = |file: &str| format!("a --url {} --ca-cert {file}", node.url);
    let job = "cd / && fencepost verify";
    site.run(&trusting("ours.pem"), job)
        .ended()
        .await
        .exits(0)
        .shows("CURRENT");
    let refused = site.run(&trusting("other.pem"), job).ended().await;
    refused.exits(78).says("certificate");
}
