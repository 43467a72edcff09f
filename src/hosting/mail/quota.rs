//! The warning that a project's units are running out.

use serde::Deserialize;
use uuid::Uuid;

use crate::domain::wire::Timestamp;
use crate::hosting::public_url::PublicUrl;

#[derive(Debug, Deserialize)]
pub struct Quota {
    project_id: Uuid,
    project_name: String,
    /// The warning threshold that the usage has passed.
    percent: u64,
    monthly_units: u64,
    resets_at: Timestamp,
    units_used: u64,
    free_renewals: bool,
}

impl Quota {
    pub fn subject(&self) -> String {
        format!(
            "Your Fencepost project has used {}% of its quota",
            self.percent_used()
        )
    }

    pub fn body(&self, site: &PublicUrl) -> String {
        let when = if self.percent < 100 {
            "Once they are spent"
        } else {
            "Until then"
        };
        let reserve = self.monthly_units.div_ceil(10);
        let running_work = if self.free_renewals {
            format!(
                "Renewals are free. Checkpoints draw on a reserve of {reserve} units, and are then refused."
            )
        } else {
            format!(
                "Renewals and checkpoints draw on a reserve of {reserve} units. When that is spent \
                 they are refused too, and running leases end."
            )
        };
        format!(
            "The project \"{}\" has used {}% of this month's {} units. They are refilled on {} at 00:00 UTC.\n\n\
             {when}, new leases are refused. {running_work} Releases are free.\n\n\
             Usage and plan: {site}/console/projects/{}/usage\n",
            self.project_name,
            self.percent_used(),
            self.monthly_units,
            self.resets_at.0.to_utc().date(),
            self.project_id
        )
    }

    /// Above 100 after a move to a smaller plan.
    fn percent_used(&self) -> u64 {
        let exact = (self.units_used.saturating_mul(100)).checked_div(self.monthly_units);
        exact.unwrap_or(self.percent)
    }
}
