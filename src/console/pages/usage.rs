//! A month's usage, and the plan.

use askama::Template;

use crate::console::page::{Frame, Page};
use crate::console::show::{ShowCount, ShowProject, ShowTime};
use crate::console::visit::InProject;
use crate::domain::wire::{Usage, UsageRequest};
use crate::hosting::account::{DailyUsage, OwnProject};
use crate::hosting::operator::Plan;
use crate::hosting::subscription::Customer;

/// In pixels.
const TALLEST_COLUMN: u64 = 150;

#[derive(Template)]
#[template(path = "usage.html")]
struct UsagePage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    usage: Usage,
    columns: Vec<Column>,
    daily: DailyUsage,
    is_this_month: bool,
    busiest: u64,
    /// `None` if billing is off.
    pro_price: Option<&'a str>,
    pro: Option<Plan>,
    free: Option<Plan>,
    has_free_renewals: bool,
}

impl UsagePage<'_> {
    /// The units that the table of the largest spenders leaves out.
    fn other_units(&self) -> u64 {
        let shown: u64 = self.daily.largest.iter().map(|spent| spent.units).sum();
        self.daily.units.iter().sum::<u64>().saturating_sub(shown)
    }

    fn can_upgrade(&self) -> bool {
        let customer = self.project.customer.as_ref();
        self.project.can_upgrade() && !customer.is_some_and(Customer::is_subscribed)
    }

    /// What becomes of a subscriber's workers when the subscription ends.
    fn downgrade_warning(&self) -> Option<String> {
        let free = self.free.as_ref().filter(|_| self.project.plan == "pro")?;
        let limit = u64::try_from(free.monthly_units?).ok()?;
        let when = if self.project.units_used >= limit {
            "This month has used more, so if the subscription ends within it, new leases are refused at once."
        } else {
            "Once a month has used them, new leases are refused."
        };
        let renewals = if free.free_renewals {
            String::new()
        } else {
            format!(
                " After {} more renewals those are refused too, and running leases end.",
                limit.div_ceil(10).grouped()
            )
        };
        Some(format!(
            "The free plan has {} units a month. {when}{renewals}",
            limit.grouped()
        ))
    }
}

/// One day of the chart. `x` and `width` are in percent.
struct Column {
    day: usize,
    units: u64,
    x: f64,
    width: f64,
    height: u64,
    is_today: bool,
}

impl Column {
    fn middle(&self) -> f64 {
        self.x + self.width / 2.0
    }
}

pub async fn show(InProject(visit, project): InProject) -> Page {
    let hosting = &visit.hosting;
    let usage = visit.execute::<UsageRequest>(&project).await?;
    let daily = hosting.usage_by_day(&project, &usage.period).await?;
    let is_this_month = daily.months.first() == Some(&usage.period);
    let busiest = daily.units.iter().copied().max().unwrap_or_default();
    let plans = hosting.operator().plans().await?;
    let plan = |name: &str| plans.iter().find(|plan| plan.name == name).cloned();
    visit.show(&UsagePage {
        frame: visit.frame(),
        project: &project,
        usage,
        columns: columns(&daily, busiest, is_this_month),
        daily,
        is_this_month,
        busiest,
        pro_price: hosting.pro_price(),
        pro: plan("pro"),
        free: plan("free"),
        has_free_renewals: plan(&project.plan).is_some_and(|plan| plan.free_renewals),
    })
}

fn columns(daily: &DailyUsage, busiest: u64, is_this_month: bool) -> Vec<Column> {
    let pitch = 100.0 / daily.units.len() as f64;
    let today = usize::from(daily.now.0.to_utc().day());
    let column = |(day, &units): (usize, &u64)| Column {
        day,
        units,
        x: (day as f64 - 0.88) * pitch,
        width: 0.76 * pitch,
        height: (units * TALLEST_COLUMN).div_ceil(busiest.max(1)),
        is_today: is_this_month && day == today,
    };
    (1..).zip(&daily.units).map(column).collect()
}
