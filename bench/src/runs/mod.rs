//! The subcommands, and how their rows take turns.

pub mod compare;
pub mod holders;
pub mod instructions;
pub mod many;
pub mod memory;
pub mod paths;
pub mod scale;
pub mod soak;
pub mod standby;
pub mod tasks;
pub mod wake;
pub mod watch;

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::LocalBoxFuture;

use crate::load::{Load, Names};
use crate::measure::Measure;

/// Makes an acquire wait its turn.
const QUEUE: &str = r#","wait_seconds":60"#;

pub struct Turns {
    pub duration: Duration,
    pub rounds: u32,
    pub only: Vec<String>,
}

struct Row<'a> {
    work: &'static str,
    system: &'static str,
    measure: Box<dyn Fn() -> LocalBoxFuture<'a, Result<Measure>> + 'a>,
}

pub struct Figures {
    pub work: &'static str,
    pub system: &'static str,
    pub median: Measure,
}

fn row<'a, Measuring: Future<Output = Result<Measure>> + 'a>(
    work: &'static str,
    system: &'static str,
    measure: impl Fn() -> Measuring + 'a,
) -> Row<'a> {
    Row {
        work,
        system,
        measure: Box::new(move || Box::pin(measure())),
    }
}

impl Turns {
    fn load(&self, clients: usize, names: Names) -> Load {
        Load {
            clients,
            duration: self.duration,
            names,
        }
    }

    fn includes(&self, title: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|text| title.contains(text))
    }

    /// Measures each row once a round, so that a slow minute of the machine hits all alike.
    /// Progress goes to standard error, and the medians to standard output as Markdown.
    async fn take(&self, mut rows: Vec<Row<'_>>) -> Result<Vec<Figures>> {
        rows.retain(|row| self.includes(&format!("{} | {}", row.work, row.system)));
        ensure!(!rows.is_empty(), "no row matches --only");
        let mut rounds = vec![Vec::new(); rows.len()];
        for round in 1..=self.rounds {
            for (
                Row {
                    work,
                    system,
                    measure,
                },
                so_far,
            ) in rows.iter().zip(&mut rounds)
            {
                let measured = measure()
                    .await
                    .with_context(|| format!("{work}: {system}"))?;
                eprintln!(
                    "round {round}/{}: {work} | {system} | {measured}",
                    self.rounds
                );
                so_far.push(measured);
            }
        }
        println!("\n| Work | System | {} |", Measure::COLUMNS);
        println!("|---|---|--:|--:|--:|--:|");
        let mut figures = Vec::new();
        for (Row { work, system, .. }, rounds) in rows.into_iter().zip(&rounds) {
            let median = Measure::median(rounds);
            println!("| {work} | {system} | {median} |");
            figures.push(Figures {
                work,
                system,
                median,
            });
        }
        Ok(figures)
    }
}
