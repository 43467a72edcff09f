//! Carries the driver's connections over TLS that is as strict as the URL asks.
//!
//! sqlx trusts every public authority beside `sslrootcert`, has no channel binding, and answers any
//! request for a password. It takes no TLS configuration or socket from its caller. So sqlx connects to
//! a Unix socket that only this process may use, and the tunnel makes the real connection.

mod login;
mod options;
mod tls;
mod verifier;

use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use sqlx::ConnectOptions;
use sqlx::postgres::PgConnectOptions;
use tokio::io::{AsyncReadExt, AsyncWriteExt, copy, split};
use tokio::net::{UnixListener, UnixStream};
use tokio_util::task::AbortOnDropHandle;

pub use options::{LoginMethods, PemSource, Roots, TlsOptions};

use login::Login;
use tls::Server;

/// The SQLSTATEs of the errors that the tunnel sends to the driver.
pub const UNREACHABLE: &str = "08006";
const REFUSED: &str = "08001";
/// The pause after `accept` fails, as when the process has run out of file descriptors.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

pub struct Tunnel {
    /// The socket folder to give the driver.
    pub folder: PathBuf,
    _accepting: AbortOnDropHandle<()>,
    _temporary: Option<tempfile::TempDir>,
}

enum Failure {
    Link(io::Error),
    /// The server does not meet a requirement of the URL.
    Refused(String),
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Link(error)
    }
}

impl Tunnel {
    pub fn open(options: &PgConnectOptions, tls_options: TlsOptions) -> Result<Self, String> {
        let server = Server::new(options.get_host(), options.get_port(), &tls_options)?;
        let login = Login {
            password: password(options),
            channel_binding: tls_options.channel_binding,
            methods: tls_options.login_methods,
        };
        let no_socket = |error| format!("cannot make a local socket for its TLS: {error}");
        let (folder, temporary) = socket_folder().map_err(no_socket)?;
        let socket = folder.join(format!(".s.PGSQL.{}", options.get_port()));
        let listener = UnixListener::bind(socket).map_err(no_socket)?;
        Ok(Self {
            folder,
            _accepting: AbortOnDropHandle::new(tokio::spawn(accept(
                listener,
                Arc::new((server, login)),
            ))),
            _temporary: temporary,
        })
    }
}

/// The message, if the error is one that a tunnel reports.
pub fn error_message(error: &sqlx::Error) -> Option<&str> {
    let error = error.as_database_error()?;
    matches!(error.code().as_deref(), Some(UNREACHABLE | REFUSED)).then(|| error.message())
}

/// An abstract socket on Linux, where a container may have no folder to write in.
fn socket_folder() -> io::Result<(PathBuf, Option<tempfile::TempDir>)> {
    if cfg!(target_os = "linux") {
        return Ok((format!("\0fencepost-{}", uuid::Uuid::new_v4()).into(), None));
    }
    let folder = tempfile::tempdir()?;
    Ok((folder.path().to_owned(), Some(folder)))
}

/// The password, from wherever the driver found it. The driver reveals it only as part of a URL.
fn password(options: &PgConnectOptions) -> Vec<u8> {
    let url = options.clone().host("host").username("user").to_url_lossy();
    percent_decode_str(url.password().unwrap_or_default()).collect()
}

async fn accept(listener: UnixListener, target: Arc<(Server, Login)>) {
    let this_process = std::process::id().cast_signed();
    loop {
        let Ok((mut driver, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        // Refuse other processes, which would be logged in with this node's credentials.
        if !driver
            .peer_cred()
            .is_ok_and(|peer| peer.pid() == Some(this_process))
        {
            continue;
        }
        let target = target.clone();
        tokio::spawn(async move {
            if let Err(failure) = carry(&mut driver, &target.0, &target.1).await {
                let _ = driver.write_all(&error_response(&failure)).await;
            }
        });
    }
}

/// Connects, logs in, and then relays bytes. It ends when the driver hangs up, so the driver's timeouts apply.
async fn carry(driver: &mut UnixStream, server: &Server, login: &Login) -> Result<(), Failure> {
    let startup = login::read_frame(driver).await?;
    let mut stream = unless_hung_up(driver, server.connect()).await??;
    login.run(&startup, driver, &mut stream).await?;
    let ((mut from_driver, mut to_driver), (mut from_server, mut to_server)) =
        (driver.split(), split(stream));
    // Not `copy_bidirectional`, which would wait for a dead server to close its half.
    tokio::select! {
        _ = copy(&mut from_driver, &mut to_server) => {}
        _ = copy(&mut from_server, &mut to_driver) => {}
    }
    Ok(())
}

/// Runs `work`, but fails if the driver hangs up. Use it only while the driver awaits an answer and so
/// sends nothing.
async fn unless_hung_up<T>(
    driver: &mut UnixStream,
    work: impl Future<Output = T>,
) -> io::Result<T> {
    tokio::select! {
        outcome = work => Ok(outcome),
        _ = driver.read_u8() => Err(io::ErrorKind::ConnectionAborted.into()),
    }
}

fn error_response(failure: &Failure) -> Vec<u8> {
    let (code, message) = match failure {
        Failure::Link(error) => (UNREACHABLE, error.to_string()),
        Failure::Refused(reason) => (REFUSED, reason.clone()),
    };
    let message = message.replace(char::is_control, " ");
    login::message(
        b'E',
        format!("SFATAL\0VFATAL\0C{code}\0M{message}\0\0").as_bytes(),
    )
}
