//! One logical call: sent again, unchanged, until it is answered or its time is up.

use std::collections::BTreeMap;
use std::time::Duration;

use reqwest::header::AUTHORIZATION;
use reqwest::{Method, RequestBuilder, Url};
use serde::Serialize;
use serde::de::DeserializeOwned;
use uuid::Uuid;

use crate::client::no_key;
use crate::echo::Subject;
use crate::reply::Reply;
use crate::retries::{Failed, Retries};
use crate::wire::FencingToken;
use crate::wire::fields::{FieldType, Request, Value};
use crate::{Client, Error, Result, clock, transport};

/// The timeout of one attempt. The server answers within 5 s, with a 503 if it must.
pub(crate) const ATTEMPT_TIME: Duration = Duration::from_secs(6);
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(50);
/// A placeholder. Each attempt copies the request's path and query to the current address.
const ROOT: &str = "http://fencepost.invalid/v1";

pub(crate) struct Call<'a> {
    client: &'a Client,
    request: RequestBuilder,
    request_id: Option<String>,
    subject: Subject,
    /// How long the caller asked the server to wait. It is added to both timeouts below.
    wait: Duration,
    total_time: Duration,
    attempt_time: Duration,
    repeatable: bool,
}

pub(crate) struct Answered<T> {
    pub(crate) reply: T,
    /// When the successful attempt was sent. Deadlines count from here.
    pub(crate) sent_at: Duration,
}

impl Client {
    /// Builds a call. `path` follows `/v1/`, and a part such as `{lease_id}` is filled from that
    /// field of the request. The other fields go in the body or the query. A missing `request_id`
    /// is generated, if the request has such a field.
    pub(crate) fn call<R: Request>(
        &self,
        method: Method,
        path: &str,
        request: &R,
    ) -> Result<Call<'_>> {
        let authorization = self.authorization.clone().ok_or_else(no_key)?;
        let mut fields: BTreeMap<_, _> = request.named_values().collect();
        if let Some(id @ Value::Absent) = fields.get_mut("request_id") {
            *id = Value::Text(Uuid::new_v4().to_string());
        }
        fields.retain(|_, value| !matches!(value, Value::Absent));
        let subject = Subject::of(&fields);
        let request_id = fields
            .get("request_id")
            .cloned()
            .and_then(String::from_value);
        if let Some(token) = subject.fencing_token {
            fields.insert("fencing_token", Value::Text(token.to_string()));
        }

        let mut name_in_query = None;
        let segments = path.split('/').map(|segment| {
            let field = segment
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'));
            match field.and_then(|field| fields.remove(field)) {
                Some(Value::Uuid(id)) => id.to_string(),
                Some(Value::Text(name)) if survives_in_path(&name) => name,
                Some(name) => {
                    name_in_query = Some(name);
                    "-".to_owned()
                }
                None => segment.to_owned(),
            }
        });
        let mut call = self.call_without_key(method.clone(), segments);
        let request = call.request.header(AUTHORIZATION, authorization);
        let request = request.query(&[("resource", name_in_query)]);
        call.request = match method {
            // Some gateways drop the body of a DELETE.
            Method::GET | Method::DELETE => request.query(&fields),
            _ => request.json(&fields),
        };
        Ok(Call {
            subject,
            request_id,
            ..call
        })
    }

    pub(crate) fn call_without_key(
        &self,
        method: Method,
        path: impl IntoIterator<Item: AsRef<str>>,
    ) -> Call<'_> {
        let mut url = Url::parse(ROOT).expect("a URL");
        url.path_segments_mut()
            .expect("an HTTP URL has a path")
            .extend(path);
        Call {
            client: self,
            request: self.addresses.current().0.http.request(method, url),
            request_id: None,
            subject: Subject::default(),
            wait: Duration::ZERO,
            total_time: self.timeout,
            attempt_time: ATTEMPT_TIME,
            repeatable: true,
        }
    }
}

/// Whether a gateway leaves this name alone in a path. Gateways merge slashes, resolve dots and
/// decode escapes, so any other name is sent in the query.
fn survives_in_path(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.~/:@".contains(&byte);
    name.bytes().all(is_plain) && !name.split('/').any(|part| matches!(part, "" | "." | ".."))
}

impl Call<'_> {
    pub(crate) fn body(mut self, body: &impl Serialize) -> Self {
        self.request = self.request.json(body);
        self
    }

    pub(crate) fn about(mut self, subject: Subject) -> Self {
        self.subject = subject;
        self
    }

    pub(crate) fn of_token(mut self, token: FencingToken) -> Self {
        self.subject.fencing_token = Some(token);
        self
    }

    pub(crate) fn waiting(mut self, wait: Duration) -> Self {
        self.wait = wait;
        self
    }

    pub(crate) fn within(mut self, total_time: Duration, attempt_time: Duration) -> Self {
        (self.total_time, self.attempt_time) = (total_time, attempt_time);
        self
    }

    /// Never retries after an attempt that may have had an effect. For calls with no `request_id`.
    pub(crate) fn unrepeatable(mut self) -> Self {
        self.repeatable = false;
        self
    }

    pub(crate) async fn send<T: DeserializeOwned>(self) -> Result<T> {
        Ok(self.send_timed().await?.reply)
    }

    pub(crate) async fn send_timed<T: DeserializeOwned>(self) -> Result<Answered<T>> {
        let mut retries = Retries::new(self.client, self.wait);
        let give_up_at = clock::now() + self.wait + self.total_time;
        loop {
            let timeout = (self.wait + self.attempt_time).min(clock::until(give_up_at));
            let failed = match self.attempt(timeout).await {
                Ok(answered) => return Ok(answered),
                Err(failed) => failed,
            };
            let may_have_acted = matches!(
                failed.error,
                Error::OutcomeUnknown { .. } | Error::UnexpectedReply(_)
            );
            if may_have_acted && !self.repeatable {
                return Err(failed.error);
            }
            clock::sleep_until(retries.next_attempt_at(&failed, give_up_at)?).await;
        }
    }

    pub(crate) async fn attempt<T: DeserializeOwned>(
        &self,
        timeout: Duration,
    ) -> Result<Answered<T>, Failed> {
        let addresses = &self.client.addresses;
        let (address, choice) = addresses.current();
        let (url, request_id) = (address.url(), self.request_id.as_deref());
        // The copy fails only if the request could not be serialized.
        let request = self.request.try_clone().and_then(|copy| copy.build().ok());
        let mut request = request
            .ok_or_else(|| Error::invalid("body", "the request has a value that cannot be sent"))?;
        *request.url_mut() = address.locate(request.url());
        *request.timeout_mut() = Some(timeout.max(SHORTEST_ATTEMPT));
        let sent_at = clock::now();
        let unanswered = |error| Failed {
            other_addresses: addresses.count() - 1,
            ..Failed::from(error)
        };
        let reply = tokio::select! {
            biased;
            reply = async { Reply::read(address.http.execute(request).await?).await } => reply,
            () = address.hangs(), if addresses.count() > 1 && !self.wait.is_zero() => {
                addresses.move_on_from(choice);
                return Err(unanswered(transport::no_answer(url, "it hangs", request_id)));
            }
        };
        let reply = reply.map_err(|cause| {
            // A timeout within the requested wait is not the node's fault, so the client stays on
            // that node.
            if cause.is_connect() || !cause.is_timeout() || timeout > self.wait {
                addresses.move_on_from(choice);
            }
            unanswered(transport::explain(
                url,
                address.is_loopback,
                &cause,
                request_id,
            ))
        })?;
        let decoded =
            (reply.ensure_about(&self.subject, url)).and_then(|()| reply.decode(url, request_id));
        match decoded {
            Ok(reply) => Ok(Answered { reply, sent_at }),
            Err(error @ Error::UnexpectedReply(_)) => {
                addresses.move_on_from(choice);
                Err(unanswered(error))
            }
            Err(error) => {
                if reply.code().is_server_error() {
                    addresses.move_on_from(choice);
                }
                Err(Failed {
                    retry_after: reply.retry_after(),
                    ..error.into()
                })
            }
        }
    }
}
