//! `usage`.

use clap::Args;
use fencepost_client::Client;
use fencepost_client::wire::{self, UsageBreakdown, UsageBreakdownRequest, UsageRequest};

use super::lists::{self, Paging};
use super::output::Output;
use super::{Action, Failure};
use crate::cli::text::{Table, Text, moment};

#[derive(Args)]
pub struct Usage {
    /// One of the last 13, such as 2026-12 [default: this month]
    #[arg(long)]
    month: Option<String>,
    /// List the units by day, key, call and status (admin key)
    #[arg(long)]
    breakdown: bool,
    #[command(flatten)]
    paging: Paging,
}

impl Action for Usage {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        if self.breakdown {
            let mut request = UsageBreakdownRequest::new();
            (request.month, (request.limit, request.cursor)) = (self.month, self.paging.into());
            return output.show(&client.usage_breakdown(request).await?, describe_breakdown);
        }
        let mut request = UsageRequest::new();
        request.month = self.month;
        output.show(&client.usage(request).await?, describe_total)
    }
}

fn describe_total(usage: &wire::Usage) -> Text {
    let units = match usage.units_limit {
        Some(limit) => format!("{} of {limit}", usage.units_used),
        None => format!("{} (no cap)", usage.units_used),
    };
    let reserve = (usage.reserve_limit).map(|limit| format!("{} of {limit}", usage.reserve_used));
    Text::default()
        .field("plan", &usage.plan)
        .field("period", &usage.period)
        .field("units", units)
        .optional("reserve", reserve)
        .field("resets_at", moment(usage.resets_at))
}

fn describe_breakdown(page: &UsageBreakdown) -> Text {
    let table = Table::of(&page.rows)
        .column("DAY", |row| &row.day)
        .optional("KEY", |row| row.key_id)
        .optional("NAME", |row| row.key_name.as_ref())
        .column("CALL", |row| &row.call)
        .optional("STATUS", |row| row.status.as_ref())
        .column("UNITS", |row| row.units);
    lists::page(table, &page.next_cursor, "units were spent")
}
