//! A private Postgres cluster in a folder, run from the binaries on the machine.
//!
//! It is durable, listens only on a Unix socket that nobody else can reach, and is never deleted.

mod binaries;
mod folder;
mod postmaster;

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use folder::Folder;
use postmaster::Postmaster;

pub const PORT: u16 = 5432;
pub const USER: &str = "fencepost";
pub const DATABASE: &str = "postgres";

/// Postgres's own defaults checkpoint every few seconds under load. Both are used only as needed.
const SIZING: &str = "shared_buffers = 512MB\nmax_wal_size = 4GB\n";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another fencepost is using {0}; stop it, or choose another --data-dir")]
    InUse(PathBuf),
    #[error("{0}")]
    Failed(String),
}

type Result<T> = std::result::Result<T, Error>;

/// Says what was being attempted when an error came.
fn failed<Cause: std::fmt::Display>(verb: &str, path: &Path) -> impl FnOnce(Cause) -> Error {
    move |cause| Error::Failed(format!("cannot {verb} {}: {cause}", path.display()))
}

#[derive(Default)]
pub struct Options {
    /// The folder with `postgres` and `initdb`. By default they are searched for.
    pub binaries: Option<PathBuf>,
    /// Server settings, as `name=value`.
    pub settings: Vec<String>,
}

/// Stops the cluster when dropped.
pub struct Embedded {
    // Dropped in this order: the lock is held until the server has stopped.
    postmaster: Postmaster,
    _lock: File,
    folder: Folder,
    binaries: PathBuf,
}

impl Embedded {
    /// Blocks until the server takes connections. Call it outside an async runtime.
    pub fn start(data_dir: &Path, options: &Options) -> Result<Self> {
        let folder = Folder::prepare(data_dir)?;
        let lock = lock(&folder.data_dir)?;
        postmaster::stop_orphan(&folder)?;
        let binaries = binaries::find(options.binaries.as_deref(), &folder)?;
        if folder.major_version().is_none() {
            initialize(&folder, &binaries)?;
        }
        let postmaster = Postmaster::start(&folder, &binaries, &options.settings)?;
        Ok(Self {
            postmaster,
            _lock: lock,
            folder,
            binaries,
        })
    }

    /// Where the socket of the cluster in `data_dir` is, once another process has it ready.
    pub fn await_running(data_dir: &Path) -> Result<Option<PathBuf>> {
        let folder = Folder::prepare(data_dir)?;
        postmaster::wait_until("the other process's Postgres to start", || {
            match lock(&folder.data_dir) {
                Ok(_) => Ok(Some(None)),
                Err(Error::InUse(_)) => {
                    Ok(postmaster::is_ready(&folder).then(|| Some(folder.sockets.clone())))
                }
                Err(error) => Err(error),
            }
        })
    }

    pub fn socket_folder(&self) -> &Path {
        &self.folder.sockets
    }

    /// The folder of the Postgres programs in use.
    pub fn binaries(&self) -> &Path {
        &self.binaries
    }

    /// Resolves, with the reason, if the server ends by itself.
    pub async fn died(&self) -> Error {
        self.postmaster.exited.cancelled().await;
        Error::Failed(format!(
            "the embedded Postgres stopped: {}",
            self.folder.last_complaint()
        ))
    }
}

/// The system drops the lock with the process, however that ends.
fn lock(data_dir: &Path) -> Result<File> {
    let path = data_dir.join("lock");
    let file = File::create(&path).map_err(failed("write", &path))?;
    match file.try_lock() {
        Ok(()) => Ok(file),
        Err(TryLockError::WouldBlock) => Err(Error::InUse(data_dir.to_owned())),
        Err(TryLockError::Error(error)) => Err(failed("lock", &path)(error)),
    }
}

/// Builds the cluster under another name, so that an interrupted start leaves no half of one.
fn initialize(folder: &Folder, binaries: &Path) -> Result<()> {
    let unfinished = folder.home.join("unfinished");
    if unfinished.exists() {
        fs::remove_dir_all(&unfinished).map_err(failed("remove", &unfinished))?;
    }
    let initdb = binaries.join("initdb");
    let (mut command, home) = folder.command(&initdb)?;
    command.arg("--pgdata").arg(home.path.join("unfinished"));
    command.args([
        "--username",
        USER,
        "--auth=trust",
        "--encoding=UTF8",
        "--locale=C",
        "--data-checksums",
    ]);
    let output = command.output().map_err(failed("run", &initdb))?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(failed("run", &initdb)(
            complaint.split_whitespace().collect::<Vec<_>>().join(" "),
        ));
    }
    let configuration = unfinished.join("postgresql.conf");
    File::options()
        .append(true)
        .open(&configuration)
        .and_then(|mut file| {
            file.write_all(SIZING.as_bytes())?;
            file.sync_all()
        })
        .map_err(failed("write", &configuration))?;
    fs::rename(&unfinished, folder.cluster()).map_err(failed("create", &folder.cluster()))?;
    File::open(&folder.home)
        .and_then(|home| home.sync_all())
        .map_err(failed("sync", &folder.home))
}
