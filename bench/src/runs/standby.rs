//! Acquire and release when each commit waits for a standby in another zone.

use std::process::Command;
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Programs, Turns, row};
use crate::delay::link_to;
use crate::load::Names;
use crate::process::{Server, output};
use crate::systems::fencepost::Fencepost;

const ONE_WAY: Duration = Duration::from_millis(1);

pub async fn run(programs: &Programs, turns: &Turns) -> Result<()> {
    let mut nodes = Vec::new();
    for (system, program) in programs.builds() {
        let node = Fencepost::start(program, &[]).await?;
        let standby = standby_of(&node).await?;
        nodes.push((system, standby, node));
    }
    let (work, load) = (
        "64 clients, a standby 2 ms away",
        turns.load(64, Names::Own),
    );
    let rows =
        (nodes.iter()).map(|(system, _, node)| row(work, *system, move || node.cycles(load, "")));
    turns.take(rows.collect()).await.map(drop)
}

/// It syncs the log and acknowledges it, as a standby does, but leaves out the replay: that would
/// run on the standby's own processors.
async fn standby_of(fencepost: &Fencepost) -> Result<Server> {
    let sockets = fencepost.postgres_folder();
    let port = link_to(fencepost.postgres_socket(), ONE_WAY)?;
    let standby = Server::start(|folder| {
        let mut receive = Command::new("pg_receivewal");
        let url = format!("postgres://fencepost@127.0.0.1:{port}/postgres?sslmode=disable");
        receive.args(["--synchronous", "--directory", folder, "--dbname", &url]);
        receive
    })?;
    let query = |sql: &str| {
        let url = format!("postgres://fencepost@/postgres?host={}", sockets.display());
        output(Command::new("psql").args(["--no-psqlrc", "-At", "--command", sql, &url]))
    };
    query("alter system set synchronous_standby_names = '*'")?;
    query("select pg_reload_conf()")?;
    let is_synchronous = async || {
        let state = query("select sync_state from pg_stat_replication")?;
        ensure!(state.trim() == "sync", "the standby is not synchronous");
        Ok(())
    };
    standby.await_ready(is_synchronous).await?;
    Ok(standby)
}
