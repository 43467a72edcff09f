//! The cluster's place on disk, and the check for a full disk.

use std::fs::{self, DirBuilder};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Command;

use nix::fcntl::{OFlag, open};
use nix::sys::stat::Mode;
use nix::sys::statvfs::statvfs;
use nix::unistd::Uid;
use sha2::{Digest, Sha256};

use super::user::ServerUser;
use super::{PORT, Result, failed};

/// A socket's whole path is limited to about 100 bytes.
const MAX_SOCKET_FOLDER_BYTES: usize = 80;
/// With fewer free bytes than this, any write may have failed.
const FULL_BYTES: u128 = 1 << 20;
/// Postgres deletes what it wrote when it runs out of space: a WAL segment, or most of a new
/// cluster. So a disk that was full may have this many bytes free afterwards.
const FULL_BYTES_AFTER_CLEAN_UP: u128 = 64 << 20;

pub struct Folder {
    pub data_dir: PathBuf,
    /// `<data_dir>/postgres`, which belongs to the server's user.
    pub home: PathBuf,
    pub sockets: PathBuf,
    pub user: ServerUser,
}

/// [`Folder::home`] as a child process reaches it. Keep it until the child has been spawned.
pub struct HomeForChild {
    pub path: PathBuf,
    _inherited: Option<OwnedFd>,
}

impl Folder {
    pub fn prepare(data_dir: &Path) -> Result<Self> {
        let private = |path| DirBuilder::new().recursive(true).mode(0o700).create(path);
        private(data_dir).map_err(failed("create the data folder", data_dir))?;
        let data_dir = data_dir.canonicalize().map_err(failed("open", data_dir))?;
        let home = data_dir.join("postgres");
        let user = ServerUser::choose(Some(&home))?;
        let sockets = match home.to_str() {
            Some(path) if path.len() <= MAX_SOCKET_FOLDER_BYTES && !path.contains('"') => {
                home.clone()
            }
            _ => {
                let digest = Sha256::digest(home.as_os_str().as_bytes());
                PathBuf::from(format!("/tmp/fencepost-{}", hex::encode(&digest[..8])))
            }
        };
        let folder = Self {
            data_dir,
            home,
            sockets,
            user,
        };
        folder.make_private(&folder.home)?;
        folder.make_private(&folder.sockets)?;
        Ok(folder)
    }

    /// Postgres trusts anyone who can reach its socket, so only the server's user may enter the folder.
    fn make_private(&self, path: &Path) -> Result<()> {
        let owner = (self.user.unprivileged).map_or(Uid::effective().as_raw(), |(uid, _)| uid);
        match DirBuilder::new().mode(0o700).create(path) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => {
                return Err(failed("create", path)(error));
            }
            _ => {}
        }
        let found = fs::symlink_metadata(path).map_err(failed("open", path))?;
        match self.user.unprivileged {
            Some((uid, gid)) if found.is_dir() && found.uid() == 0 => {
                chown(path, Some(uid), Some(gid)).map_err(failed("hand over", path))?;
            }
            _ if found.is_dir() && found.uid() == owner => {}
            _ => return Err(failed("use", path)("it is not a folder of this user's")),
        }
        fs::set_permissions(path, fs::Permissions::from_mode(0o700))
            .map_err(failed("protect", path))
    }

    pub fn cluster(&self) -> PathBuf {
        Self::cluster_in(&self.data_dir)
    }

    pub fn cluster_in(data_dir: &Path) -> PathBuf {
        data_dir.join("postgres/data")
    }

    pub fn socket(&self) -> PathBuf {
        self.sockets.join(format!(".s.PGSQL.{PORT}"))
    }

    pub fn socket_lock(&self) -> PathBuf {
        self.socket().with_added_extension("lock")
    }

    pub fn pid_file(&self) -> PathBuf {
        self.cluster().join("postmaster.pid")
    }

    pub fn log(&self) -> PathBuf {
        self.data_dir.join("postgres.log")
    }

    /// `None` until the cluster exists.
    pub fn major_version(&self) -> Option<u32> {
        fs::read_to_string(self.cluster().join("PG_VERSION"))
            .ok()?
            .trim()
            .parse()
            .ok()
    }

    pub fn last_error(&self) -> String {
        let log = fs::read_to_string(self.log()).unwrap_or_default();
        let grave = log
            .lines()
            .rfind(|line| line.contains("FATAL") || line.contains("PANIC"));
        let line = grave.or(log.lines().last()).unwrap_or("it gave no reason");
        format!("{line} (see {})", self.log().display())
    }

    /// A command that runs as the server's user.
    pub fn command(&self, program: &Path) -> Result<(Command, HomeForChild)> {
        let mut home = HomeForChild {
            path: self.home.clone(),
            _inherited: None,
        };
        // The server's user may have no access to a parent folder, such as /root. An inherited file
        // descriptor bypasses that folder without loosening any permissions.
        if self.user.unprivileged.is_some() && Path::new("/proc/self/fd").is_dir() {
            let fd = open(&self.home, OFlag::O_DIRECTORY, Mode::empty())
                .map_err(failed("open", &self.home))?;
            home = HomeForChild {
                path: format!("/proc/self/fd/{}", fd.as_raw_fd()).into(),
                _inherited: Some(fd),
            };
        }
        Ok((self.user.command(program), home))
    }
}

/// Returns a clearer message for the failure if the folder's disk is full. Postgres cannot log why
/// it stops on a full disk.
pub fn blame_full_disk(folder: &Path, failure: &str) -> Option<String> {
    let folder = std::path::absolute(folder).ok()?;
    let disk = folder.ancestors().find_map(|path| statvfs(path).ok())?;
    let free = u128::from(disk.blocks_available()) * u128::from(disk.fragment_size());
    // Postgres also reports this when the system is out of semaphores, so the message alone is no proof.
    let found_no_room = failure.contains("No space left on device");
    let is_full = (disk.blocks() > 0 && free < FULL_BYTES)
        || (disk.files() > 0 && disk.files_available() == 0)
        || (found_no_room && free < FULL_BYTES_AFTER_CLEAN_UP);
    is_full.then(|| {
        let folder = folder.display();
        format!("the disk that holds {folder} is full; make room, and start again")
    })
}
