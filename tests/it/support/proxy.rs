//! A loopback proxy that breaks a link on request.

use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::database::{CLUSTER, Database};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Link {
    Open,
    /// Closes every connection, new ones too.
    Cut,
    /// Holds back traffic both ways, and closes nothing. It flows on when the link opens.
    Silent,
    /// Requests are held back. They arrive when the link opens, even if their sender has left.
    RequestsHeld,
    /// Requests arrive, and their replies are held back.
    RepliesHeld,
    /// Requests arrive, and a connection is closed in place of its reply.
    RepliesDropped,
    /// Everything arrives, but late.
    Slow {
        requests: Duration,
        replies: Duration,
    },
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Requests,
    Replies,
}

impl Link {
    fn holds(self, direction: Direction) -> bool {
        match self {
            Self::Cut | Self::Silent => true,
            Self::RequestsHeld => direction == Direction::Requests,
            Self::RepliesHeld => direction == Direction::Replies,
            Self::Open | Self::RepliesDropped | Self::Slow { .. } => false,
        }
    }
}

#[derive(Clone)]
enum Upstream {
    Tcp(SocketAddr),
    Unix(PathBuf),
    Nowhere,
}

impl Upstream {
    fn node(url: &str) -> Self {
        Self::Tcp(url.trim_start_matches("http://").parse().unwrap())
    }
}

pub struct Proxy {
    /// The URL of what is behind the proxy, by way of it.
    pub url: String,
    link: watch::Sender<Link>,
    upstream: watch::Sender<Upstream>,
    /// Changes with each new connection.
    accepted: watch::Receiver<()>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    /// The test's runtime carries the traffic, so it must be multi-threaded if the test blocks.
    pub async fn to_node(url: &str) -> Self {
        Self::start(Upstream::node(url), |address| format!("http://{address}")).await
    }

    pub async fn to_database(database: &Database) -> Self {
        Self::to_socket(&CLUSTER.socket(), &database.name).await
    }

    /// To a database in another cluster than the shared one.
    pub async fn to_socket(socket: &Path, database: &str) -> Self {
        let user = fencepost::embedded::USER;
        let url = |address| format!("postgres://{user}@{address}/{database}");
        Self::start(Upstream::Unix(socket.to_owned()), url).await
    }

    async fn start(upstream: Upstream, url: impl FnOnce(SocketAddr) -> String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url(listener.local_addr().unwrap());
        let (link, state) = watch::channel(Link::Open);
        let (upstream, target) = watch::channel(upstream);
        let (accept, accepted) = watch::channel(());
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                accept.send_replace(());
                while connections.try_join_next().is_some() {}
                connections.spawn(connect(client, target.borrow().clone(), state.clone()));
            }
        });
        Self {
            url,
            link,
            upstream,
            accepted,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }

    /// Resolves at the first connection after this call.
    pub fn next_connection(&self) -> impl Future<Output = ()> + use<> {
        let mut accepted = self.accepted.clone();
        accepted.mark_unchanged();
        async move { accepted.changed().await.unwrap() }
    }

    /// Sends new connections to another node. With `None` they are closed: a stopped node's port
    /// may be someone else's next.
    pub fn point_at(&self, node_url: Option<&str>) {
        self.upstream
            .send_replace(node_url.map_or(Upstream::Nowhere, Upstream::node));
    }
}

async fn connect(
    client: TcpStream,
    upstream: Upstream,
    link: watch::Receiver<Link>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    match upstream {
        Upstream::Tcp(address) => {
            let server = TcpStream::connect(address).await?;
            server.set_nodelay(true)?;
            relay(client, server, link).await;
        }
        Upstream::Unix(path) => relay(client, UnixStream::connect(path).await?, link).await,
        Upstream::Nowhere => {}
    }
    Ok(())
}

async fn relay(
    client: TcpStream,
    server: impl AsyncRead + AsyncWrite,
    mut link: watch::Receiver<Link>,
) {
    let ((from_client, to_client), (from_server, to_server)) =
        (client.into_split(), tokio::io::split(server));
    let requests = carry(from_client, to_server, link.clone(), Direction::Requests);
    let replies = carry(from_server, to_client, link.clone(), Direction::Replies);
    tokio::select! {
        () = requests => {}
        () = replies => {}
        _ = link.wait_for(|link| *link == Link::Cut) => {}
    }
}

async fn carry(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut link: watch::Receiver<Link>,
    direction: Direction,
) {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let passing = link.wait_for(|link| !link.holds(direction)).await;
        match (passing.map(|link| *link), direction) {
            (Err(_), _) | (Ok(Link::RepliesDropped), Direction::Replies) => return,
            (Ok(Link::Slow { requests: by, .. }), Direction::Requests)
            | (Ok(Link::Slow { replies: by, .. }), Direction::Replies) => {
                tokio::time::sleep(by).await;
            }
            _ => {}
        }
        if length == 0 || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
