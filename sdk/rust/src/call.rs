//! One logical call: sent again, unchanged, until it is answered or its time is up.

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
use crate::{Client, Error, Result, clock, transport};

/// The server answers within 5 s, with a 503 if it must.
pub(crate) const ATTEMPT_TIME: Duration = Duration::from_secs(6);
const SHORTEST_ATTEMPT: Duration = Duration::from_millis(50);
/// A request is built on this, and each attempt moves its path and query to a real address.
const ROOT: &str = "http://fencepost.invalid/v1";

pub(crate) struct Call<'a> {
    client: &'a Client,
    request: RequestBuilder,
    request_id: Option<String>,
    subject: Subject,
    /// How long the caller asked the server to wait. It comes on top of the other times.
    wait: Duration,
    total_time: Duration,
    attempt_time: Duration,
    repeatable: bool,
}

/// A request and its options, which are sent as one object.
#[derive(Serialize)]
pub(crate) struct Joined<'a, Request, Options> {
    #[serde(flatten)]
    pub(crate) request: &'a Request,
    #[serde(flatten)]
    pub(crate) options: &'a Options,
}

pub(crate) struct Answered<T> {
    pub(crate) reply: T,
    /// When the attempt that was answered was sent.
    pub(crate) sent_at: Duration,
}

/// Gives a request an id if its caller did not, and returns that id.
pub(crate) fn identify(request_id: &mut Option<String>) -> String {
    let id = request_id.get_or_insert_with(|| Uuid::new_v4().to_string());
    id.clone()
}

impl Client {
    pub(crate) fn call(&self, method: Method, path: &[&str]) -> Result<Call<'_>> {
        let authorization = self.authorization.clone().ok_or_else(no_key)?;
        let mut call = self.call_without_key(method, path);
        call.request = call.request.header(AUTHORIZATION, authorization);
        Ok(call)
    }

    pub(crate) fn call_without_key(&self, method: Method, path: &[&str]) -> Call<'_> {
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

impl Call<'_> {
    pub(crate) fn body(mut self, body: &impl Serialize) -> Self {
        self.request = self.request.json(body);
        self
    }

    pub(crate) fn query(mut self, query: &impl Serialize) -> Self {
        self.request = self.request.query(query);
        self
    }

    /// Names the id that the body carries, for an unknown outcome to report.
    pub(crate) fn identified_by(mut self, request_id: String) -> Self {
        self.request_id = Some(request_id);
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

    /// For a call with no `request_id`, whose effect a second attempt could double.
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
            if !self.repeatable && matches!(failed.error, Error::OutcomeUnknown { .. }) {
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
        // Only a request that could not be serialized has no copy.
        let request = self.request.try_clone().and_then(|copy| copy.build().ok());
        let mut request = request.ok_or_else(|| {
            Error::invalid(
                "body",
                "the request has a value that cannot be sent, such as Unknown",
            )
        })?;
        *request.url_mut() = address.locate(request.url());
        *request.timeout_mut() = Some(timeout.max(SHORTEST_ATTEMPT));
        let sent_at = clock::now();
        let reply = async { Reply::read(address.http.execute(request).await?).await }.await;
        let is_nodes_fault = match &reply {
            Ok(reply) => reply.code().is_server_error(),
            // A healthy node is silent too, while the wait that it was asked for lasts.
            Err(cause) => cause.is_connect() || !cause.is_timeout() || timeout > self.wait,
        };
        if is_nodes_fault {
            addresses.move_on_from(choice);
        }
        let reply = reply.map_err(|cause| Failed {
            other_addresses: addresses.count() - 1,
            ..transport::explain(url, address.is_loopback, &cause, request_id).into()
        })?;
        reply.ensure_about(&self.subject, url)?;
        match reply.decode(url, request_id) {
            Ok(reply) => Ok(Answered { reply, sent_at }),
            Err(error) => Err(Failed {
                error,
                retry_after: reply.retry_after(),
                other_addresses: 0,
            }),
        }
    }
}
