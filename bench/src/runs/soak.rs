//! Whether throughput and storage level off when no name is used twice.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::load::{Load, Names};
use crate::measure::Measure;
use crate::systems::fencepost::Fencepost;

pub async fn run(program: &Path, minutes: u32) -> Result<()> {
    let retention = ["--history-retention", "1m", "--receipt-retention", "1m"];
    let fencepost = Fencepost::start(program, &retention).await?;
    let load = Load {
        clients: 64,
        duration: Duration::from_secs(59),
        names: Names::Fresh,
    };
    println!("| Minute | {} | stored MB | node MB |", Measure::COLUMNS);
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    for minute in 1..=minutes {
        let measured = fencepost.cycles(load, "").await?;
        let stored = fencepost.stored_bytes()? / 1_000_000;
        let resident = fencepost.server.resident_megabytes()?;
        println!("| {minute} | {measured} | {stored} | {resident:.0} |");
    }
    Ok(())
}
