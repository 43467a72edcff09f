//! Turns a reply into a tool result, without the lease ids that its agent must not see.

use std::collections::BTreeMap;

use rmcp::model::{CallToolResult, ContentBlock};
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;
use uuid::Uuid;

use crate::domain::wire::{
    BlockedSlot, Conflicts, FencingToken, Holder, LeasePage, Refusal, ResourceStatus,
};

/// What a tool answers: a JSON object, and whether the agent must not go on.
pub struct ToolReply {
    json: String,
    is_error: bool,
}

impl ToolReply {
    pub fn success(body: &impl Serialize) -> Self {
        Self {
            json: serde_json::to_string(body).expect("a reply is JSON"),
            is_error: false,
        }
    }

    pub fn error(body: &impl Serialize) -> Self {
        Self {
            is_error: true,
            ..Self::success(body)
        }
    }

    /// Appends a member to the JSON object. The object is not parsed again, so that numbers in
    /// users' JSON keep every digit.
    pub fn with_member(mut self, name: &str, value: &impl Serialize) -> Self {
        let value = serde_json::to_string(value).expect("a reply is JSON");
        self.json.pop();
        self.json += &format!(",{}:{value}}}", Value::from(name));
        self
    }

    pub fn into_result(self) -> CallToolResult {
        let members: BTreeMap<String, &RawValue> =
            serde_json::from_str(&self.json).expect("a reply is an object");
        // Users' JSON may not fit a `Value`, such as 1e999. Pass it on as a string, so that the
        // caller still gets its grant.
        let members = members.into_iter().map(|(name, raw)| {
            let value = serde_json::from_str(raw.get()).unwrap_or_else(|_| Value::from(raw.get()));
            (name, value)
        });
        let mut result = CallToolResult::structured(Value::Object(members.collect()));
        result.content = vec![ContentBlock::text(self.json)];
        result.is_error = Some(self.is_error);
        result
    }
}

/// Gives the id of the lease with this resource and token, if it is the agent's own.
pub type OwnLeaseId<'a> = &'a dyn Fn(&str, FencingToken) -> Option<Uuid>;

/// A reply that describes other holders' leases. The API shows their ids to an admin key. They are
/// removed here, because an agent might release another's lease to get ahead.
pub trait ListsLeases: Sized {
    fn with_only_own_ids(self, own: OwnLeaseId<'_>) -> Self;
}

impl ListsLeases for ResourceStatus {
    fn with_only_own_ids(mut self, own: OwnLeaseId<'_>) -> Self {
        replace_ids(&self.resource, &mut self.holders, &mut self.blocked, own);
        self
    }
}

impl ListsLeases for Conflicts {
    fn with_only_own_ids(mut self, own: OwnLeaseId<'_>) -> Self {
        replace_ids(&self.resource, &mut self.holders, &mut self.blocked, own);
        self
    }
}

impl ListsLeases for Refusal {
    fn with_only_own_ids(mut self, own: OwnLeaseId<'_>) -> Self {
        replace_ids(
            self.resource.as_deref().unwrap_or_default(),
            self.holders.as_deref_mut().unwrap_or_default(),
            self.blocked.as_deref_mut().unwrap_or_default(),
            own,
        );
        self
    }
}

impl ListsLeases for LeasePage {
    fn with_only_own_ids(mut self, own: OwnLeaseId<'_>) -> Self {
        for lease in &mut self.leases {
            lease.lease_id = own(&lease.resource, lease.fencing_token);
        }
        self
    }
}

fn replace_ids(
    resource: &str,
    holders: &mut [Holder],
    blocked: &mut [BlockedSlot],
    own: OwnLeaseId<'_>,
) {
    for holder in holders {
        holder.lease_id = own(resource, holder.fencing_token);
    }
    for slot in blocked {
        slot.lease_id = None;
    }
}
