//! Shared leases and paths on the command line.

use super::process::Process;
use super::site::Site;

#[tokio::test]
async fn every_listing_shows_mode_and_paths() {
    let site = Site::new().await;
    let cli = async |words: &str| site.cli(words).await;
    let grant =
        cli("acquire repo --ttl 1h --agent-id writer --path ./src/ --path docs/** --json").await;
    let token = grant.exits(0).text("fencing_token");
    let shared = cli("acquire repo --ttl 1h --agent-id reader --shared --path tests").await;
    shared.exits(0).shows("mode shared paths tests");
    for words in ["status repo", "list", "history repo"] {
        cli(words)
            .await
            .shows("MODE PATHS")
            .shows("exclusive src, docs")
            .shows("shared tests");
    }
    cli("acquire repo --path src/a.rs")
        .await
        .exits(75)
        .says("held by writer (src, docs)");
    cli("acquire repo --path tests/a.rs")
        .await
        .exits(75)
        .says("reader (shared: tests)");
    cli(&format!("verify repo {token} --path src/a.rs --path docs"))
        .await
        .exits(0);
    cli(&format!("verify repo {token} --path src2"))
        .await
        .exits(76);

    cli("acquire repo --path src/*.rs")
        .await
        .exits(2)
        .says("src/*.rs");
    cli("acquire a b --path src")
        .await
        .exits(2)
        .says("single resource");
    cli("run a --shared --semaphore -- true")
        .await
        .exits(2)
        .says("not both");
}

#[tokio::test]
async fn check_names_everyone_else_who_is_in_the_way() {
    let site = Site::new().await;
    let cli = async |words: &str| site.cli(words).await;
    cli("acquire repo --ttl 1h --agent-id one --path first --path last")
        .await
        .exits(0);
    cli("acquire repo --ttl 1h --agent-id two --path docs --shared")
        .await
        .exits(0);
    cli("check repo").await.exits(0);
    cli("check repo first/a --agent-id one").await.exits(0);
    cli("check repo . --agent-id one")
        .await
        .exits(75)
        .says("held by two (shared: docs);");
    cli("run repo --path mine -- fencepost check repo mine/a")
        .await
        .exits(0);
    cli("check repo first/*.rs")
        .await
        .exits(2)
        .says("first/*.rs");
    cli("check repo /etc").await.exits(2).says("absolute");

    // Too many for one call by their number, and then by their size.
    for length in [1, 200] {
        let free: Vec<_> = (0..150)
            .map(|n| format!("free/{n:length$}").replace(' ', "x"))
            .collect();
        let found = cli(&format!(
            "check repo first/a {} last --json",
            free.join(" ")
        ))
        .await;
        let found = found.exits(75).says("held by one (first, last);").json();
        assert_eq!(found["holders"].as_array().unwrap().len(), 1);
    }
}

#[tokio::test]
async fn a_switch_is_true_false_or_an_error_that_names_its_variable() {
    let site = Site::new().await;
    let with = async |name: &str, value: &str| {
        let mut command = site.command("run a -- true");
        Process::start(command.env(name, value)).ended().await
    };
    for (values, mode) in [
        (
            ["\"false\"", "'0'", "False\r", " off ", "\"\""],
            "exclusive",
        ),
        (["\"true\"", "1", "YES\r", " on ", "y"], "shared"),
    ] {
        for value in values {
            with("FENCEPOST_SHARED", value).await.exits(0);
            assert_eq!(site.last_lease("a").await["mode"], mode, "{value:?}");
        }
    }
    for name in ["SHARED", "SEMAPHORE", "ONCE", "RESTART", "TTL"] {
        let name = format!("FENCEPOST_{name}");
        with(&name, "flase").await.exits(2).says(&name);
    }
}
