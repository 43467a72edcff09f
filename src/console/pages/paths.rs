//! Who holds a file.

use askama::Template;
use serde_json::json;

use crate::console::form::Form;
use crate::console::page::{Frame, Page};
use crate::console::show::{ShowHolder, ShowName, ShowProject, ShowTime, with_query};
use crate::console::visit::InProject;
use crate::domain::coverage::Covers;
use crate::domain::fields::Fields;
use crate::domain::{Error, Result};
use crate::hosting::account::OwnProject;
use crate::hosting::trees::{LookUp, TreePage, Waiter};

#[derive(Template)]
#[template(path = "paths.html")]
struct PathsPage<'a> {
    frame: Frame,
    project: &'a OwnProject,
    /// `None` until a good path has been typed.
    found: Option<(LookUp, TreePage)>,
}

impl PathsPage<'_> {
    fn first_page(&self) -> String {
        let pairs = ["path", "resource"].map(|name| (name, self.frame.form.value(name)));
        with_query(&self.project.page("/paths"), &pairs)
    }
}

pub async fn look_up(InProject(mut visit, project): InProject) -> Page {
    let mut found = None;
    if !visit.form.value("path").trim().is_empty() {
        match read(&visit.form) {
            Ok(request) => {
                let page = visit.hosting.look_up(&project, &request).await?;
                found = Some((request, page));
            }
            Err(error) => visit.form.reject(error)?,
        }
    }
    visit.show(&PathsPage {
        frame: visit.frame(),
        project: &project,
        found,
    })
}

/// The path is read as an acquire's is, so that both name the same file.
fn read(form: &Form) -> Result<LookUp> {
    let optional = |name| Some(form.value(name)).filter(|text| !text.is_empty());
    let fields = json!({"paths": [form.value("path").trim()], "resource": optional("resource"), "cursor": optional("cursor")});
    let request = Fields::from_json(fields.to_string().as_bytes())?.parse();
    request.map_err(|error| match error.into_refusal() {
        refusal if refusal.field.as_deref() == Some("paths") => {
            Error::invalid("path", refusal.message)
        }
        refusal => refusal.into(),
    })
}
