//! Every address of the console. The tests try each one as the wrong person, and as each role.

use axum::routing::{MethodRouter, get, post};

use super::assets;
use super::confirmation::confirmed;
use super::pages::{
    account, audit, billing, controls, front, handover, incidents, invitation, keys, members,
    paths, policy, projects, resource, resources, runs, signing_in, usage,
};
use crate::hosting::Hosting;

#[rustfmt::skip]
pub fn routes() -> Vec<(String, MethodRouter<Hosting>)> {
    let site = |path: &str| path.to_owned();
    let project = |path: &str| format!("/console/projects/{{project_id}}{path}");
    vec![
        (site("/"), get(front::show)),
        (site("/manual"), get(front::manual)),
        (site("/assets/{name}"), get(assets::serve)),
        (site("/signup"), get(signing_in::sign_up_form).post(signing_in::sign_up)),
        (site("/login"), get(signing_in::sign_in_form).post(signing_in::sign_in)),
        (site("/confirm"), get(signing_in::confirm_form).post(signing_in::confirm)),
        (site("/invitation"), get(invitation::show).post(invitation::accept)),
        (site("/logout"), post(account::sign_out)),
        (site("/console"), get(projects::list).post(projects::create)),
        (site("/console/"), get(projects::list)),
        (site("/console/account"), get(account::show)),
        (site("/console/account/delete"), confirmed::<account::Delete>()),
        (project(""), get(resources::list)),
        (project("/resource"), get(resource::show)),
        (project("/resource/policy"), get(resource::come_back).post(policy::save)),
        (project("/resource/runs"), get(runs::list)),
        (project("/resource/clear"), confirmed::<controls::Clear>()),
        (project("/resource/dismiss"), confirmed::<controls::Dismiss>()),
        (project("/resource/freeze"), confirmed::<controls::Freeze>()),
        (project("/resource/unfreeze"), confirmed::<controls::Unfreeze>()),
        (project("/resource/cancel"), confirmed::<controls::Cancel>()),
        (project("/revoke"), confirmed::<controls::Revoke>()),
        (project("/incidents"), get(incidents::list)),
        (project("/paths"), get(paths::look_up)),
        (project("/keys"), get(keys::list).post(keys::create)),
        (project("/keys/rotate"), confirmed::<keys::Rotate>()),
        (project("/keys/revoke"), confirmed::<keys::Revoke>()),
        (project("/members"), get(members::list).post(members::invite)),
        (project("/members/uninvite"), post(members::revoke_invitation)),
        (project("/members/role"), confirmed::<members::ChangeRole>()),
        (project("/members/remove"), confirmed::<members::Remove>()),
        (project("/members/leave"), confirmed::<members::Leave>()),
        (project("/members/offer"), confirmed::<handover::Offer>()),
        (project("/members/accept"), confirmed::<handover::Accept>()),
        (project("/members/unoffer"), post(handover::cancel)),
        (project("/audit"), get(audit::list)),
        (project("/usage"), get(usage::show)),
        (project("/billing/checkout"), post(billing::checkout)),
        (project("/billing/portal"), post(billing::portal)),
        (project("/billing/return"), get(billing::come_back)),
        (project("/settings"), get(projects::settings)),
        (project("/settings/delete"), confirmed::<projects::Delete>()),
        (project("/settings/export"), get(projects::export)),
        (project("/settings/rename"), post(projects::rename)),
    ]
}
