//! The people who share a project: inviting them, changing their roles and handing the project
//! over. The database checks the account's access again, under the project's lock.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::email::Email;
use crate::domain::Result;
use crate::domain::fields::{Field, Fields, Input, Kind, request};
use crate::domain::wire::{Role, Timestamp};

pub const INVITATION_LIFETIME: Duration = Duration::from_secs(7 * 86_400);

const ID: Field = Field::new(Kind::Uuid);
const ROLE: Field = Field::word("Role", &["reader", "worker", "admin"]).required();

/// An account's access to a project. Each level includes the levels before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    Reader,
    Worker,
    Admin,
    Owner,
}

impl Access {
    /// The role of a key that may do the same.
    pub fn role(self) -> Role {
        match self {
            Self::Reader => Role::Reader,
            Self::Worker => Role::Worker,
            Self::Admin | Self::Owner => Role::Admin,
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Team {
    /// `None` for a project that only the operator has.
    pub owner: Option<String>,
    pub members: Vec<TeamMember>,
    pub invitations: Vec<PendingInvitation>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TeamMember {
    pub account_id: Uuid,
    pub email: String,
    pub role: Role,
    pub added_at: Timestamp,
    /// Set while the member may accept the project.
    pub offered_until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct PendingInvitation {
    pub invitation_id: Uuid,
    pub email: String,
    pub role: Role,
    pub expires_at: Timestamp,
}

/// What the holder of an invitation's link is told.
#[derive(Debug, Deserialize)]
pub struct Invitation {
    pub project_id: Uuid,
    pub project_name: String,
    pub email: String,
    pub role: Role,
    /// `None` for the operator.
    pub inviter: Option<String>,
}

pub struct NewMember {
    pub email: Email,
    pub role: Role,
}

impl Input for NewMember {
    const FIELDS: &[Field] = &[Email::FIELDS[0], ROLE.named("role")];

    fn read(fields: &Fields) -> Result<Self> {
        Ok(Self {
            email: Email::read(fields)?,
            role: fields.read(&Self::FIELDS[1])?,
        })
    }
}

request! {
    pub struct MemberId {
        account_id: Uuid = ID,
    }
}

request! {
    pub struct RoleChange {
        account_id: Uuid = ID,
        role: Role = ROLE,
    }
}

/// A change of a member's role. With no role, the member is removed.
pub struct MemberChange {
    pub account_id: Uuid,
    pub role: Option<Role>,
    /// Whether the keys that the member made are revoked too.
    pub revokes_keys: bool,
}

request! {
    pub struct InvitationId {
        invitation_id: Uuid = ID,
    }
}
