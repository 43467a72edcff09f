//! The subcommands, and how their rows take turns.

pub mod compare;
pub mod distant;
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

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::LocalBoxFuture;

use crate::load::{Load, Names};
use crate::measure::Measure;

/// Makes an acquire wait its turn.
const QUEUE: &str = r#","wait_seconds":60"#;

#[derive(clap::Args)]
pub struct Programs {
    /// The program to measure
    #[arg(long, global = true, default_value = "target/release/fencepost")]
    pub fencepost: PathBuf,
    /// Another build, to measure beside it in compare, standby and distant
    #[arg(long, global = true)]
    baseline: Option<PathBuf>,
    /// The program of etcd. Give it once for each version that compare is to measure
    #[arg(long, global = true, default_value = "etcd")]
    etcd: Vec<PathBuf>,
}

impl Programs {
    /// Each with its name in the tables.
    fn builds(&self) -> impl Iterator<Item = (&'static str, &Path)> {
        let baseline = self.baseline.as_deref().map(|path| ("the baseline", path));
        [("Fencepost", self.fencepost.as_path())]
            .into_iter()
            .chain(baseline)
    }
}

pub struct Turns {
    pub duration: Duration,
    pub rounds: u32,
    pub only: Vec<String>,
}

struct Row<'a> {
    work: &'static str,
    system: String,
    measure: Box<dyn Fn() -> LocalBoxFuture<'a, Result<Measure>> + 'a>,
}

pub struct Figures {
    pub work: &'static str,
    pub system: String,
    pub median: Measure,
}

fn row<'a, Measuring: Future<Output = Result<Measure>> + 'a>(
    work: &'static str,
    system: impl Into<String>,
    measure: impl Fn() -> Measuring + 'a,
) -> Row<'a> {
    Row {
        work,
        system: system.into(),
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
        println!("|---|---|--:|--:|--:|--:|--:|");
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
