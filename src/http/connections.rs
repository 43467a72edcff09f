//! Limits the open connections. At the limit, a new connection evicts the connection that has waited
//! longest for its client, so that idle and slow clients cannot lock a holder out.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::BoxError;
use axum::body::{Body, Bytes, HttpBody};
use axum::response::Response;
use futures_util::stream;
use http_body_util::BodyExt;
use tokio_util::sync::CancellationToken;

use super::buffers::{Buffer, Buffers, SMALL_BYTES};
use crate::engine::max_connections;

pub struct Connections {
    limit: usize,
    buffers: Arc<Buffers>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    open: usize,
    /// The connections with no call under way, ordered by when they began to wait.
    awaiting_client: BTreeMap<u64, CancellationToken>,
    last_place: u64,
}

pub struct Connection {
    pub evicted: CancellationToken,
    all: Arc<Connections>,
    /// Its latest key in `awaiting_client`.
    place: AtomicU64,
}

impl Connections {
    pub fn within_file_limit() -> Arc<Self> {
        Arc::new(Self {
            limit: max_connections(),
            buffers: Arc::default(),
            state: Mutex::default(),
        })
    }

    pub fn open(self: &Arc<Self>) -> io::Result<Arc<Connection>> {
        let mut state = self.state();
        if state.open >= self.limit {
            metrics::counter!("fencepost_connections_shed_total").increment(1);
            let oldest = state.awaiting_client.pop_first();
            let (_, evicted) = oldest.ok_or_else(|| io::Error::other("too many connections"))?;
            evicted.cancel();
        }
        state.open += 1;
        drop(state);
        let connection = Arc::new(Connection {
            evicted: CancellationToken::new(),
            all: self.clone(),
            place: AtomicU64::new(0),
        });
        connection.await_client();
        Ok(connection)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Connection {
    /// Protects the connection from eviction, from the end of this body until [`Self::end_request`].
    pub fn begin_request<B>(self: &Arc<Self>, body: B) -> Body
    where
        B: HttpBody<Data = Bytes, Error: Into<BoxError>> + Send + 'static,
    {
        if body.is_end_stream() {
            self.stop_awaiting();
            return Body::new(body);
        }
        let connection = self.clone();
        Body::new(body.with_trailers(async move {
            connection.stop_awaiting();
            None
        }))
    }

    pub async fn end_request(&self, response: Response) -> Response {
        self.await_client();
        let (head, body) = response.into_parts();
        Response::from_parts(head, self.count_until_sent(body).await)
    }

    /// Counts memory that only the client can free, by sending the rest of its request.
    pub fn buffer(&self, bytes: usize) -> Buffer {
        (self.all.buffers).add(std::ptr::from_ref(self).addr(), bytes, &self.evicted)
    }

    /// Counts a large reply until the client has read it.
    async fn count_until_sent(&self, body: Body) -> Body {
        if body.size_hint().exact() <= Some(SMALL_BYTES as u64) {
            return body;
        }
        match body.collect().await {
            Ok(whole) => self
                .all
                .buffers
                .add_reply(whole.to_bytes(), &self.evicted)
                .into(),
            Err(error) => Body::from_stream(stream::iter([Err::<Bytes, _>(error)])),
        }
    }

    fn await_client(&self) {
        let mut state = self.all.state();
        state.last_place += 1;
        let place = state.last_place;
        state
            .awaiting_client
            .remove(&self.place.swap(place, Ordering::Relaxed));
        state.awaiting_client.insert(place, self.evicted.clone());
    }

    fn stop_awaiting(&self) {
        self.all
            .state()
            .awaiting_client
            .remove(&self.place.load(Ordering::Relaxed));
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.stop_awaiting();
        self.all.state().open -= 1;
    }
}
