//! A private Postgres cluster in a folder, run from the binaries on the machine.
//!
//! The cluster is durable, and listens only on a Unix socket that no other user can reach. Its data
//! is deleted only if it belongs to a temporary server.

mod binaries;
mod download;
mod folder;
mod locks;
mod postmaster;
mod user;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use binaries::Requirements;
use folder::Folder;
pub use folder::blame_full_disk;
use postmaster::Postmaster;
use user::ServerUser;

pub const PORT: u16 = 5432;
pub const USER: &str = "fencepost";
pub const DATABASE: &str = "postgres";

/// With its default sizes, Postgres checkpoints every few seconds under load. These are upper
/// limits: the memory and the disk space are used only as needed.
const SIZING: &str = "shared_buffers = 512MB\nmax_wal_size = 4GB\n";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("another fencepost is using {0}; stop it, or choose another --data-dir")]
    InUse(PathBuf),
    #[error("{0}")]
    Failed(String),
}

impl Error {
    fn or_full_disk(self, data_dir: &Path) -> Self {
        blame_full_disk(data_dir, &self.to_string()).map_or(self, Self::Failed)
    }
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

/// Finds the Postgres programs for a new cluster, and downloads them if necessary. Call it outside
/// an async runtime.
pub fn find_binaries(chosen: Option<&Path>) -> Result<PathBuf> {
    let user = ServerUser::choose(None)?;
    Requirements {
        cluster: None,
        user,
    }
    .find(chosen)
}

/// Whether the folder is known to have no cluster. This creates nothing on disk.
pub fn is_missing(data_dir: &Path) -> bool {
    matches!(Folder::cluster_in(data_dir).try_exists(), Ok(false))
}

/// Deletes the folder of a temporary server that has ended, and first stops its cluster if that still runs.
pub fn delete(data_dir: &Path) -> Result<()> {
    let folder = Folder::prepare(data_dir)?;
    postmaster::stop_orphan(&folder)?;
    // An interrupted initdb may still be writing there.
    postmaster::wait_until(&format!("{} to be deleted", data_dir.display()), || {
        let is_gone = |path: &PathBuf| fs::remove_dir_all(path).is_ok() || !path.exists();
        Ok((is_gone(&folder.sockets) && is_gone(&folder.data_dir)).then_some(()))
    })
}

/// Stops the cluster when dropped.
pub struct Embedded {
    // Dropped in this order: the locks are held until the server has stopped.
    postmaster: Postmaster,
    _ownership: locks::Lock,
    _turn: Option<locks::Lock>,
    folder: Folder,
    binaries: PathBuf,
}

/// How a command reaches the cluster.
pub enum Access {
    /// A server already runs the cluster, whose socket is in this folder.
    Joined(PathBuf),
    Started(Box<Embedded>),
}

impl Embedded {
    /// Blocks until the server takes connections. Call it outside an async runtime.
    pub fn start(data_dir: &Path, options: &Options) -> Result<Self> {
        let folder = Folder::prepare(data_dir).map_err(|error| error.or_full_disk(data_dir))?;
        let _turn = locks::await_turn(&folder.data_dir)?;
        let ownership = locks::try_own(&folder.data_dir)?;
        let ownership = ownership.ok_or_else(|| Error::InUse(folder.data_dir.clone()))?;
        Self::launch(folder, options, ownership, None)
    }

    /// For a short command. If the command has to start the cluster, other processes wait until the
    /// result is dropped.
    pub fn join_or_start(data_dir: &Path, options: &Options) -> Result<Access> {
        let folder = Folder::prepare(data_dir).map_err(|error| error.or_full_disk(data_dir))?;
        let turn = locks::await_turn(&folder.data_dir)?;
        let ownership = postmaster::wait_until("the other process's Postgres to start", || {
            let ownership = locks::try_own(&folder.data_dir)?;
            Ok((ownership.is_some() || postmaster::is_ready(&folder)).then_some(ownership))
        })?;
        Ok(match ownership {
            Some(ownership) => {
                Access::Started(Self::launch(folder, options, ownership, Some(turn))?.into())
            }
            None => Access::Joined(folder.sockets),
        })
    }

    fn launch(
        folder: Folder,
        options: &Options,
        ownership: locks::Lock,
        turn: Option<locks::Lock>,
    ) -> Result<Self> {
        postmaster::stop_orphan(&folder)?;
        let requirements = Requirements {
            cluster: (folder.major_version()).map(|major| (major, folder.home.clone())),
            user: folder.user,
        };
        let binaries = requirements.find(options.binaries.as_deref())?;
        let explain = |error: Error| error.or_full_disk(&folder.data_dir);
        if folder.major_version().is_none() {
            initialize(&folder, &binaries).map_err(explain)?;
        }
        Ok(Self {
            postmaster: Postmaster::start(&folder, &binaries, &options.settings)
                .map_err(explain)?,
            _ownership: ownership,
            _turn: turn,
            folder,
            binaries,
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
            self.folder.last_error()
        ))
        .or_full_disk(&self.folder.data_dir)
    }
}

/// Builds the cluster under a temporary name, so that an interrupted start leaves no half-built cluster.
fn initialize(folder: &Folder, binaries: &Path) -> Result<()> {
    // An interrupted start's initdb may still be at work, so each attempt has its own name.
    for entry in fs::read_dir(&folder.home).into_iter().flatten().flatten() {
        if entry
            .file_name()
            .to_string_lossy()
            .starts_with("unfinished")
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
    let name = format!("unfinished-{}", uuid::Uuid::new_v4());
    let unfinished = folder.home.join(&name);
    let initdb = binaries.join("initdb");
    let (mut command, home) = folder.command(&initdb)?;
    command.arg("--pgdata").arg(home.path.join(name));
    postmaster::stop_with_parent(&mut command);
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
