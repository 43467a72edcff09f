//! Makes every form take effect only once, even if the browser sends it twice.
//!
//! On a double click, the browser drops the first request and shows the answer to the second. So
//! the first request runs to its end even if the browser has hung up, and the second request gets
//! the first one's answer. A form that is sent again much later, as after the Back button, is
//! refused, because the stored answer may be out of date.

use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use axum::http::header::{CONTENT_TYPE, LOCATION, SET_COOKIE};
use axum::middleware::Next;
use axum::response::Response;
use serde::{Deserialize, Serialize};
use tracing::Instrument;

use super::cookies::{Cookie, Memo};
use super::form::Form;
use super::page::Page;
use crate::domain::wire::Status;
use crate::domain::{Error, Result};
use crate::hosting::Hosting;
use crate::hosting::sent_forms::{Claim, SentForm};
use crate::http::read_body;

/// Far more than any answer to a form has.
const MAX_PAGE_BYTES: usize = 1024 * 1024;

#[derive(Serialize, Deserialize)]
struct Answer {
    code: u16,
    headers: Vec<(String, String)>,
    page: String,
}

pub async fn act_once(State(hosting): State<Hosting>, request: Request, next: Next) -> Page {
    if request.method().is_safe() {
        return Ok(next.run(request).await);
    }
    let (parts, body) = request.into_parts();
    let body = read_body(&parts, body).await?;
    let form = Form::decode("", &body);
    let cookie = [Cookie::Session, Cookie::Visitor]
        .into_iter()
        .filter_map(|cookie| cookie.read(hosting.public_url(), &parts.headers))
        .find(|cookie| form.is_tied_to(cookie));
    let sent = cookie.map(|cookie| SentForm::new(&cookie, &parts.uri.to_string(), &body));
    let answered = Memo::Answered.read(hosting.public_url(), &parts.headers);
    let request = Request::from_parts(parts, Body::from(body));
    // The `Visit` extractor refuses a forged form later.
    let Some(sent) = sent else {
        return Ok(next.run(request).await);
    };
    let work = async move {
        match hosting
            .claim_form(&sent, answered == Some(sent.id()))
            .await?
        {
            Claim::New => keep(&hosting, &sent, next.run(request).await).await,
            Claim::Answered(answer) => replay(&answer),
            Claim::Spent => {
                let message = "this form was sent before, so nothing more was done; \
                               the console shows what came of it";
                Err(Error::refused(Status::InvalidRequest, message))
            }
        }
    };
    let outcome = tokio::spawn(work.in_current_span()).await;
    Ok(outcome.map_err(Error::from)??)
}

async fn keep(hosting: &Hosting, sent: &SentForm, response: Response) -> Result<Response> {
    // A response that sets a cookie has had an effect: a sign-up link signs in even if its project
    // is refused.
    let has_acted = response.extensions().get::<Status>().is_none()
        || response.headers().contains_key(SET_COOKIE);
    let response = match has_acted {
        true => Memo::Answered.write(hosting.public_url(), Some(&sent.id()), response),
        false => response,
    };
    let (parts, mut body) = response.into_parts();
    let mut answer = None;
    if has_acted {
        let page = to_bytes(body, MAX_PAGE_BYTES)
            .await
            .map_err(Error::internal)?;
        let kept = Answer {
            code: parts.status.as_u16(),
            headers: (parts.headers.iter())
                .filter(|(name, _)| [CONTENT_TYPE, LOCATION, SET_COOKIE].contains(name))
                .filter_map(|(name, value)| {
                    Some((name.to_string(), value.to_str().ok()?.to_owned()))
                })
                .collect(),
            page: String::from_utf8_lossy(&page).into(),
        };
        answer = Some(serde_json::to_vec(&kept).map_err(Error::internal)?);
        body = page.into();
    }
    // Only log the failure: the browser must still get the answer, which may contain a new key.
    if let Err(error) = hosting.settle_form(sent, answer).await {
        tracing::warn!("cannot keep the answer to a form: {error}");
    }
    Ok(Response::from_parts(parts, body))
}

fn replay(answer: &[u8]) -> Result<Response> {
    let answer: Answer = serde_json::from_slice(answer).map_err(Error::internal)?;
    let mut response = Response::builder().status(answer.code);
    for (name, value) in answer.headers {
        response = response.header(name, value);
    }
    response.body(answer.page.into()).map_err(Error::internal)
}
