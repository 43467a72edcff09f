//! The stylesheet, script and icon, which are part of the binary.

use std::sync::LazyLock;

use axum::extract::{Path, RawQuery};
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use sha2::{Digest, Sha256};

const STYLE: &str = concat!(
    include_str!("assets/base.css"),
    include_str!("assets/forms.css"),
    include_str!("assets/pages.css"),
    include_str!("assets/charts.css"),
);

const ASSETS: [(&str, &str, &str); 5] = [
    ("console.css", "text/css; charset=utf-8", STYLE),
    (
        "back.js",
        "text/javascript; charset=utf-8",
        include_str!("assets/back.js"),
    ),
    (
        "live.js",
        "text/javascript; charset=utf-8",
        include_str!("assets/live.js"),
    ),
    (
        "secrets.js",
        "text/javascript; charset=utf-8",
        include_str!("assets/secrets.js"),
    ),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// Pages put this in an asset's query, so that a new release is not shown with an old stylesheet.
pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let hasher = ASSETS.iter().fold(Sha256::new(), |hasher, (_, _, text)| {
        hasher.chain_update(text)
    });
    hex::encode(&hasher.finalize()[..6])
});

pub async fn serve(Path(name): Path<String>, RawQuery(version): RawQuery) -> Response {
    let Some(&(_, content_type, text)) = ASSETS.iter().find(|(known, ..)| *known == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let caching = if version.as_ref() == Some(&*VERSION) {
        "public, max-age=31536000, immutable"
    } else {
        "no-cache"
    };
    (
        [(CONTENT_TYPE, content_type), (CACHE_CONTROL, caching)],
        text,
    )
        .into_response()
}
