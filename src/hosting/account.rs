//! The types for accounts, their sign-up and sign-in links, and their projects.

use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::email::Email;
use super::operator::Label;
use super::return_path::ReturnPath;
use super::secret::Secret;
use super::subscription::Customer;
use super::team::Access;
use crate::domain::fields::common::{ID_CURSOR, LIMIT};
use crate::domain::fields::{Field, Fields, Input, request};
use crate::domain::wire::Timestamp;
use crate::domain::{Error, Result};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(14 * 86_400);

/// Someone who has signed in.
#[derive(Clone, Debug, Deserialize)]
pub struct Account {
    pub id: Uuid,
    /// `None` for the operator.
    pub email: Option<String>,
    /// Set while the account is suspended.
    pub suspension_reason: Option<String>,
}

impl Account {
    pub fn is_operator(&self) -> bool {
        self.email.is_none()
    }

    pub fn name(&self) -> &str {
        self.email.as_deref().unwrap_or("Operator")
    }
}

/// What a link will do when it is used.
#[derive(Debug, Deserialize)]
pub struct Link {
    /// `None` for the operator.
    pub email: Option<String>,
    /// The project that a sign-up link makes.
    pub project_name: Option<String>,
    pub return_path: Option<ReturnPath>,
}

/// The limits on links, mail and free projects, which keep anyone who signs up from abusing the service.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    pub links_per_address: i32,
    pub links_per_client: i32,
    pub link_lifetime: Duration,
    pub free_projects: i32,
    pub job_mails_per_day: i32,
    pub invitations_per_day: i32,
}

/// A project as its owner, a member or the operator sees it.
#[derive(Clone, Debug, Deserialize)]
pub struct OwnProject {
    pub project_id: Uuid,
    pub name: String,
    pub plan: String,
    pub suspended: bool,
    pub owner: Option<String>,
    pub units_used: u64,
    pub units_limit: Option<u64>,
    /// The Stripe customer of the present owner.
    pub customer: Option<Customer>,
    pub access: Access,
    /// Whether this account may accept the project from its owner.
    pub is_offered: bool,
    /// The end of the period that a former owner has paid for.
    pub prepaid_until: Option<Timestamp>,
}

impl OwnProject {
    /// Whether the console shows checkpoints and results. Like the API, it hides them from readers.
    pub fn shows_data(&self) -> bool {
        self.access >= Access::Worker
    }

    pub fn is_admin(&self) -> bool {
        self.access >= Access::Admin
    }

    pub fn can_upgrade(&self) -> bool {
        let is_prepaid = self.plan == "pro" && self.prepaid_until.is_some();
        (self.plan == "free" || is_prepaid) && !self.suspended
    }

    pub fn is_owner(&self) -> bool {
        self.access == Access::Owner
    }
}

#[derive(Debug, Deserialize)]
pub struct OwnProjects {
    pub projects: Vec<OwnProject>,
    pub next_cursor: Option<String>,
}

/// The units of each day of a UTC month.
#[derive(Debug, Deserialize)]
pub struct DailyUsage {
    pub now: Timestamp,
    pub units: Vec<u64>,
    /// The months that can be shown, from this month back.
    pub months: Vec<String>,
    /// The largest entries of the month's breakdown. Empty unless the account is an admin.
    pub largest: Vec<Spent>,
}

/// A month's units of one key, call and status.
#[derive(Debug, Deserialize)]
pub struct Spent {
    pub key_id: Option<Uuid>,
    pub key_name: Option<String>,
    pub call: String,
    pub status: Option<String>,
    pub units: u64,
}

request! {
    pub struct ListProjects {} optional {
        limit: u32 = LIMIT,
        cursor: String = ID_CURSOR,
    }
}

pub struct ProjectName(pub Label);

impl Input for ProjectName {
    const FIELDS: &[Field] = &[Field::text(1, 128).named("project").required()];

    fn read(fields: &Fields) -> Result<Self> {
        let name: String = fields.read(&Self::FIELDS[0])?;
        Label::parse("project", &name).map(Self)
    }
}

pub struct SignUp {
    pub email: Email,
    pub project: Label,
}

impl Input for SignUp {
    const FIELDS: &[Field] = &[Email::FIELDS[0], ProjectName::FIELDS[0]];

    fn read(fields: &Fields) -> Result<Self> {
        Ok(Self {
            email: Email::read(fields)?,
            project: ProjectName::read(fields)?.0,
        })
    }
}

pub struct LinkToken(pub Secret);

impl LinkToken {
    /// Unknown, used and expired links look the same.
    pub fn invalid() -> Error {
        let message = "this link is incomplete, has expired or has been used; ask for a new one";
        Error::invalid("token", message)
    }
}

impl Input for LinkToken {
    const FIELDS: &[Field] = &[Field::text(1, 1_000).named("token").required()];

    fn read(fields: &Fields) -> Result<Self> {
        let token: String = fields.read(&Self::FIELDS[0])?;
        Secret::parse(&token).map(Self).ok_or_else(Self::invalid)
    }
}
