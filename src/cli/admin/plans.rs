//! `admin plan`.

use std::fmt::Display;

use clap::value_parser;

use super::Report;
use crate::cli::Failure;
use crate::cli::text::{Table, Text};
use crate::domain::fields::MAX_SAFE_INTEGER;
use crate::hosting::Operator;
use crate::hosting::operator::{Label, Plan};

#[derive(clap::Subcommand)]
pub enum PlanCommand {
    /// Make a plan, or replace all of its terms.
    Set {
        name: String,
        /// Units per UTC month, or "unlimited"
        #[arg(long, value_parser = units, value_name = "N")]
        units: Units,
        /// Calls a minute, on each node [default: no cap]
        #[arg(long, value_parser = value_parser!(i32).range(1..), value_name = "N")]
        per_minute: Option<i32>,
        /// Calls that may come at once [default: a minute's worth]
        #[arg(long, requires = "per_minute", value_parser = value_parser!(i32).range(1..=10_000_000), value_name = "N")]
        burst: Option<i32>,
        /// Renewals cost no units
        #[arg(long)]
        free_renewals: bool,
    },
    /// List the plans.
    List,
}

#[derive(Clone)]
pub struct Units(Option<i64>);

fn units(text: &str) -> Result<Units, &'static str> {
    if text.eq_ignore_ascii_case("unlimited") {
        return Ok(Units(None));
    }
    let count = text
        .parse()
        .ok()
        .filter(|count| (0..=MAX_SAFE_INTEGER).contains(count));
    count
        .map(|count| Units(Some(count)))
        .ok_or("give a whole number from 0, or unlimited")
}

impl PlanCommand {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let Self::Set {
            name,
            units,
            per_minute,
            burst,
            free_renewals,
        } = self
        else {
            let plans = operator.plans().await?;
            return Report::new(&plans, table(&plans));
        };
        let plan = Plan {
            name: Label::parse("the name", &name)?.as_str().to_owned(),
            monthly_units: units.0,
            calls_per_minute: per_minute,
            burst: burst.or(per_minute),
            free_renewals,
        };
        operator.set_plan(&plan).await?;
        Report::new(&plan, table(std::slice::from_ref(&plan)))
    }
}

fn table(plans: &[Plan]) -> String {
    fn cap(limit: Option<impl Display>) -> String {
        limit.map_or("no cap".to_owned(), |limit| limit.to_string())
    }
    let renewals = |plan: &Plan| if plan.free_renewals { "free" } else { "1 unit" };
    let table = Table::of(plans)
        .column("PLAN", |plan| &plan.name)
        .column("UNITS", |plan| cap(plan.monthly_units))
        .column("PER MINUTE", |plan| cap(plan.calls_per_minute))
        .column("BURST", |plan| cap(plan.burst))
        .column("RENEWALS", renewals);
    Text::default().table(table).to_string()
}
