//! Paths and lists of files, as they are given in a git work tree.

use std::fs;
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;

use super::mcp_agent::Agent;
use super::process::{Ended, Process};
use super::site::Site;

/// `ann` holds `src/a.rs`.
async fn work_tree() -> Site {
    let site = Site::new().await;
    for folder in [".git", "src", "docs", "~"] {
        fs::create_dir(site.folder.path().join(folder)).unwrap();
    }
    for file in ["src/a.rs", "src/b.rs", "src/README", "README", "~/notes"] {
        site.write(file, "");
    }
    symlink("src", site.folder.path().join("lib")).unwrap();
    symlink("../src/a.rs", site.folder.path().join("docs/a.rs")).unwrap();
    let held =
        json!({"resource": "repo", "agent_id": "ann", "paths": ["src/a.rs"], "ttl_seconds": 600});
    site.api.acquire(held).await.is(200, "GRANTED");
    site
}

async fn in_folder(site: &Site, folder: &str, words: &str, path: &str) -> Ended {
    let mut command = site.command(&words.replace("PATH", path));
    command.current_dir(site.folder.path().join(folder));
    Process::start(&mut command).ended().await
}

async fn check_list(site: &Site, list: &[u8]) -> Ended {
    let file = site.folder.path().join("list");
    fs::write(&file, list).unwrap();
    let stdin = Stdio::from(fs::File::open(file).unwrap());
    Process::start(site.command("check repo -").stdin(stdin))
        .ended()
        .await
}

#[tokio::test]
async fn a_path_that_would_miss_its_file_is_refused_with_the_right_one() {
    let site = work_tree().await;
    let absolute = site.folder.path().join("src/a.rs");
    for (folder, path, advice) in [
        ("src", "a.rs", "write src/a.rs"),
        ("src", "./new.rs", "write src/new.rs"),
        ("src", "README", "write src/README, or :/README"),
        ("docs", "../src/a.rs", "write src/a.rs"),
        ("", absolute.to_str().unwrap(), "write src/a.rs"),
        ("", "lib/a.rs", "write src/a.rs"),
        ("", "lib/new/c.rs", "write src/new/c.rs"),
        ("", "docs/a.rs", "write src/a.rs"),
        ("", "src/{a,b}.rs", "pattern"),
        ("", "src/?.rs", "pattern"),
        ("", "src/a.rs,src/b.rs", "several names"),
    ] {
        for words in [
            "acquire repo --path PATH",
            "run repo --path PATH -- true",
            "verify repo 1 --path PATH",
            "check repo PATH",
        ] {
            let ended = in_folder(&site, folder, words, path).await;
            ended.exits(2).says(advice);
        }
    }
    site.api.status("repo").await.has(json!({"active": 1}));

    for (folder, path, code) in [
        ("src", "src/a.rs", 75),
        ("src", ".", 75),
        ("src", "docs/new.md", 0),
        ("src", ":/README", 0),
        ("", ":/lib", 0),
        ("", "src/[id].tsx", 0),
        ("", "src/{{name}}", 0),
    ] {
        let words = "run repo --path PATH -- true";
        in_folder(&site, folder, words, path).await.exits(code);
    }
}

#[tokio::test]
async fn an_agent_is_refused_a_link_and_every_client_a_choice() {
    let site = work_tree().await;
    let mut agent = Agent::start(&site, "").await;
    for (path, advice) in [("lib/a.rs", "write src/a.rs"), ("src/{a,b}.rs", "pattern")] {
        let request = json!({"resource": "repo", "paths": [path]});
        let refusal = agent.expect("acquire", request, "INVALID_REQUEST").await;
        assert!(refusal["message"].as_str().unwrap().contains(advice));
    }
    for path in ["src/{a,b}.rs", "{src/a.rs,docs}", "part{1..9}"] {
        let request = json!({"resource": "other", "paths": ["free", path]});
        site.api.acquire(request).await.is_invalid("paths");
    }
}

#[tokio::test]
async fn a_list_gives_the_result_of_a_clean_one_or_a_clear_error() {
    let site = work_tree().await;
    let padded = [&vec![0; 4 << 20][..], b"src/a.rs\n", &vec![0; 4 << 20]].concat();
    for list in [
        &b"README\rsrc/a.rs\r"[..],
        b"README \nsrc/a.rs  \r\n",
        b"\tsrc/a.rs\n",
        b"README\nsrc/a.rs\n\0",
        b"README\0src/a.rs\n",
        &padded,
    ] {
        check_list(&site, list)
            .await
            .exits(75)
            .says("ann (src/a.rs)");
    }
    check_list(&site, b"~/notes\0~/deleted\0docs/a.rs\0lib\0")
        .await
        .exits(0);

    let units = || "src/a.rs\r\n".encode_utf16();
    let little: Vec<u8> = units().flat_map(u16::to_le_bytes).collect();
    let big: Vec<u8> = units().flat_map(u16::to_be_bytes).collect();
    for (list, words) in [
        (&[&[0xff, 0xfe][..], &little].concat()[..], "UTF-16"),
        (&little, "UTF-16"),
        (&big, "UTF-16"),
        (b"README src/a.rs\n", "several names"),
        (b"lib/a.rs\n", "write src/a.rs"),
    ] {
        check_list(&site, list).await.exits(2).says(words);
    }
}
