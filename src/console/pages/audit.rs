//! Who changed what in a project.

use askama::Template;
use serde_json::{Map, Value};

use crate::console::page::{Frame, Page};
use crate::console::show::{ShowActor, ShowName, ShowProject, ShowTime};
use crate::console::visit::AsAdmin;
use crate::domain::wire::{AuditEntry, AuditPage, AuditRequest};
use crate::hosting::account::OwnProject;

#[derive(Template)]
#[template(path = "audit.html")]
struct TrailPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    path: String,
    page: AuditPage,
}

impl TrailPage<'_> {
    /// The name and the value of each field that is not null.
    fn details(&self, entry: &AuditEntry) -> Vec<(String, String)> {
        let fields: Map<String, Value> = entry.detail.parse().unwrap_or_default();
        let show = |(name, value): (String, Value)| match value {
            Value::Null => None,
            Value::String(text) => Some((name.replace('_', " "), text)),
            other => Some((name.replace('_', " "), other.to_string())),
        };
        fields.into_iter().filter_map(show).collect()
    }
}

pub async fn list(AsAdmin(visit, project): AsAdmin) -> Page {
    let page = visit.execute::<AuditRequest>(&project).await?;
    visit.show(&TrailPage {
        frame: visit.frame(),
        project: &project,
        path: project.page("/audit"),
        page,
    })
}
