//! The shared leases and paths of docs/recipes.md, over two nodes.

use std::fs;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde_json::json;

use super::desk::{AT_THE_GATE, Desk};
use super::page;
use super::recipes::example;
use crate::client::process::state_of;
use crate::support::{Database, eventually};

#[tokio::test]
async fn readers_share_and_later_ones_wait_behind_the_writer() {
    let desk = Desk::new().await;
    let api = &desk.world.a;
    desk.install("report", &format!("echo read >> log; {AT_THE_GATE}"));
    desk.install("rebuild", "echo write >> log; fencepost status > seen");
    desk.touch("gate");
    let mut shells = Vec::from([(); 3].map(|()| desk.start(&example("read"))));
    desk.await_lines("log", 3).await;
    shells.push(desk.start(&example("write")));
    api.await_queued("prices", 1).await;
    shells.extend([(); 2].map(|()| desk.start(&example("read"))));
    api.await_queued("prices", 3).await;
    desk.follow("fencepost status prices")
        .await
        .shows("mode shared held 3 queued 3");

    desk.remove("gate");
    for shell in shells {
        shell.ended().await.exits(0);
    }
    assert_eq!(
        desk.lines_in("log"),
        ["read", "read", "read", "write", "read", "read"]
    );
    desk.follow("cat seen").await.shows("held 1 of 1 queued 2");
}

#[tokio::test]
async fn the_hook_refuses_a_commit_to_another_agents_path() {
    let desk = Desk::new().await;
    let as_agent = async |name: &str, script: &str| {
        let settings = format!(
            "unset ${{!GIT_@}}
             export FENCEPOST_AGENT_ID={name} GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1
             git() {{ command git -c user.name={name} -c user.email={name}@example.test \"$@\"; }}"
        );
        desk.follow(&format!("{settings}\n{script}")).await
    };
    let start = "git init -q; mkdir -p .git/hooks src/parser src/parser2 docs
                 echo 1 > docs/old; git add docs; git commit -qm start";
    as_agent(
        "one",
        &format!("{start}\n{}{}", example("hook"), example("claim")),
    )
    .await
    .exits(0);

    // More files than one call takes, with names that git quotes or that no lease could have.
    for name in (0..250)
        .map(|n| n.to_string())
        .chain(["*.rs", "é\"", "a\nb", "end "].map(String::from))
    {
        fs::write(desk.path(&format!("src/parser2/{name}")), "").unwrap();
    }
    fs::write(desk.path("src/parser/é *.rs"), "").unwrap();
    let refused = as_agent("two", "git add src; git commit -qm both").await;
    refused.exits(1).ends_with("held by one (src/parser)");
    let quoted =
        "IFS=$'\\n'; set -f; fencepost check repo $(git diff --cached --name-only -- src/parser)";
    as_agent("two", quoted)
        .await
        .exits(75)
        .says("one (src/parser)");
    as_agent("two", "git reset -q src/parser; git commit -qm mine")
        .await
        .exits(0);
    as_agent("two", "git commit -qm nothing --allow-empty")
        .await
        .exits(0);
    let moved = as_agent(
        "two",
        "git mv docs/old zoo; git add src; git commit -qm move",
    )
    .await;
    moved.exits(1).ends_with("docs");

    as_agent("one", "git commit -qm own; git log --format=%s")
        .await
        .exits(0)
        .shows("own nothing mine start");

    // The branch has changed a file of `one`, and `two` only brings that in.
    let branch = "git checkout -qb side; echo 2 > src/parser/new; git add src; git commit -qm side
                  git checkout -q -; git merge -q --no-ff --no-commit side";
    as_agent("one", branch).await.exits(0);
    let edited = as_agent("two", "echo 3 > src/parser/new; git commit -qam edited").await;
    edited.exits(1).ends_with("held by one (src/parser)");
    let merge = "git checkout -q side src/parser/new; mkdir '~'; echo > '~/x'; git add './~'
                 git commit -qm merge";
    as_agent("two", merge).await.exits(0);

    let own_lease = "unset FENCEPOST_AGENT_ID; mkdir own; echo > own/file; git add own
        id=$(fencepost acquire repo --path own | awk '$1 == \"lease_id\" { print $2 }')
        git commit -qm unnamed || FENCEPOST_LEASE_ID=$id git commit -qm named
        git log -1 --format=%s";
    let committed = as_agent("two", own_lease).await.exits(0);
    assert_eq!(committed.stdout, "named\n");
}

#[tokio::test]
async fn the_guard_rejects_a_paused_holder_of_the_folder() {
    let desk = Desk::new().await;
    let store = Database::empty().await;
    store.run(&page::read("guards/postgres.sql")).await;
    store
        .run("create table files as select 'src/a.rs' as path, 'first' as body")
        .await;
    desk.install("save", &example("save"));
    desk.install(
        "work",
        "echo $$ > pid; kill -STOP $$; ./save src/a.rs old 2> complaint; echo $? > code",
    );
    let with_store =
        |script: &str| desk.start(&format!("export FILES_URL='{}'\n{script}", store.url));

    let paused = with_store("exec fencepost run repo --path src --ttl 600 -- ./work");
    desk.await_lines("pid", 1).await;
    let pid = Pid::from_raw(desk.lines_in("pid")[0].parse().unwrap());
    eventually("it is paused", async || state_of(pid) == Some('T')).await;
    with_store(&example("take-file"))
        .ended()
        .await
        .exits(75)
        .says("(src)");
    desk.world.db.step_clock(601).await;
    with_store(&example("take-file")).ended().await.exits(0);

    kill(pid, Signal::SIGCONT).unwrap();
    paused.ended().await.exits(76);
    assert_eq!(desk.lines_in("code"), ["3"]);
    assert!(desk.lines_in("complaint")[0].contains("stale fencing token"));
    assert_eq!(store.value("select body from files").await, json!("new"));
}
