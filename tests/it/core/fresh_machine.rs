//! A machine that lacks Postgres, certificates or time zones. Each command runs in a mount namespace
//! that hides them, and downloads from a mirror on loopback, which serves this machine's own Postgres.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex};

use flate2::Compression;
use flate2::write::GzEncoder;
use nix::sys::signal::Signal::{SIGINT, SIGTERM};
use nix::unistd::Uid;
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufStream};
use tokio::net::TcpListener;

use crate::client::process::{Ended, Process};
use crate::client::site::isolated;
use crate::support::Node;
use crate::support::database::CLUSTER;

const NAME: &str = concat!("postgresql-17.11.1-", env!("TARGET"));
const NO_POSTGRES: &str = "/usr/lib/postgresql /usr/pgsql-* /usr/local/pgsql*";

fn archive(files: impl IntoIterator<Item = (String, Vec<u8>)>) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    let folders = ["", "bin/", "lib/"].map(|folder| (folder.to_owned(), Vec::new()));
    for (path, bytes) in folders.into_iter().chain(files) {
        let mut header = tar::Header::new_gnu();
        if bytes.is_empty() {
            header.set_entry_type(tar::EntryType::Directory);
        }
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        tar.append_data(&mut header, format!("{NAME}/{path}"), &bytes[..])
            .unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

static POSTGRES: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let files = [
        "bin/postgres",
        "bin/initdb",
        "lib/plpgsql.so",
        "lib/dict_snowball.so",
    ];
    let read = |path| fs::read(CLUSTER.binaries.join("..").join(path)).unwrap();
    archive(files.map(|path| (path.to_owned(), read(path))))
});

/// Real programs that link to a library which no machine has.
fn archive_that_lacks_a_library() -> Vec<u8> {
    let mut program = fs::read("/bin/true").unwrap();
    let at = program.windows(9).position(|name| name == b"libc.so.6");
    program[at.unwrap() + 3] = b'q';
    archive(["bin/postgres", "bin/initdb"].map(|path| (path.to_owned(), program.clone())))
}

struct Machine {
    home: TempDir,
    mirror: String,
    checksum: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Machine {
    /// The mirror sends this many bytes of the archive, and then keeps silent.
    async fn with_mirror(archive: &[u8], sent: usize) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let machine = Self {
            home: TempDir::new().unwrap(),
            mirror: format!(
                "http://me:secret@{}/builds/",
                listener.local_addr().unwrap()
            ),
            checksum: hex::encode(Sha256::digest(archive)),
            requests: Arc::default(),
        };
        let cache = machine.home.path().join(".cache");
        fs::create_dir(&cache).unwrap();
        fs::set_permissions(cache, Permissions::from_mode(0o755)).unwrap();
        let head = format!(
            "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n",
            archive.len()
        );
        let reply = [head.as_bytes(), &archive[..sent]].concat();
        let requests = machine.requests.clone();
        tokio::spawn(async move {
            let mut open = Vec::new();
            while let Ok((socket, _)) = listener.accept().await {
                let (mut socket, mut request) = (BufStream::new(socket), String::new());
                socket.read_line(&mut request).await.unwrap();
                requests.lock().unwrap().push(request);
                let _ = (socket.write_all(&reply).await, socket.flush().await);
                open.push(socket);
            }
        });
        machine
    }

    async fn new() -> Self {
        Self::with_mirror(&POSTGRES, POSTGRES.len()).await
    }

    /// `fencepost`, with these folders empty. Its umask lets nobody else read what it makes.
    fn command(&self, hidden: &str, words: &str) -> Command {
        let script = format!(
            r#"for folder in {hidden}; do [ ! -d "$folder" ] || mount -t tmpfs tmpfs "$folder"; done
               mount --bind "$HOME/.cache" /var/cache
               umask 077
               exec "$0" {words}"#
        );
        let mut command = isolated("unshare", self.home.path());
        if !Uid::effective().is_root() {
            command.args(["--map-current-user", "--keep-caps"]);
        }
        command
            .args([
                "--mount",
                "sh",
                "-ec",
                &script,
                env!("CARGO_BIN_EXE_fencepost"),
            ])
            .env_remove("FENCEPOST_POSTGRES_BIN")
            .env("PATH", "/usr/bin:/bin")
            .env("HOME", self.home.path())
            .env("no_proxy", "127.0.0.1")
            .env("FENCEPOST_LISTEN", "127.0.0.1:0")
            .env("FENCEPOST_POSTGRES_MIRROR", &self.mirror)
            .env("FENCEPOST_POSTGRES_SHA256", &self.checksum);
        command
    }

    fn cache(&self) -> PathBuf {
        self.home.path().join(".cache/fencepost")
    }

    fn downloads(&self) -> usize {
        self.requests.lock().unwrap().len()
    }

    /// The command must fail with a way forward, and keep nothing.
    async fn failure(&self, command: &mut Command) -> Ended {
        let ended = Process::start(command).ended().await.exits(1);
        assert!(!ended.stderr.contains("secret"), "{ended:?}");
        assert_eq!(fs::read_dir(self.cache()).unwrap().count(), 0);
        ended.ends_with("install it with `")
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/fresh-machine"]
async fn postgres_is_downloaded_once_and_again_if_the_copy_breaks() {
    let machine = Machine::new().await;
    let [demo, admin] = ["demo", "admin project create main"]
        .map(|words| Process::start(&mut machine.command(NO_POSTGRES, words)));
    let demo = demo.ended().await.exits(0).shows("REJECTED");
    let said = demo.stderr + &admin.ended().await.exits(0).stderr;
    assert!(
        said.contains("downloading one into") && said.contains("downloaded 0 of "),
        "{said}"
    );
    let request = format!("GET /builds/17.11.1/{NAME}.tar.gz HTTP/1.1\r\n");
    assert_eq!(*machine.requests.lock().unwrap(), [request]);

    let mut node = Node::run(&mut machine.command(NO_POSTGRES, "serve"));
    assert!(node.stop(SIGTERM).await.success());
    assert_eq!(machine.downloads(), 1);

    fs::write(machine.cache().join("postgres-17/bin/initdb"), "").unwrap();
    let mut node = Node::run(&mut machine.command(NO_POSTGRES, "serve --data-dir other"));
    assert!(node.stop(SIGTERM).await.success());
    assert_eq!(machine.downloads(), 2);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/fresh-machine"]
async fn a_download_that_hangs_shows_its_progress_and_stops_at_a_signal() {
    let machine = Machine::with_mirror(&POSTGRES, 1_000).await;
    for (words, signal, code) in [("demo", SIGINT, 130), ("serve", SIGTERM, 143)] {
        let process = Process::start(&mut machine.command(NO_POSTGRES, words));
        process.says("downloaded 0 of ").await;
        process.signal(signal);
        process.ended().await.exits(code);
        let left = fs::read_dir(machine.cache().join("unfinished")).unwrap();
        assert_eq!(left.count(), 0);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/fresh-machine"]
async fn an_archive_with_another_checksum_is_refused() {
    let machine = Machine::new().await;
    let mut pinned = machine.command(NO_POSTGRES, "demo");
    pinned.env_remove("FENCEPOST_POSTGRES_SHA256");
    let failed = machine.failure(&mut pinned).await;
    failed.ends_with(&format!("SHA-256 is {}, and not", machine.checksum));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/fresh-machine"]
async fn what_the_machine_lacks_is_named() {
    let unfit = archive_that_lacks_a_library();
    let machine = Machine::with_mirror(&unfit, unfit.len()).await;
    let demo = || machine.command(NO_POSTGRES, "demo");
    machine.failure(&mut demo()).await.ends_with("libq.so.6");

    let mut no_certificates = demo();
    no_certificates
        .env("SSL_CERT_FILE", "/dev/null")
        .env("SSL_CERT_DIR", machine.home.path().join("none"));
    let failed = machine.failure(&mut no_certificates).await;
    failed.ends_with("ca-certificates");

    // Bound and not listening, so it refuses connections.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let url = format!("http://me:secret@{}", closed.local_addr().unwrap());
    let failed = machine
        .failure(demo().env("FENCEPOST_POSTGRES_MIRROR", url))
        .await;
    failed.ends_with("Connection refused");

    for words in ["demo", "serve"] {
        let no_zones = Process::start(&mut machine.command("/usr/share/zoneinfo", words));
        no_zones.ended().await.exits(1).ends_with("install tzdata");
    }
}
