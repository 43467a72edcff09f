//! Finds Postgres on the machine, or installs a private copy.

use std::error::Error as StdError;
use std::fs::{self, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, iter};

use nix::unistd::Uid;

use super::user::ServerUser;
use super::{Error, Result, download, failed};

const OLDEST_MAJOR: u32 = 15;

/// The usual install locations: a folder, and the name prefix of its subfolders that contain a `bin`.
const INSTALL_ROOTS: [(&str, &str); 6] = [
    ("/usr/lib/postgresql", ""),
    ("/usr", "pgsql-"),
    ("/usr/local", "pgsql"),
    ("/opt/homebrew/opt", "postgresql"),
    ("/usr/local/opt", "postgresql"),
    ("/Applications/Postgres.app/Contents/Versions", ""),
];

/// What the Postgres programs must satisfy.
pub struct Requirements {
    /// The major version and the folder of an existing cluster. Only that major version can open it.
    pub cluster: Option<(u32, PathBuf)>,
    pub user: ServerUser,
}

impl Requirements {
    /// The folder with `postgres` and `initdb`.
    pub fn find(&self, chosen: Option<&Path>) -> Result<PathBuf> {
        self.search(chosen).map_err(|cause| {
            let advice = match &self.cluster {
                Some((major, home)) => missing_version_advice(*major, home),
                None if chosen.is_some() => "name another folder with --postgres-bin".to_owned(),
                None => format!("install it with `{}`", install_command()),
            };
            Error::Failed(format!("{cause}; {advice}"))
        })
    }

    fn search(&self, chosen: Option<&Path>) -> Result<PathBuf> {
        if let Some(chosen) = chosen {
            let binaries = chosen.canonicalize().map_err(failed("use", chosen))?;
            self.check(&binaries).map_err(failed("use", chosen))?;
            return Ok(binaries);
        }
        if let Some(found) = installed().find(|binaries| self.check(binaries).is_ok()) {
            return Ok(found);
        }
        let none_found = format!("no Postgres {} was found", self.version());
        if self.major().is_some_and(|major| major != download::MAJOR) {
            return Err(Error::Failed(none_found));
        }
        self.install().map_err(|cause| {
            Error::Failed(format!(
                "{none_found}, and downloading one failed ({cause})"
            ))
        })
    }

    fn major(&self) -> Option<u32> {
        self.cluster.as_ref().map(|(major, _)| *major)
    }

    fn version(&self) -> String {
        let any = format!("{OLDEST_MAJOR} or later");
        self.major().map_or(any, |major| major.to_string())
    }

    /// Runs both programs as the server's user, who may be barred from a folder that root can read.
    fn check(&self, binaries: &Path) -> std::result::Result<(), String> {
        let lacking = || {
            format!(
                "it has no postgres and initdb of version {}",
                self.version()
            )
        };
        for name in ["postgres", "initdb"] {
            let program = binaries.join(name);
            if !program.is_file() {
                return Err(lacking());
            }
            let banner = output(self.user.command(&program).arg("--version"))
                .map_err(|complaint| format!("its {name} does not run: {complaint}"))?;
            // Such as `postgres (PostgreSQL) 17.2`, or `18beta1`.
            let mut numbers = banner.split(|letter: char| !letter.is_ascii_digit());
            let major: u32 =
                (numbers.find_map(|digits| digits.parse().ok())).ok_or_else(lacking)?;
            if major < OLDEST_MAJOR || self.major().is_some_and(|needed| needed != major) {
                return Err(lacking());
            }
        }
        Ok(())
    }

    /// Downloads Postgres into the cache, and replaces any broken copy there.
    fn install(&self) -> std::result::Result<PathBuf, Box<dyn StdError>> {
        let cache = cache_folder();
        let copy = cache.join(format!("postgres-{}", download::MAJOR));
        tracing::info!(
            "no Postgres {} is installed; downloading one into {}",
            self.version(),
            copy.display()
        );
        create_readable(&cache)?;
        let turn = File::open(&cache)?;
        turn.lock()?;
        // Another process may have installed it while this one waited.
        if self.check(&copy.join("bin")).is_ok() {
            return Ok(copy.join("bin"));
        }
        let draft = cache.join("unfinished");
        let _ = fs::remove_dir_all(&draft);
        create_readable(&draft)?;
        let installed = download::unpack_into(&draft).and_then(|name| {
            self.check(&draft.join(&name).join("bin"))?;
            let _ = fs::remove_dir_all(&copy);
            Ok(fs::rename(draft.join(name), &copy)?)
        });
        let _ = fs::remove_dir_all(&draft);
        installed.map(|()| copy.join("bin"))
    }
}

/// In order of preference: `PATH`, `pg_config`, the usual folders, and earlier downloads.
fn installed() -> impl Iterator<Item = PathBuf> {
    let path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // A link on the PATH is followed, since the other programs are beside its target.
    let on_path = (path.into_iter().filter(|folder| folder.is_absolute())).filter_map(|folder| {
        let program = folder.join("postgres").canonicalize().ok()?;
        Some(program.parent()?.to_owned())
    });
    let by_pg_config = iter::once_with(|| output(Command::new("pg_config").arg("--bindir")).ok());
    let usual = INSTALL_ROOTS.map(|(root, prefix)| newest_first(Path::new(root), prefix));
    on_path
        .chain(by_pg_config.flatten().map(PathBuf::from))
        .chain(usual.into_iter().flatten())
        .chain(newest_first(&cache_folder(), "postgres-"))
}

/// The `bin` of each child of `root` whose name has this prefix.
fn newest_first(root: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(root).into_iter().flatten().flatten();
    let mut found: Vec<_> = entries
        .filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix))
        .map(|entry| entry.path().join("bin"))
        .collect();
    found.sort_by(|first, second| second.cmp(first));
    found
}

/// Returns the command's stdout or, if it fails, its error as one line.
fn output(command: &mut Command) -> std::result::Result<String, String> {
    let output = command.output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => "the program loader that it was built for is missing".to_owned(),
        _ => error.to_string(),
    })?;
    if output.status.success() {
        return Ok(String::from_utf8_lossy(&output.stdout).trim().to_owned());
    }
    let complaint = format!(
        "{} [{}]",
        String::from_utf8_lossy(&output.stderr),
        output.status
    );
    Err(complaint.split_whitespace().collect::<Vec<_>>().join(" "))
}

/// The cache is outside the private data folder, because under root the Postgres user must be able
/// to run the programs in it.
fn cache_folder() -> PathBuf {
    match env::home_dir() {
        Some(home) if !Uid::effective().is_root() => home.join(".cache/fencepost"),
        _ => PathBuf::from("/var/cache/fencepost"),
    }
}

/// Creates a folder that the Postgres user can read, whatever the umask is.
fn create_readable(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)
        .and_then(|()| fs::set_permissions(folder, Permissions::from_mode(0o755)))
        .map_err(failed("create", folder))
}

/// Advice for when the cluster's major version is missing. The system's default package may be
/// another version, and even a backup needs the right one.
fn missing_version_advice(major: u32, home: &Path) -> String {
    format!(
        "the data is safe, but only Postgres {major} opens it: install that beside any other \
         (postgresql.org/download has each version), and name its folder with --postgres-bin if it is not found. \
         To leave {major} behind, run `fencepost admin backup FILE` with it, rename {}, \
         and run `fencepost admin restore FILE --pause LONGEST_TTL` with the newer one",
        home.display()
    )
}

fn install_command() -> String {
    let has = |path: &str| Path::new(path).exists();
    let sudo = if Uid::effective().is_root() {
        ""
    } else {
        "sudo "
    };
    if cfg!(target_os = "macos") {
        format!("brew install postgresql@{}", download::MAJOR)
    } else if has("/etc/alpine-release") {
        format!("{sudo}apk add postgresql")
    } else if has("/etc/redhat-release") {
        format!("{sudo}dnf install postgresql-server")
    } else if has("/etc/arch-release") {
        format!("{sudo}pacman -S postgresql")
    } else {
        format!("{sudo}apt-get update && {sudo}apt-get install postgresql")
    }
}
