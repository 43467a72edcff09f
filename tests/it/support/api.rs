//! A plain HTTP client. It shares no code with the server or the SDK, and never retries.

use std::ops::Index;
use std::time::Duration;

use reqwest::header::HeaderMap;
use reqwest::{Client, ClientBuilder, Method, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio::task::JoinHandle;

use super::eventually;

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub key: String,
    pub http: Client,
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub code: u16,
    pub body: Value,
    pub headers: HeaderMap,
}

pub fn set_up_tls() {
    #[allow(deprecated, reason = "the provider that the server uses")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}

pub fn http_client() -> ClientBuilder {
    set_up_tls();
    // Well below the server's idle timeout, so that no request races the closing of its connection.
    Client::builder()
        .no_proxy()
        .pool_idle_timeout(Duration::from_secs(2))
        .timeout(Duration::from_secs(90))
}

/// The path of one of a resource's routes.
pub fn resource_path(name: &str, word: &str) -> String {
    let name = percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC);
    format!("/v1/resources/{name}/{word}")
}

impl Api {
    pub fn new(url: &str, key: &str) -> Self {
        // Loading the system's certificates for each client would be slow, and these speak plain HTTP.
        let http = http_client().tls_certs_only([]).build().unwrap();
        Self {
            url: url.to_owned(),
            key: key.to_owned(),
            http,
        }
    }

    pub fn with_key(&self, key: &str) -> Self {
        Self {
            key: key.to_owned(),
            ..self.clone()
        }
    }

    /// Makes a key with these fields, and returns a client that uses it.
    pub async fn with_new_key(&self, fields: Value) -> Self {
        self.with_key(
            self.post("/v1/keys", fields)
                .await
                .is(200, "ACTIVE")
                .text("api_key"),
        )
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}{path}", self.url))
            .bearer_auth(&self.key)
    }

    /// A `null` body is no body.
    fn request_with(&self, method: Method, path: &str, body: &Value) -> RequestBuilder {
        let request = self.request(method, path);
        if body.is_null() {
            request
        } else {
            request.json(body)
        }
    }

    pub async fn call(&self, method: Method, path: &str, body: Value) -> Answer {
        Answer::to(self.request_with(method, path, &body)).await
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.call(Method::GET, path, Value::Null).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Answer {
        self.call(Method::POST, path, body).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Answer {
        self.call(Method::PUT, path, body).await
    }

    pub async fn patch(&self, path: &str, body: Value) -> Answer {
        self.call(Method::PATCH, path, body).await
    }

    pub async fn delete(&self, path: &str, body: Value) -> Answer {
        self.call(Method::DELETE, path, body).await
    }

    pub async fn acquire(&self, body: Value) -> Answer {
        self.post("/v1/leases", body).await
    }

    /// Sends a request again while it gets 503 or no answer, as a client should: a slow machine sheds
    /// load, and closes a connection whose request is late.
    pub async fn insist(&self, method: Method, path: &str, body: Value) -> Answer {
        let began = std::time::Instant::now();
        loop {
            match self.request_with(method.clone(), path, &body).send().await {
                Ok(response) if response.status() != 503 => return Answer::read(response).await,
                last => assert!(began.elapsed() < super::PATIENCE, "{last:?}"),
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
    }

    /// An exclusive lease, which must be granted.
    pub async fn hold(&self, resource: &str, ttl_seconds: u32) -> Answer {
        self.acquire(json!({"resource": resource, "ttl_seconds": ttl_seconds}))
            .await
            .is(200, "GRANTED")
    }

    pub async fn renew(&self, lease: &Answer, body: Value) -> Answer {
        self.post(&lease.path("/renew"), body).await
    }

    pub async fn release(&self, lease: &Answer, body: Value) -> Answer {
        self.delete(&lease.path(""), body).await
    }

    pub async fn status(&self, resource: &str) -> Answer {
        self.get(&resource_path(resource, "status")).await
    }

    pub async fn set_policy(&self, resource: &str, policy: Value) {
        let answer = self.put(&resource_path(resource, "policy"), policy).await;
        assert_eq!(answer.code, 200, "{}", answer.body);
    }

    pub async fn units_used(&self) -> i64 {
        self.get("/v1/usage").await["units_used"].as_i64().unwrap()
    }

    /// The rows of every page of a list. `path` has a query.
    pub async fn all(&self, path: &str, field: &str) -> Vec<Value> {
        let (mut rows, mut cursor) = (Vec::new(), String::new());
        loop {
            let page = self
                .insist(Method::GET, &format!("{path}&cursor={cursor}"), Value::Null)
                .await;
            rows.extend(
                page[field]
                    .as_array()
                    .unwrap_or_else(|| panic!("{}", page.body))
                    .iter()
                    .cloned(),
            );
            match page["next_cursor"].as_str() {
                Some(next) => next.clone_into(&mut cursor),
                None => return rows,
            }
        }
    }

    pub async fn breakdown(&self) -> Vec<Value> {
        self.all("/v1/usage/breakdown?limit=1000", "rows").await
    }

    /// Posts in the background.
    pub fn start(&self, path: &str, body: Value) -> JoinHandle<Answer> {
        let (api, path) = (self.clone(), path.to_owned());
        tokio::spawn(async move { api.post(&path, body).await })
    }

    /// Starts a waiting acquire, and returns once the queue has grown to `length`.
    pub async fn enqueue(&self, mut body: Value, length: u32) -> JoinHandle<Answer> {
        let resource = body["resource"].as_str().unwrap().to_owned();
        body.as_object_mut()
            .unwrap()
            .entry("wait_seconds")
            .or_insert(json!(60));
        let waiter = self.start("/v1/leases", body);
        self.await_queued(&resource, length).await;
        waiter
    }

    /// Uses the list of resources, which costs no units.
    pub async fn await_queued(&self, resource: &str, length: u32) {
        let queued = async || {
            let list = self
                .request(Method::GET, "/v1/resources")
                .query(&[("prefix", resource)]);
            Answer::to(list).await["resources"][0]["queued"] == length
        };
        eventually(&format!("{length} wait for {resource}"), queued).await;
    }
}

impl Answer {
    pub async fn to(request: RequestBuilder) -> Self {
        Self::read(request.send().await.unwrap()).await
    }

    /// Whatever the answer, it must be JSON. Only metrics are text, which becomes a string.
    async fn read(response: Response) -> Self {
        let (code, headers) = (response.status().as_u16(), response.headers().clone());
        let body = if code == 200 && response.url().path() == "/v1/metrics" {
            response.text().await.unwrap().into()
        } else {
            assert_eq!(headers["content-type"], "application/json");
            response.json().await.unwrap()
        };
        Self {
            code,
            headers,
            body,
        }
    }

    #[track_caller]
    pub fn is(self, code: u16, status: &str) -> Self {
        assert_eq!((self.code, self.status()), (code, status), "{}", self.body);
        assert!(code < 400 || !self.text("message").is_empty());
        self
    }

    /// Checks these fields of the body, and ignores the others.
    #[track_caller]
    pub fn has(self, fields: Value) -> Self {
        assert_fields(&self.body, fields);
        self
    }

    #[track_caller]
    #[allow(
        clippy::wrong_self_convention,
        reason = "an assertion, chained like `is`"
    )]
    pub fn is_invalid(self, field: &str) -> Self {
        self.is(400, "INVALID_REQUEST").has(json!({"field": field}))
    }

    pub fn status(&self) -> &str {
        self.body["status"].as_str().unwrap_or_default()
    }

    #[track_caller]
    pub fn text(&self, field: &str) -> &str {
        self.body[field]
            .as_str()
            .unwrap_or_else(|| panic!("no {field} in {}", self.body))
    }

    #[track_caller]
    pub fn token(&self) -> i64 {
        self.text("fencing_token").parse().unwrap()
    }

    /// The path of this lease, plus a suffix.
    #[track_caller]
    pub fn path(&self, suffix: &str) -> String {
        format!("/v1/leases/{}{suffix}", self.text("lease_id"))
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }
}

impl Index<&str> for Answer {
    type Output = Value;

    fn index(&self, field: &str) -> &Value {
        &self.body[field]
    }
}

/// A field that is expected to be `null` must be present.
#[track_caller]
pub fn assert_fields(body: &Value, fields: Value) {
    for (name, expected) in fields.as_object().unwrap() {
        assert_eq!(body.get(name), Some(expected), "{name} in {body}");
    }
}

/// As many paths as a lease may have, as long as they may be, and scattered over the tree.
pub fn wide_paths() -> Vec<String> {
    let letters = |count| std::iter::repeat_with(fastrand::alphanumeric).take(count);
    (0..100).map(|_| letters(160).collect()).collect()
}

/// How many of the answers have this status.
pub fn tally(answers: &[Answer], status: &str) -> usize {
    answers
        .iter()
        .filter(|answer| answer.status() == status)
        .count()
}

/// One field of each row of a list.
pub fn column(rows: &Value, field: &str) -> Value {
    rows.as_array()
        .unwrap()
        .iter()
        .map(|row| row[field].clone())
        .collect()
}
