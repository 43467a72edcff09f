//! The cookies. Over HTTPS they are `Secure`, and their prefix keeps other hosts from setting them.

use std::time::Duration;

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, SET_COOKIE};
use axum::response::{AppendHeaders, IntoResponse, Response};

use crate::hosting::account::SESSION_LIFETIME;
use crate::hosting::public_url::PublicUrl;
use crate::hosting::secret::Secret;

#[derive(Clone, Copy)]
pub enum Cookie {
    Session,
    /// Ties the forms of someone who has not signed in to their browser.
    Visitor,
}

impl Cookie {
    pub fn read(self, site: &PublicUrl, headers: &HeaderMap) -> Option<Secret> {
        values(site, self.name(), headers).find_map(Secret::parse)
    }

    /// With no secret, removes the cookie.
    pub fn write(
        self,
        site: &PublicUrl,
        secret: Option<&Secret>,
        response: impl IntoResponse,
    ) -> Response {
        let value = secret.map(Secret::reveal);
        set(site, self.name(), value, SESSION_LIFETIME, response)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Session => "session",
            Self::Visitor => "visitor",
        }
    }
}

/// A cookie that carries some text from one response to a later request.
#[derive(Clone, Copy)]
pub enum Memo {
    /// The page that the browser asked for when it was sent to sign in.
    ReturnPath,
    /// What a form has done, for the next page to say once.
    Notice,
    /// The id of the last form whose answer has reached the browser.
    Answered,
}

impl Memo {
    pub fn read(self, site: &PublicUrl, headers: &HeaderMap) -> Option<String> {
        values(site, self.name(), headers)
            .find_map(|value| String::from_utf8(hex::decode(value).ok()?).ok())
    }

    /// With no text, removes the cookie.
    pub fn write(
        self,
        site: &PublicUrl,
        text: Option<&str>,
        response: impl IntoResponse,
    ) -> Response {
        let seconds = match self {
            Self::ReturnPath | Self::Answered => 3_600,
            Self::Notice => 60,
        };
        set(
            site,
            self.name(),
            text.map(hex::encode),
            Duration::from_secs(seconds),
            response,
        )
    }

    fn name(self) -> &'static str {
        match self {
            Self::ReturnPath => "return",
            Self::Notice => "notice",
            Self::Answered => "answered",
        }
    }
}

fn values<'a>(
    site: &PublicUrl,
    name: &str,
    headers: &'a HeaderMap,
) -> impl Iterator<Item = &'a str> + use<'a> {
    let start = format!("{}=", full_name(site, name));
    // Other programs on the host may have set cookies that are not ASCII.
    let lines = headers.get_all(COOKIE).into_iter();
    lines
        .flat_map(|line| line.as_bytes().split(|&byte| byte == b';'))
        .filter_map(move |pair| str::from_utf8(pair).ok()?.trim().strip_prefix(&start))
}

fn set(
    site: &PublicUrl,
    name: &str,
    value: Option<String>,
    lifetime: Duration,
    response: impl IntoResponse,
) -> Response {
    let seconds = value.as_ref().map_or(0, |_| lifetime.as_secs());
    let (name, value) = (full_name(site, name), value.unwrap_or_default());
    let secure = if site.is_https() { "; Secure" } else { "" };
    let cookie =
        format!("{name}={value}; Path=/; Max-Age={seconds}; HttpOnly; SameSite=Lax{secure}");
    (AppendHeaders([(SET_COOKIE, cookie)]), response).into_response()
}

fn full_name(site: &PublicUrl, name: &str) -> String {
    let prefix = if site.is_https() { "__Host-" } else { "" };
    format!("{prefix}fencepost_{name}")
}
