//! Whether a call gets slower as the database grows.

use std::cell::Cell;
use std::path::Path;

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;

use super::{Turns, row};
use crate::load::{Names, numbered};
use crate::systems::fencepost::Fencepost;

const CLIENTS: usize = 64;

pub async fn run(program: &Path, turns: &Turns, resources: u64) -> Result<()> {
    ensure!(resources >= 1000, "--resources must be at least 1,000");
    let large = &filled(program, resources).await?;
    let small = &filled(program, resources / 10).await?;
    let among = |count| turns.load(CLIENTS, Names::Among(count));
    let work = "64 clients, random known names";
    let rows = vec![
        row(work, "the small database", || {
            small.cycles(among(resources / 10), "")
        }),
        row(work, "the large database", || {
            large.cycles(among(resources), "")
        }),
    ];
    turns.take(rows).await.map(drop)
}

/// Through the API, so that each resource has a lease in its history and two receipts.
async fn filled(program: &Path, resources: u64) -> Result<Fencepost> {
    let fencepost = Fencepost::start(program, &[]).await?;
    let (empty_bytes, begun) = (fencepost.stored_bytes()?, Cell::new(0));
    let fill = async |_| {
        let mut client = fencepost.client().await?;
        while begun.get() < resources {
            let number = begun.replace(begun.get() + 1);
            if number % 50_000 == 0 {
                eprintln!("filling: {number} of {resources}");
            }
            client.cycle(&numbered(number), "").await?;
        }
        anyhow::Ok(())
    };
    try_join_all((0..CLIENTS).map(fill)).await?;
    let bytes = (fencepost.stored_bytes()? - empty_bytes) / resources;
    println!("{resources} resources: {bytes} bytes each, with a lease and two receipts");
    Ok(fencepost)
}
