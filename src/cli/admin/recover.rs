//! `admin recover`.

use clap::value_parser;

use super::Report;
use crate::cli::Failure;
use crate::domain::duration::whole_seconds;
use crate::domain::fields::MAX_SAFE_INTEGER;
use crate::domain::fields::common::MAX_TTL_SECONDS;
use crate::hosting::Operator;
use crate::hosting::operator::Recovery;

/// Each grant uses up one token at least, and a floor is never lowered.
const COMFORTABLE_HEADROOM: i64 = 1_000_000_000_000;

#[derive(clap::Args)]
pub struct Recover {
    /// Grant nothing for this long: at least the longest TTL that your workers use. The default is
    /// the longest possible. Running `admin recover` again replaces the pause
    #[arg(long, value_name = "SECONDS", default_value_t = MAX_TTL_SECONDS as i32, value_parser = pause)]
    pub(super) pause: i32,
    /// Make every new token higher than this, such as the highest that your guards have seen.
    /// Needed only if the database's clock is behind the lost tokens. Below 2^53
    #[arg(long, value_name = "TOKEN", value_parser = value_parser!(i64).range(0..MAX_SAFE_INTEGER))]
    pub(super) floor: Option<i64>,
}

fn pause(text: &str) -> Result<i32, String> {
    match whole_seconds(text)? {
        seconds @ 0..=604_800 => Ok(seconds.cast_signed()),
        _ => Err("give at most 7d".to_owned()),
    }
}

impl Recover {
    pub(super) async fn run(self, operator: &Operator) -> Result<Report, Failure> {
        let recovery = operator.recover(self.pause, self.floor).await?;
        Report::new(&recovery, self.describe(&recovery))
    }

    pub(super) fn describe(&self, recovery: &Recovery) -> String {
        let headroom = MAX_SAFE_INTEGER - recovery.token_floor.0;
        if headroom < COMFORTABLE_HEADROOM {
            tracing::warn!(
                "only {headroom} tokens are left below 2^53; after them nothing can be granted"
            );
        }
        format!(
            "Revoked {} leases. Nothing is granted for {} s, until {}. New tokens are above {}.\n\
             Keys that were revoked after the backup work again: revoke them once more.",
            recovery.revoked_leases, self.pause, recovery.paused_until, recovery.token_floor
        )
    }
}
