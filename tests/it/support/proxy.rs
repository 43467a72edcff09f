//! A loopback proxy that breaks a link on request.

use std::net::SocketAddr;
use std::path::PathBuf;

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
    /// Requests arrive, and their replies are held back.
    RepliesHeld,
}

#[derive(Clone)]
enum Upstream {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

pub struct Proxy {
    /// The URL of what is behind the proxy, by way of it.
    pub url: String,
    link: watch::Sender<Link>,
    _accepting: AbortOnDropHandle<()>,
}

impl Proxy {
    /// The test's runtime carries the traffic, so it must be multi-threaded if the test blocks.
    pub async fn to_node(url: &str) -> Self {
        let upstream = Upstream::Tcp(url.trim_start_matches("http://").parse().unwrap());
        Self::start(upstream, |address| format!("http://{address}")).await
    }

    pub async fn to_database(database: &Database) -> Self {
        let url = |address| {
            format!(
                "postgres://{}@{address}/{}",
                fencepost::embedded::USER,
                database.name
            )
        };
        Self::start(Upstream::Unix(CLUSTER.socket()), url).await
    }

    async fn start(upstream: Upstream, url: impl FnOnce(SocketAddr) -> String) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = url(listener.local_addr().unwrap());
        let (link, state) = watch::channel(Link::Open);
        let accepting = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                while connections.try_join_next().is_some() {}
                connections.spawn(connect(client, upstream.clone(), state.clone()));
            }
        });
        Self {
            url,
            link,
            _accepting: AbortOnDropHandle::new(accepting),
        }
    }

    pub fn set(&self, link: Link) {
        self.link.send_replace(link);
    }
}

async fn connect(
    client: TcpStream,
    upstream: Upstream,
    link: watch::Receiver<Link>,
) -> std::io::Result<()> {
    client.set_nodelay(true)?;
    match upstream {
        Upstream::Tcp(address) => relay(client, TcpStream::connect(address).await?, link).await,
        Upstream::Unix(path) => relay(client, UnixStream::connect(path).await?, link).await,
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
    let requests = carry(
        from_client,
        to_server,
        link.clone(),
        &[Link::Open, Link::RepliesHeld],
    );
    let replies = carry(from_server, to_client, link.clone(), &[Link::Open]);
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
    passes_when: &[Link],
) {
    let mut buffer = vec![0; 16 * 1024];
    loop {
        let length = from.read(&mut buffer).await.unwrap_or(0);
        let passes = link
            .wait_for(|link| passes_when.contains(link))
            .await
            .is_ok();
        if !passes || length == 0 || to.write_all(&buffer[..length]).await.is_err() {
            return;
        }
    }
}
