//! Accounts, the links that open them, and their projects.

use std::time::Duration;

use serde::Deserialize;
use uuid::Uuid;

use super::billing::Customer;
use super::email::Email;
use super::fields::{Fields, Input, required};
use super::operator::Label;
use super::page::Page;
use super::secret::Secret;
use super::wire::Timestamp;
use super::{Error, Result};

pub const SESSION_LIFETIME: Duration = Duration::from_secs(14 * 86_400);

/// Someone who has signed in.
#[derive(Clone, Debug, Deserialize)]
pub struct Account {
    pub id: Uuid,
    /// `None` for the operator.
    pub email: Option<String>,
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
}

/// How much a stranger may ask for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowances {
    pub links_per_address: i32,
    pub links_per_client: i32,
    pub link_lifetime: Duration,
    pub free_projects: i32,
}

#[derive(Clone, Debug, Deserialize)]
pub struct OwnProject {
    pub project_id: Uuid,
    pub name: String,
    pub plan: String,
    pub suspended: bool,
    pub owner: Option<String>,
    pub units_used: u64,
    pub units_limit: Option<u64>,
    pub customer: Option<Customer>,
}

#[derive(Debug, Deserialize)]
pub struct OwnProjects {
    pub projects: Vec<OwnProject>,
    pub next_cursor: Option<String>,
}

/// The units of each day of the current UTC month.
#[derive(Debug, Deserialize)]
pub struct DailyUsage {
    pub now: Timestamp,
    pub units: Vec<u64>,
}

/// By project id.
pub struct ListProjects(pub Page<Uuid>);

impl Input for ListProjects {
    const FIELDS: &[&str] = &["limit", "cursor"];

    fn read(fields: &Fields) -> Result<Self> {
        Page::read(fields, |id| id.parse().ok()).map(Self)
    }
}

pub struct ProjectName(pub Label);

impl Input for ProjectName {
    const FIELDS: &[&str] = &["project"];

    fn read(fields: &Fields) -> Result<Self> {
        let name = required("project", fields.text("project", 1..=128)?)?;
        Label::parse("project", &name).map(Self)
    }
}

pub struct SignUp {
    pub email: Email,
    pub project: Label,
}

impl Input for SignUp {
    const FIELDS: &[&str] = &["email", "project"];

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
    pub fn not_good() -> Error {
        let message = "this link is incomplete, has expired or has been used; ask for a new one";
        Error::invalid("token", message)
    }
}

impl Input for LinkToken {
    const FIELDS: &[&str] = &["token"];

    fn read(fields: &Fields) -> Result<Self> {
        let token = required("token", fields.text("token", 1..=1_000)?)?;
        Secret::parse(&token).map(Self).ok_or_else(Self::not_good)
    }
}
