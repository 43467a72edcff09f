//! A project's keys.

use askama::Template;
use serde_json::json;
use time::Date;
use time::macros::format_description;

use crate::console::confirmation::{Confirmation, question_page};
use crate::console::page::{Frame, Page};
use crate::console::show::{ShowActor, ShowCount, ShowHolder, ShowName, ShowProject, ShowTime};
use crate::console::visit::{AsAdmin, Visit};
use crate::domain::wire::{
    IssuedKey, Key, KeyPage, KeyRequest, ListKeysRequest, RevokeKeyRequest, Role, RotateRequest,
    Status, Timestamp,
};
use crate::domain::{Error, Result};
use crate::hosting::account::OwnProject;
use crate::hosting::dashboard::KeyRemains;
use crate::hosting::operator::NewProject;
use crate::hosting::public_url::PublicUrl;
use crate::hosting::questions::{Question, Shown};

#[derive(Template)]
#[template(path = "keys.html")]
struct KeysPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    path: String,
    page: KeyPage,
}

#[derive(Template)]
#[template(path = "new_key.html")]
struct NewKeyPage<'a> {
    frame: Frame,
    heading: &'static str,
    api_key: &'a str,
    role: Role,
    prefix: Option<&'a str>,
    expires_at: Option<Timestamp>,
    curl: String,
    /// The target of the page's onward link, and of a reload.
    next_path: String,
    next_label: &'static str,
}

pub async fn list(AsAdmin(visit, project): AsAdmin) -> Page {
    let page = visit.execute::<ListKeysRequest>(&project).await?;
    visit.show(&KeysPage {
        frame: visit.frame(),
        project: &project,
        path: project.page("/keys"),
        page,
    })
}

pub async fn create(AsAdmin(mut visit, project): AsAdmin) -> Page {
    let (mut form, mut errors) = (visit.form.clone(), Vec::new());
    match expiry(form.value("expires_at")) {
        Ok(moment) => form.set("expires_at", moment),
        Err(error) => errors.push(error),
    }
    if form.value("prefix").trim() != form.value("prefix") {
        let message =
            "prefix starts or ends with a space, which names would have to have too; remove it";
        errors.push(Error::invalid("prefix", message));
    }
    errors.extend(form.wrong_fields::<KeyRequest>());
    if !errors.is_empty() {
        for error in errors {
            visit.form.reject(error)?;
        }
        return list(AsAdmin(visit, project)).await;
    }
    match visit
        .hosting
        .execute(&project, form.parse::<KeyRequest>())
        .await
    {
        Ok(made) => show_key(&visit, &project, made),
        Err(error) => {
            visit.form.reject(error)?;
            list(AsAdmin(visit, project)).await
        }
    }
}

/// Converts the form's date to the timestamp that the API takes. The field is plain text, because a
/// browser's date field sends nothing for a day that does not exist, and the key would then never
/// expire.
fn expiry(typed: &str) -> Result<String> {
    let typed = typed.trim();
    if typed.is_empty() {
        return Ok(String::new());
    }
    let format = format_description!("[year]-[month padding:none]-[day padding:none]");
    let day = Date::parse(typed, format).map_err(|_| {
        let message = "expires_at must be a day that exists, as year-month-day, such as 2030-01-31";
        Error::invalid("expires_at", message)
    })?;
    Ok(format!("{day}T00:00:00Z"))
}

question_page!(Rotate, Key, "questions/rotate_key.html");

impl Confirmation for Rotate {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let key_id = visit.form.parse::<RevokeKeyRequest>()?.key_id;
        Self::show(visit, project, json!({"id": key_id})).await
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let made = visit
            .execute_as_shown::<RotateRequest>(project, shown)
            .await?;
        show_key(visit, project, made)
    }
}

#[derive(Template)]
#[template(path = "questions/revoke_key.html")]
pub struct Revoke {
    frame: Frame,
    project: OwnProject,
    question: Question<Key>,
    remains: KeyRemains,
}

impl Confirmation for Revoke {
    type Who = AsAdmin;

    async fn ask(AsAdmin(visit, project): &AsAdmin) -> Page {
        let key_id = visit.form.parse::<RevokeKeyRequest>()?.key_id;
        visit.show(&Self {
            frame: visit.frame(),
            question: visit.hosting.ask(project, json!({"id": key_id})).await?,
            remains: visit.hosting.inspect_key(project, key_id).await?,
            project: (**project).clone(),
        })
    }

    async fn act(AsAdmin(visit, project): &AsAdmin, shown: &Shown) -> Page {
        let mut request = visit.form.parse::<RevokeKeyRequest>()?;
        let leases = visit.form.value("leases");
        let ends_leases = matches!(leases, "revoke" | "free");
        request.revoke_leases = Some(ends_leases);
        request.immediate = Some(leases == "free");
        let revoked = (visit.hosting)
            .execute_as_shown(project, Ok(request), shown)
            .await?;
        let mut notice = "The key is revoked.".to_owned();
        if revoked.revoked_keys + revoked.revoked_leases > 0 {
            let (keys, leases) = (
                revoked.revoked_keys.of("other key"),
                revoked.revoked_leases.of("lease"),
            );
            notice += &format!(" So are {keys} and {leases}.");
        }
        if ends_leases && !revoked.live_leases.is_empty() {
            let again = project.page(&format!("/keys/revoke?key_id={}", revoked.key_id));
            return visit.done(
                &again,
                &(notice + " Some leases are left: send this again."),
            );
        }
        if !(revoked.live_leases.is_empty() && revoked.made_keys.is_empty()) {
            notice +=
                " Some of its leases, or of the keys that it made, go on: see “What is left”.";
        }
        visit.done(&project.page("/keys"), &notice)
    }
}

fn show_key(visit: &Visit, project: &OwnProject, IssuedKey { key, api_key }: IssuedKey) -> Page {
    visit.show(&NewKeyPage {
        frame: visit.frame(),
        heading: "Your new key",
        api_key: &api_key,
        role: key.role,
        prefix: key.prefix.as_deref(),
        expires_at: key.expires_at,
        curl: curl_line(
            visit.hosting.public_url(),
            &api_key,
            key.role,
            key.prefix.as_deref().unwrap_or_default(),
        ),
        next_path: project.page("/keys"),
        next_label: "Back to the keys",
    })
}

pub fn show_first_key(visit: &Visit, made: &NewProject) -> Page {
    visit.show(&NewKeyPage {
        frame: visit.frame(),
        heading: "Your project is ready",
        api_key: &made.api_key,
        role: Role::Admin,
        prefix: None,
        expires_at: None,
        curl: curl_line(visit.hosting.public_url(), &made.api_key, Role::Admin, ""),
        next_path: format!("/console/projects/{}", made.project_id),
        next_label: "Open the dashboard",
    })
}

/// A call that this key may make, quoted for a POSIX shell.
fn curl_line(site: &PublicUrl, api_key: &str, role: Role, prefix: &str) -> String {
    let start = format!("curl -H 'Authorization: Bearer {api_key}'");
    if role == Role::Reader {
        return format!("{start} {site}/v1/resources");
    }
    let body = serde_json::json!({"resource": format!("{prefix}hello"), "ttl_seconds": 60});
    format!(
        "{start} {site}/v1/leases -d '{}'",
        body.to_string().replace('\'', r"'\''")
    )
}
