//! Hand-overs on one name, when the database is far from the node.

use std::time::Duration;

use anyhow::Result;

use super::{Programs, QUEUE, Turns, row};
use crate::delay::link_to;
use crate::load::Names;
use crate::systems::fencepost::Fencepost;

const ONE_WAY: Duration = Duration::from_millis(10);

pub async fn run(programs: &Programs, turns: &Turns) -> Result<()> {
    let mut nodes = Vec::new();
    for (system, program) in programs.builds() {
        // This node only runs the database. All clients use the other.
        let near = Fencepost::start(program, &[]).await?;
        let port = link_to(near.postgres_socket(), ONE_WAY)?;
        let url = format!("postgres://fencepost@127.0.0.1:{port}/postgres?sslmode=disable");
        nodes.push((system, near.node_at(&url).await?, near));
    }
    let mut rows = Vec::new();
    for (work, clients) in [
        ("4 clients queue for one name, 20 ms to the database", 4),
        ("64 clients queue for one name, 20 ms to the database", 64),
    ] {
        let load = turns.load(clients, Names::Shared);
        for (system, node, _) in &nodes {
            rows.push(row(work, *system, move || node.cycles(load, QUEUE)));
        }
    }
    turns.take(rows).await.map(drop)
}
