//! What an admin does to leases and resources.

use super::{Operation, Route, Scope, Work};
use crate::domain::fields::common::RESOURCE;
use crate::domain::fields::{Request, Value, request};
use crate::domain::wire::*;

impl Operation for RevokeRequest {
    type Reply = Revocation;

    const FUNCTION: &str = "revoke_lease";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/leases/{lease_id}/revoke",
        id: "revoke_lease",
        summary: "Revoke a lease",
        description: "Ends it now. Its slot stays empty until it would have expired or its holder releases it, unless\n\
                      `immediate` is set. Needs the role `admin`.",
        has_body: true,
        success: "REVOKED or NOT_ACTIVE",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Lease(self.lease_id)
    }
}

impl Operation for ClearRequest {
    type Reply = Cleared;

    const FUNCTION: &str = "clear_progress";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "DELETE /v1/resources/{resource}/checkpoint",
        id: "clear_progress",
        summary: "Clear the checkpoint, the completion and the attempts",
        description: "Lets completed or exhausted work run again. Needs the role `admin`.",
        success: "CLEARED",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}

impl Operation for FreezeRequest {
    type Reply = Frozen;

    const FUNCTION: &str = "freeze_resource";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/resources/{resource}/freeze",
        id: "freeze",
        summary: "Freeze a resource",
        description: "Nothing is granted until it is unfrozen. Holders and waiters stay. Needs the role `admin`.",
        has_body: true,
        success: "FROZEN",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}

impl Operation for UnfreezeRequest {
    type Reply = Unfrozen;

    const FUNCTION: &str = "unfreeze_resource";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/resources/{resource}/unfreeze",
        id: "unfreeze",
        summary: "Unfreeze a resource",
        description: "Its waiters are then granted in turn. Needs the role `admin`.",
        has_body: true,
        success: "UNFROZEN",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}

impl Operation for CancelRequest {
    type Reply = Cancellation;

    const FUNCTION: &str = "cancel_waiter";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "POST /v1/resources/{resource}/cancel",
        id: "cancel",
        summary: "Cancel a wait",
        description: "The waiter and its repeats get 409 CANCELLED. Needs the role `admin`.",
        has_body: true,
        success: "CANCELLED",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}

request! {
    /// Takes a job's failed runs off the console's lists. Only the console sends it.
    pub struct DismissFailures {
        resource: String = RESOURCE,
    }
}

impl Operation for DismissFailures {
    type Reply = Cleared;

    const FUNCTION: &str = "dismiss_failures";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}

impl Operation for GetPolicyRequest {
    type Reply = Policy;

    const FUNCTION: &str = "get_policy";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "GET /v1/resources/{resource}/policy",
        id: "get_policy",
        summary: "Show a policy",
        description: "Needs the role `admin`.",
        success: "The policy; all null if there is none",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Reads(&self.resource)
    }
}

impl Operation for PolicyRequest {
    type Reply = Policy;

    const FUNCTION: &str = "set_policy";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "PUT /v1/resources/{resource}/policy",
        id: "set_policy",
        summary: "Replace a policy",
        description: "Applies at once, and evicts nobody. Needs the role `admin`.",
        has_body: true,
        success: "The new policy",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}

impl Operation for PolicyUpdate {
    type Reply = Policy;

    const FUNCTION: &str = "update_policy";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "PATCH /v1/resources/{resource}/policy",
        id: "update_policy",
        summary: "Change some fields of a policy",
        description: "Applies at once, and evicts nobody. Needs the role `admin`.",
        has_body: true,
        success: "The new policy",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }

    /// Lists the fields that were sent, since SQL cannot tell an absent field from `null`.
    fn added_argument(&self) -> Option<(&'static str, Value)> {
        let sent = self
            .named_values()
            .filter(|(_, value)| !matches!(value, Value::Absent));
        let names = sent.map(|(name, _)| name.to_owned()).collect();
        Some(("named", Value::Texts(names)))
    }
}

impl Operation for DeletePolicyRequest {
    type Reply = Policy;

    const FUNCTION: &str = "delete_policy";
    const ROLE: Role = Role::Admin;
    const WORK: Work = Work::Alone;
    const ROUTES: &[Route] = &[Route {
        line: "DELETE /v1/resources/{resource}/policy",
        id: "delete_policy",
        summary: "Delete a policy",
        description: "Needs the role `admin`.",
        success: "The policy, now all null",
        ..Route::BLANK
    }];

    fn scope(&self) -> Scope<'_> {
        Scope::Locks(&self.resource)
    }
}
