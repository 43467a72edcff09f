//! Accepts connections: HTTP/1.1, with or without TLS, each bounded in time and memory.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum_server::accept::Accept;
use axum_server::tls_rustls::RustlsAcceptor;
use axum_server::{Handle, Server};
use hyper_util::rt::TokioTimer;
use tokio::net::{TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;

use super::connections::Connections;
use super::site::{ConnectionService, Gate, Timeouts};
use super::socket::Socket;
use super::tls::Tls;
use crate::engine::Engine;

const BACKLOG: u32 = 4_096;
const MAX_HEAD_BYTES: usize = 32 * 1024;
/// Longer than a call's deadline, so that every call under way is answered.
const DRAIN_TIME: Duration = Duration::from_secs(6);

/// A bound port. Connections wait in its backlog until it is served.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    tls: Option<Tls>,
}

impl Listener {
    pub fn bind(address: SocketAddr, tls: Option<Tls>) -> io::Result<Self> {
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        let socket = socket.listen(BACKLOG)?.into_std()?;
        Ok(Self {
            address: socket.local_addr()?,
            socket,
            tls,
        })
    }

    /// How a program on this machine reaches the listener.
    pub fn url(&self) -> String {
        let scheme = if self.tls.is_some() { "https" } else { "http" };
        if self.address.ip().is_unspecified() {
            format!("{scheme}://localhost:{}", self.address.port())
        } else {
            format!("{scheme}://{}", self.address)
        }
    }

    /// Serves until `stop`, and then until the calls under way are answered. Admission uses `engine` to
    /// find each request's project.
    pub async fn serve(
        self,
        router: Router,
        engine: Option<Engine>,
        timeouts: Timeouts,
        stop: CancellationToken,
    ) -> io::Result<()> {
        let handle = Handle::new();
        let mut server =
            Server::<SocketAddr>::from_listener(tokio::net::TcpListener::from_std(self.socket)?)
                .http1_only()
                .handle(handle.clone());
        server
            .http_builder()
            .http1()
            .timer(TokioTimer::new())
            .header_read_timeout(timeouts.header)
            .max_buf_size(MAX_HEAD_BYTES);
        let acceptor = BoundedAcceptor {
            connections: Connections::within_file_limit(),
            gate: Gate::new(engine, timeouts),
        };
        tokio::spawn(async move {
            stop.cancelled().await;
            handle.graceful_shutdown(Some(DRAIN_TIME));
        });
        let service = router.into_make_service();
        match &self.tls {
            None => server.acceptor(acceptor).serve(service).await,
            Some(tls) => {
                let tls = RustlsAcceptor::new(tls.config.clone())
                    .handshake_timeout(timeouts.header)
                    .acceptor(acceptor);
                server.acceptor(tls).serve(service).await
            }
        }
    }
}

#[derive(Clone)]
struct BoundedAcceptor {
    connections: Arc<Connections>,
    gate: Arc<Gate>,
}

impl Accept<TcpStream, Router> for BoundedAcceptor {
    type Stream = Socket;
    type Service = ConnectionService;
    type Future = std::future::Ready<io::Result<(Socket, Self::Service)>>;

    fn accept(&self, stream: TcpStream, router: Router) -> Self::Future {
        std::future::ready(stream.set_nodelay(true).and_then(|()| {
            let (peer, connection) = (stream.peer_addr()?, self.connections.open()?);
            let gate = self.gate.clone();
            let socket = Socket::new(stream, connection.evicted.clone(), gate.timeouts.header);
            Ok((
                socket,
                ConnectionService {
                    router,
                    gate,
                    connection,
                    peer,
                },
            ))
        }))
    }
}
