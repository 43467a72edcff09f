//! `policy`.

use clap::{ArgGroup, Args, ValueEnum};
use fencepost_client::Client;
use fencepost_client::wire::{self, PolicyRequest, PolicyUpdate};

use super::output::Output;
use super::{Action, Failure, warn};
use crate::cli::text::{Text, or_dash};
use crate::domain::duration::whole_seconds;

#[derive(Args)]
#[command(
    after_help = "Without --update or --remove, any rule replaces the whole policy: a rule that is left out is removed."
)]
#[command(group(ArgGroup::new("changes").multiple(true)))]
pub struct Policy {
    resource: String,
    /// Pin the capacity, whatever semaphore requests ask for
    #[arg(long, value_name = "N", group = "changes")]
    capacity: Option<u32>,
    /// Cap the whole life of a lease
    #[arg(long, value_name = "SECONDS", value_parser = whole_seconds, group = "changes")]
    max_hold: Option<u32>,
    /// Keep a slot empty for this long after an expiry
    #[arg(long, value_name = "SECONDS", value_parser = whole_seconds, group = "changes")]
    lock_delay: Option<u32>,
    /// Count the resource as overdue when this long has passed with no completion
    #[arg(long, value_name = "SECONDS", value_parser = whole_seconds, group = "changes")]
    expect_every: Option<u32>,
    /// Keep the rules that are not named
    #[arg(long, requires = "changes")]
    update: bool,
    /// Remove this rule, and keep the others
    #[arg(long, value_name = "RULE", value_delimiter = ',', group = "changes")]
    remove: Vec<Rule>,
    /// Remove the policy
    #[arg(long, conflicts_with_all = ["changes", "update"])]
    delete: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Rule {
    Capacity,
    #[value(alias = "max_hold_seconds")]
    MaxHold,
    #[value(alias = "lock_delay_seconds")]
    LockDelay,
    #[value(alias = "expect_every_seconds")]
    ExpectEvery,
}

impl Action for Policy {
    async fn perform(self, client: &Client, output: Output) -> Result<(), Failure> {
        let any_rule = self
            .capacity
            .or(self.max_hold)
            .or(self.lock_delay)
            .or(self.expect_every);
        let policy = if self.delete {
            client.delete_policy(&self.resource).await?
        } else if self.update || !self.remove.is_empty() {
            client.update_policy(self.changes()?).await?
        } else if any_rule.is_some() {
            self.replace(client).await?
        } else {
            client.get_policy(&self.resource).await?
        };
        output.show(&policy, |policy| {
            let text = Text::default().field("resource", &policy.resource);
            let add = |text: Text, (name, value)| text.field(name, or_dash(value));
            rules(policy).into_iter().fold(text, add)
        })
    }
}

impl Policy {
    fn changes(&self) -> Result<PolicyUpdate, Failure> {
        let change = |rule, flag, value: Option<u32>| match (self.remove.contains(&rule), value) {
            (true, Some(_)) => {
                let message = format!("give --{flag} or --remove {flag}, but not both");
                Err(Failure::usage(message))
            }
            (true, None) => Ok(Some(None)),
            (false, value) => Ok(value.map(Some)),
        };
        let mut update = PolicyUpdate::new(&self.resource);
        update.capacity = change(Rule::Capacity, "capacity", self.capacity)?;
        update.max_hold_seconds = change(Rule::MaxHold, "max-hold", self.max_hold)?;
        update.lock_delay_seconds = change(Rule::LockDelay, "lock-delay", self.lock_delay)?;
        update.expect_every_seconds = change(Rule::ExpectEvery, "expect-every", self.expect_every)?;
        Ok(update)
    }

    async fn replace(&self, client: &Client) -> Result<wire::Policy, Failure> {
        let mut request = PolicyRequest::new(&self.resource);
        request.capacity = self.capacity;
        request.max_hold_seconds = self.max_hold;
        request.lock_delay_seconds = self.lock_delay;
        request.expect_every_seconds = self.expect_every;
        let before = client.get_policy(&self.resource).await?;
        let after = client.set_policy(request).await?;
        let pairs = rules(&before).into_iter().zip(rules(&after));
        let removed: Vec<_> = pairs
            .filter(|(_, (_, now))| now.is_none())
            .filter_map(|((name, was), _)| Some(format!("{name} (it was {})", was?)))
            .collect();
        if !removed.is_empty() {
            warn(format!(
                "removed {}; --update keeps the rules that you leave out",
                removed.join(" and ")
            ));
        }
        Ok(after)
    }
}

fn rules(policy: &wire::Policy) -> [(&'static str, Option<u32>); 4] {
    [
        ("capacity", policy.capacity),
        ("max_hold_seconds", policy.max_hold_seconds),
        ("lock_delay_seconds", policy.lock_delay_seconds),
        ("expect_every_seconds", policy.expect_every_seconds),
    ]
}
