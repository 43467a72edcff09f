//! What the console shows before it makes a change that needs a confirmation.
//!
//! The facts come with a digest, which the form sends back. The database refuses the change if the
//! facts no longer have that digest. See `db/sql/rules/confirmations.sql`.

use std::ops::Deref;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use super::account::Account;
use super::{Hosting, OpenProject};
use crate::domain::wire::{
    Checkpoint, Completion, EndReason, FencingToken, Freeze, JsonText, Key, Mode, Policy, Role,
    Status, Timestamp,
};
use crate::domain::{Error, Result};

#[derive(Debug, Deserialize)]
pub struct Question<Facts> {
    facts: Facts,
    pub shown: Shown,
}

impl<Facts> Deref for Question<Facts> {
    type Target = Facts;

    fn deref(&self) -> &Facts {
        &self.facts
    }
}

/// The digest of a question's facts.
#[derive(Clone, Debug, Deserialize)]
pub struct Shown(pub String);

pub trait Facts: DeserializeOwned {
    /// The question's name in the SQL function `ask`.
    const QUESTION: &str;
    /// Completes the error "this project has no such …".
    const SUBJECT: &str;
}

macro_rules! questions {
    ($($facts:ty: $question:literal about $subject:literal,)+) => {$(
        impl Facts for $facts {
            const QUESTION: &str = $question;
            const SUBJECT: &str = $subject;
        }
    )+};
}

questions! {
    LeaseFacts: "lease" about "lease",
    RunFacts: "run" about "run",
    FailureFacts: "failures" about "job",
    FreezeFacts: "freeze" about "resource",
    WaiterFacts: "waiter" about "waiter; it may have left the queue, or been granted",
    PolicyFacts: "policy" about "resource",
    Key: "key" about "key",
    MemberFacts: "member" about "member",
    HandoverFacts: "handover" about "member",
    ProjectFacts: "project" about "project",
}

impl Hosting {
    pub async fn ask<F: Facts>(
        &self,
        project: &OpenProject,
        subject: Value,
    ) -> Result<Question<F>> {
        let ask = self.db.project_function("ask", project.project_id);
        let found: Option<_> = ask.bind(F::QUESTION).bind(subject).fetch().await?;
        let missing = format!("this project has no such {}", F::SUBJECT);
        found.ok_or(Error::refused(Status::NotFound, missing))
    }

    pub async fn ask_to_delete(&self, account: &Account) -> Result<Question<AccountFacts>> {
        let ask = self.db.function("ask").bind(None::<Uuid>).bind("account");
        ask.bind(json!({"id": account.id})).fetch().await
    }
}

#[derive(Debug, Deserialize)]
pub struct LeaseFacts {
    pub resource: String,
    pub agent_id: Option<String>,
    pub fencing_token: FencingToken,
    pub mode: Mode,
    pub paths: Option<Vec<String>>,
    /// `None` while it is live.
    pub reason: Option<EndReason>,
    pub has_lock_delay: bool,
    /// For a lease that has ended, and keeps its slot empty.
    pub blocks_until: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
pub struct RunFacts {
    pub resource: String,
    pub run_id: Option<String>,
    pub attempts: u32,
    pub exhausted: bool,
    pub checkpoint: Option<Checkpoint>,
    pub completion: Option<Completion>,
    /// The name's `supersede` number. Only the run with no id has it.
    pub supersede: Option<u64>,
    /// The attempt that is going on.
    pub holder: Option<Attempt>,
    /// The attempt that failed or died.
    pub failure: Option<Attempt>,
}

impl RunFacts {
    pub fn has_progress(&self) -> bool {
        self.checkpoint.is_some() || self.completion.is_some() || self.attempts > 0
    }

    pub fn can_be_cleared(&self) -> bool {
        self.has_progress() || self.failure.is_some() || self.supersede.is_some()
    }
}

#[derive(Debug, Deserialize)]
pub struct Attempt {
    pub agent_id: Option<String>,
    pub granted_at: Timestamp,
}

#[derive(Debug, Deserialize)]
pub struct FailureFacts {
    pub resource: String,
    pub count: u64,
    /// Up to ten run ids. An empty string stands for the run with no id.
    pub latest_runs: Vec<String>,
}

#[derive(Debug, Deserialize)]
pub struct FreezeFacts {
    pub resource: String,
    pub frozen: Option<Freeze>,
}

#[derive(Debug, Deserialize)]
pub struct WaiterFacts {
    pub resource: String,
    pub agent_id: Option<String>,
    pub run_id: Option<String>,
    pub metadata: Option<JsonText>,
}

/// The present policy, and what a new one would do to the resource's workers.
#[derive(Debug, Deserialize)]
pub struct PolicyFacts {
    pub policy: Policy,
    /// A TTL that workers ask for, and that exceeds the new `max_hold_seconds`.
    pub longer_ttl_seconds: Option<u32>,
    pub cuts_holders_short: bool,
    pub pin_refuses: Option<RefusedByPin>,
    pub unpins_semaphore: bool,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RefusedByPin {
    Locks,
    /// Shared leases, and those on paths.
    Parts,
}

/// What a member loses by a change of role, or by being removed.
#[derive(Debug, Deserialize)]
pub struct MemberFacts {
    pub email: String,
    pub role: Role,
    /// The addresses that they have invited.
    pub invitations: Vec<String>,
    pub keys: Vec<MadeKey>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct MadeKey {
    pub key_id: Uuid,
    pub name: String,
    pub role: Role,
}

#[derive(Debug, Deserialize)]
pub struct HandoverFacts {
    pub project_name: String,
    pub owner: Option<String>,
    /// The member who would own it.
    pub email: String,
    /// The member who may accept it now.
    pub offered_to: Option<String>,
    pub is_subscribed: bool,
    pub paid_until: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
pub struct ProjectFacts {
    pub name: String,
    pub owner: Option<String>,
    pub member_count: u64,
    /// The members' addresses. In a list of projects, only the first ten.
    pub members: Vec<String>,
    pub is_subscribed: bool,
}

impl ProjectFacts {
    pub fn unnamed_members(&self) -> u64 {
        self.member_count - self.members.len() as u64
    }
}

#[derive(Debug, Deserialize)]
pub struct AccountFacts {
    /// The first hundred projects that the account owns.
    pub owned: Vec<ProjectFacts>,
    pub owned_count: u64,
    pub joined_count: u64,
}
