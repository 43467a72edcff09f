//! The public front page, and the short manual.

use std::time::Duration;

use askama::Template;

use crate::console::page::{Frame, Page};
use crate::console::show::ShowCount;
use crate::console::visit::Visit;
use crate::hosting::mail::span_in_words;
use crate::hosting::operator::Plan;
use crate::hosting::public_url::PublicUrl;

#[derive(Template)]
#[template(path = "front.html")]
struct FrontPage<'a> {
    frame: Frame,
    site: &'a PublicUrl,
    plans: Vec<Plan>,
    pro_price: Option<&'a str>,
}

impl FrontPage<'_> {
    /// How long a month's units keep one lease of the default 60 seconds, renewed every 20.
    fn holding_time(&self, plan: &Plan) -> Option<String> {
        let units = plan.monthly_units.filter(|_| !plan.free_renewals)?;
        let seconds = u64::try_from(units).unwrap_or_default().saturating_mul(20);
        (seconds < 31 * 86_400).then(|| span_in_words(Duration::from_secs(seconds)))
    }
}

#[derive(Template)]
#[template(path = "manual.html")]
struct ManualPage<'a> {
    source_url: Option<&'a url::Url>,
    frame: Frame,
    site: &'a PublicUrl,
}

pub async fn show(visit: Visit) -> Page {
    let hosting = &visit.hosting;
    // Show only the plans that a visitor can get without asking the operator.
    let mut plans = hosting.operator().plans().await?;
    plans.retain(|plan| match plan.name.as_str() {
        "free" => hosting.sends_mail(),
        "pro" => hosting.pro_price().is_some(),
        _ => false,
    });
    visit.show(&FrontPage {
        frame: visit.frame(),
        site: hosting.public_url(),
        plans,
        pro_price: hosting.pro_price(),
    })
}

pub async fn manual(visit: Visit) -> Page {
    visit.show(&ManualPage {
        source_url: visit.hosting.source_url(),
        frame: visit.frame(),
        site: visit.hosting.public_url(),
    })
}
