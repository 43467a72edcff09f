//! Lets a path be written as people write it.

use axum::extract::Request;
use axum::http::Uri;

const RESOURCES: &str = "/v1/resources/";

pub fn normalize(request: &mut Request) {
    if let Some(path) = normalized(request.uri().path()) {
        let target = match request.uri().query() {
            Some(query) => format!("{path}?{query}"),
            None => path,
        };
        if let Ok(uri) = Uri::try_from(target) {
            *request.uri_mut() = uri;
        }
    }
}

/// Drops a trailing slash, and encodes the slashes of a resource's name: the name is everything up
/// to the route's last word. `None` if nothing changes.
fn normalized(path: &str) -> Option<String> {
    if !path.starts_with("/v1/")
        && !matches!(path, "/healthz/" | "/readyz/" | "/openapi.json/" | "/mcp/")
    {
        return None;
    }
    let trimmed = path.trim_end_matches('/');
    match trimmed
        .strip_prefix(RESOURCES)
        .and_then(|rest| rest.rsplit_once('/'))
    {
        Some((name, word)) if name.contains('/') => {
            Some(format!("{RESOURCES}{}/{word}", name.replace('/', "%2F")))
        }
        _ => (trimmed != path).then(|| trimmed.to_owned()),
    }
}
