//! The mails that tell people of a change to a project that they share.

use serde::Deserialize;
use uuid::Uuid;

use super::{moment, suspension};
use crate::domain::wire::{Role, Timestamp};
use crate::hosting::SiteLinks;
use crate::hosting::public_url::PublicUrl;

#[derive(Debug, Deserialize)]
pub struct TeamChange {
    project_id: Uuid,
    project_name: String,
    /// `None` for the operator.
    by: Option<String>,
    news: News,
}

#[derive(Debug, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
enum News {
    RoleChanged {
        role: Role,
    },
    Removed,
    /// For the owner.
    MemberGone {
        email: String,
        active_keys: u64,
    },
    Offered {
        until: Timestamp,
    },
    OfferWithdrawn,
    OfferDeclined,
    HandedOver {
        owner: String,
        is_subscribed: bool,
        paid_until: Option<Timestamp>,
    },
    Suspended {
        reason: Option<String>,
        is_subscribed: bool,
    },
    Resumed {},
    Deleted,
}

impl TeamChange {
    pub fn subject(&self) -> &'static str {
        match self.news {
            News::RoleChanged { .. } => "Your role in a Fencepost project has changed",
            News::Removed => "You were removed from a Fencepost project",
            News::MemberGone { .. } => "Your Fencepost project has one member fewer",
            News::Offered { .. } => "You are offered a Fencepost project",
            News::OfferWithdrawn => "The offer of a Fencepost project was withdrawn",
            News::OfferDeclined => "Your offer of a Fencepost project was declined",
            News::HandedOver { .. } => "A Fencepost project has a new owner",
            News::Suspended { .. } => "Your Fencepost project is suspended",
            News::Resumed {} => "Your Fencepost project is resumed",
            News::Deleted => "A Fencepost project was deleted",
        }
    }

    pub fn body(&self, site: &PublicUrl, links: &SiteLinks) -> String {
        let by = self.by.as_deref().unwrap_or("The operator");
        let project = format!("the project \"{}\"", self.project_name);
        let pages = format!("{site}/console/projects/{}", self.project_id);
        let text = match &self.news {
            News::RoleChanged { role } => {
                format!("{by} has given you the role {role} in {project}.\n\n{pages}/members")
            }
            News::Removed => format!("{by} has removed you from {project}."),
            News::MemberGone { email, active_keys } => {
                let keys = format!(
                    "\n\nKeys that they made and that still work: {active_keys}. See {pages}/keys"
                );
                let keys = if *active_keys > 0 { &keys } else { "" };
                match self.by.as_ref() == Some(email) {
                    true => format!("{email} has left {project}.{keys}"),
                    false => format!("{by} has removed {email} from {project}.{keys}"),
                }
            }
            News::Offered { until } => format!(
                "{by} offers to make you the owner of {project}. Nothing changes unless you accept, \
                 by {}:\n\n{pages}/members/accept",
                moment(*until)
            ),
            News::OfferWithdrawn => format!("{by} has withdrawn the offer of {project}."),
            News::OfferDeclined => format!("{by} has declined to take over {project}."),
            News::HandedOver {
                owner,
                is_subscribed,
                paid_until,
            } => {
                let billing = match (is_subscribed, paid_until) {
                    (false, _) => String::new(),
                    (true, None) => "\n\nIts subscription has ended.".to_owned(),
                    (true, Some(until)) => format!(
                        "\n\nIts subscription ends on {}, and the former owner is not charged again. \
                         To keep the plan, the new owner subscribes at {pages}/usage",
                        moment(*until)
                    ),
                };
                format!("{owner} now owns {project}.{billing}")
            }
            News::Suspended {
                reason,
                is_subscribed,
            } => {
                let rest = suspension(reason.as_ref(), *is_subscribed, links);
                return format!(
                    "{by} has suspended {project}. Its keys are refused. Nothing is deleted.\n{rest}"
                );
            }
            News::Resumed {} => {
                format!("{by} has resumed {project}. Its keys work again.\n\n{pages}")
            }
            News::Deleted => format!(
                "{by} has deleted {project}. Its keys no longer work, and its leases and history are gone."
            ),
        };
        text + "\n"
    }
}
