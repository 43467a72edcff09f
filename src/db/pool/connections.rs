//! Opens, checks and closes the pool's connections, and keeps their backends within the limit.
//!
//! A backend can outlive its connection: one that waits for a synchronous standby does not notice
//! that its client has gone. So an abandoned backend counts until the server says that it has ended.

use std::sync::Arc;

use tokio::time::{Instant, sleep, timeout};

use super::limits::{
    CONNECT_PAUSE, FIRST_CONNECTION_PAUSE, IDLE_LIFETIME, IDLE_LIFETIME_WHEN_SCARCE, PING_TIMEOUT,
    TRUSTED_IDLE_TIME,
};
use super::{Answer, Backend, ConnectFailure, Driver, Pool, State};
use crate::domain::Error;

pub struct Connections<C> {
    max: usize,
    /// Idle or in use.
    open: usize,
    /// The most recently used connection is last and is reused first, so that spare connections stay
    /// idle and get closed.
    idle: Vec<Idle<C>>,
    abandoned: Vec<Backend>,
    /// At most one connection is being opened at a time, and at most one is being checked.
    opening: bool,
    checking: bool,
    /// Whether the latest attempt to open a connection failed.
    refused: bool,
    /// Whether the server has ever run out of connections.
    scarce: bool,
}

struct Idle<C> {
    connection: C,
    since: Instant,
    trusted_until: Instant,
}

impl<C> Connections<C> {
    pub fn new(max: usize) -> Self {
        Self {
            max,
            open: 0,
            idle: Vec::new(),
            abandoned: Vec::new(),
            opening: false,
            checking: false,
            refused: false,
            scarce: false,
        }
    }

    /// How many connections the node can count on.
    pub fn working(&self) -> usize {
        if self.refused {
            self.open
        } else {
            self.max.saturating_sub(self.abandoned.len())
        }
    }

    pub fn was_refused(&self) -> bool {
        self.refused
    }

    /// An idle connection that needs no check.
    pub fn take_trusted(&mut self, driver: &impl Driver<Connection = C>) -> Option<C> {
        while let Some(idle) = self
            .idle
            .pop_if(|idle| !driver.is_current(&idle.connection))
        {
            drop(idle);
            self.open -= 1;
        }
        let trusted = self.idle.pop_if(|idle| Instant::now() < idle.trusted_until);
        trusted.map(|idle| idle.connection)
    }

    pub fn put_back(&mut self, connection: C) {
        let since = Instant::now();
        self.idle.push(Idle {
            connection,
            since,
            trusted_until: since + TRUSTED_IDLE_TIME,
        });
    }

    fn publish(&self) {
        metrics::gauge!("fencepost_database_connections").set(self.open as f64);
        metrics::gauge!("fencepost_abandoned_backends").set(self.abandoned.len() as f64);
    }
}

impl<D: Driver> Pool<D> {
    /// Whether the server has run out of connections before.
    pub fn is_scarce(&self) -> bool {
        self.state().connections.scarce
    }

    pub fn abandoned(&self) -> Vec<Backend> {
        self.state().connections.abandoned.clone()
    }

    /// Records the backend of a dropped connection that was not the pool's, so that it counts against
    /// the limit until it ends.
    pub fn abandon(&self, backend: Backend) {
        self.state().connections.abandoned.push(backend);
        self.abandonment.notify_one();
    }

    /// Forgets the abandoned backends that have ended, which makes room for new connections.
    pub fn confirm_ended(self: &Arc<Self>, has_ended: impl Fn(&Backend) -> bool) {
        let mut state = self.state();
        (state.connections.abandoned).retain(|backend| !has_ended(backend));
        state.connections.publish();
        self.dispatch(&mut state);
    }

    /// Takes an idle connection out of the pool, for a heartbeat that cannot open its own.
    pub fn take_idle(&self) -> Option<D::Connection> {
        let connections = &mut self.state().connections;
        let idle = connections.idle.pop()?;
        connections.open -= 1;
        Some(idle.connection)
    }

    /// Has each idle connection checked before its next use.
    pub fn distrust_idle(&self) {
        for idle in &mut self.state().connections.idle {
            idle.trusted_until = idle.since;
        }
    }

    /// Abandons every idle connection. Use it when the server has stopped answering, since checking
    /// each would take too long.
    pub fn abandon_idle(&self) {
        self.abandon_all_idle(&mut self.state());
    }

    /// Answers the queued statements with this error, if no connection is left to wait for.
    pub fn fail_if_unconnected(&self, error: &Error) {
        let mut state = self.state();
        if !state.connections.opening {
            state.fail_if_unconnected(error);
        }
    }

    /// Closes the connections that have been idle for long. One connection stays open, since the server
    /// may be full when the next renewal comes.
    pub fn close_idle(self: &Arc<Self>) {
        let connections = &mut self.state().connections;
        let lifetime = match connections.scarce {
            true => IDLE_LIFETIME_WHEN_SCARCE,
            false => IDLE_LIFETIME,
        };
        while connections.open > 1
            && (connections.idle.first()).is_some_and(|idle| idle.since.elapsed() > lifetime)
        {
            let (pool, idle) = (self.clone(), connections.idle.remove(0));
            connections.open -= 1;
            tokio::spawn(async move {
                timeout(PING_TIMEOUT, pool.connector.close(idle.connection)).await
            });
        }
        connections.publish();
    }

    pub(super) fn abandon_connection(&self, state: &mut State<D>, connection: &D::Connection) {
        state.connections.open -= 1;
        (state.connections.abandoned).push(self.connector.backend(connection));
        self.abandonment.notify_one();
    }

    fn abandon_all_idle(&self, state: &mut State<D>) {
        for idle in std::mem::take(&mut state.connections.idle) {
            self.abandon_connection(state, &idle.connection);
        }
    }

    /// Checks an idle connection or opens a new one, for a statement that lacks only a connection.
    pub(super) fn prepare_connection(self: &Arc<Self>, state: &mut State<D>) {
        if state.connections.checking {
            return;
        }
        match state.connections.idle.pop() {
            Some(idle) => {
                state.connections.checking = true;
                tokio::spawn(self.clone().check(idle.connection));
            }
            None => self.open_connection(state),
        }
    }

    pub(super) fn open_connection(self: &Arc<Self>, state: &mut State<D>) {
        let connections = &mut state.connections;
        if connections.opening {
            return;
        }
        if connections.open + connections.abandoned.len() < connections.max {
            connections.opening = true;
            tokio::spawn(self.clone().open());
        }
    }

    async fn check(self: Arc<Self>, mut connection: D::Connection) {
        let answer = timeout(PING_TIMEOUT, self.connector.ping(&mut connection)).await;
        let mut state = self.state();
        state.connections.checking = false;
        match answer {
            Ok(true) => state.connections.put_back(connection),
            Ok(false) => self.abandon_connection(&mut state, &connection),
            Err(_) => {
                self.abandon_connection(&mut state, &connection);
                self.abandon_all_idle(&mut state);
            }
        }
        self.dispatch(&mut state);
    }

    async fn open(self: Arc<Self>) {
        match self.connector.connect().await {
            Ok(connection) => {
                let backend = self.connector.backend(&connection);
                let connections = &mut self.state().connections;
                // A pooler can hand out the same backend again.
                connections.abandoned.retain(|other| *other != backend);
                connections.open += 1;
                connections.refused = false;
                connections.put_back(connection);
            }
            Err(failure) => self.handle_connect_failure(failure).await,
        }
        let mut state = self.state();
        state.connections.opening = false;
        self.dispatch(&mut state);
    }

    /// Records the failure, and sleeps until the next attempt to connect may be made.
    async fn handle_connect_failure(self: &Arc<Self>, failure: ConnectFailure) {
        let pause = {
            let mut state = self.state();
            let connections = &mut state.connections;
            let (open, is_first_failure) = (connections.open, !connections.refused);
            connections.refused = true;
            connections.scarce |= failure.server_is_full;
            metrics::counter!("fencepost_connect_failures_total").increment(1);
            if is_first_failure && (open > 0 || failure.server_is_full) {
                tracing::warn!(
                    cause = ?failure.error.to_string(),
                    "the database gives no more connections, so calls share the {open} that work; \
                     if it is full, lower --database-connections (now {})",
                    connections.max
                );
            }
            match (open, failure.server_is_full) {
                (0, false) => return state.fail_if_unconnected(&failure.error),
                (0, true) => FIRST_CONNECTION_PAUSE,
                _ => CONNECT_PAUSE,
            }
        };
        // The pause ends early if the working connections fail as well.
        let until = Instant::now() + pause;
        loop {
            sleep(FIRST_CONNECTION_PAUSE).await;
            if Instant::now() >= until || self.state().connections.open == 0 {
                return;
            }
        }
    }
}

impl<D: Driver> State<D> {
    fn fail_if_unconnected(&mut self, error: &Error) {
        if self.connections.open == 0 {
            for job in self.queue.withdraw_all() {
                let _ = job.answer.send(Answer::Final(Err(error.clone())));
            }
        }
    }
}
