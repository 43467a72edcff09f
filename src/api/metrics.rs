//! A project's metrics, as Prometheus text. The node's own are in `http::observe`.

use std::fmt::{self, Display};

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::call::read_request;
use super::openapi::Document;
use crate::domain::Result;
use crate::engine::Engine;
use crate::ops::{MetricsRequest, Operation, ProjectMetrics, ResourceMetrics};

const TEXT_FORMAT: &str = "text/plain; version=0.0.4; charset=utf-8";

/// A gauge with a value for each resource: its name, its help, and the value if there is one.
type Gauge = (
    &'static str,
    &'static str,
    fn(&ResourceMetrics) -> Option<f64>,
);

const GAUGES: [Gauge; 6] = [
    ("holders", "Live leases.", |state| {
        Some(state.holders.into())
    }),
    ("waiters", "Acquires in the queue.", |state| {
        Some(state.waiters.into())
    }),
    (
        "oldest_wait_seconds",
        "How long the first of them has waited.",
        |state| Some(state.oldest_wait_ms as f64 / 1000.0),
    ),
    (
        "last_completed_timestamp_seconds",
        "When any run was last completed.",
        |state| Some(state.last_completed_at?.0.unix_timestamp() as f64),
    ),
    (
        "overdue",
        "1 if no run was completed within the expected interval.",
        |state| Some(u8::from(state.overdue).into()),
    ),
    ("frozen", "1 if an admin has frozen it.", |state| {
        Some(u8::from(state.frozen).into())
    }),
];

pub async fn handle(State(engine): State<Engine>, request: Request) -> Result<Response> {
    let (caller, input) = read_request::<MetricsRequest>(&engine, request).await?;
    let reply = engine.execute(&caller, input).await?;
    let headers = [(CONTENT_TYPE, TEXT_FORMAT), (CACHE_CONTROL, "no-store")];
    Ok((headers, Text(&reply.body).to_string()).into_response())
}

pub fn describe(document: &mut Document) {
    let entry = document.add_operation::<MetricsRequest>(&MetricsRequest::ROUTES[0], &Value::Null);
    entry["responses"]["200"]["content"] = json!({"text/plain": {"schema": {"type": "string"}}});
}

struct Text<'a>(&'a ProjectMetrics);

impl Display for Text<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let project = self.0;
        for (name, help, value) in [
            (
                "units_used",
                "Units used this month.",
                Some(project.units_used),
            ),
            (
                "units_limit",
                "The plan's units for a month.",
                project.units_limit,
            ),
            (
                "resources_truncated",
                "1 if resources are left out; scrape them by prefix.",
                Some(project.is_truncated.into()),
            ),
            (
                "takeovers_total",
                "Grants of a slot whose last lease expired or was revoked.",
                Some(project.takeovers),
            ),
            (
                "stale_attempts_total",
                "Calls made with a lease that was lost.",
                Some(project.stale_attempts),
            ),
        ] {
            if let Some(value) = value {
                heading(out, "project", name, help)?;
                writeln!(out, "fencepost_project_{name} {value}")?;
            }
        }
        for (name, help, read) in GAUGES {
            heading(out, "resource", name, help)?;
            for state in &project.resources {
                if let Some(value) = read(state) {
                    writeln!(out, "fencepost_resource_{name}{{{}}} {value}", label(state))?;
                }
            }
        }
        let help = "1, with how the last lease ended as a label.";
        heading(out, "resource", "last_outcome", help)?;
        for state in &project.resources {
            if let Some(last) = &state.last {
                let labels = format!(r#"{},outcome="{}""#, label(state), last.fate());
                writeln!(out, "fencepost_resource_last_outcome{{{labels}}} 1")?;
            }
        }
        Ok(())
    }
}

fn heading(out: &mut fmt::Formatter<'_>, subject: &str, name: &str, help: &str) -> fmt::Result {
    writeln!(out, "# HELP fencepost_{subject}_{name} {help}")?;
    let kind = if name.ends_with("_total") {
        "counter"
    } else {
        "gauge"
    };
    writeln!(out, "# TYPE fencepost_{subject}_{name} {kind}")
}

/// Escapes the name here, since the exporter's own escaping would give `a\"` and `a"` the same label. A
/// name cannot contain a line end.
fn label(state: &ResourceMetrics) -> String {
    let escaped = state.resource.replace('\\', r"\\").replace('"', "\\\"");
    format!(r#"resource="{escaped}""#)
}
