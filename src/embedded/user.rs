//! The user that Postgres runs as, since it refuses root.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};

use nix::unistd::{Uid, User};

use super::{Error, Result};

#[derive(Clone, Copy)]
pub struct ServerUser {
    /// The user and group ids to switch to, if this process runs as root.
    pub unprivileged: Option<(u32, u32)>,
}

impl ServerUser {
    /// Under root: the owner of the cluster in `home`, or else `postgres`, or else `nobody`.
    pub fn choose(home: Option<&Path>) -> Result<Self> {
        if !Uid::effective().is_root() {
            return Ok(Self { unprivileged: None });
        }
        let existing = home.and_then(|home| fs::metadata(home).ok());
        let owner = existing.map(|home| (home.uid(), home.gid()));
        let named = || {
            let mut names = ["postgres", "nobody"].into_iter();
            let user = names.find_map(|name| User::from_name(name).ok()?)?;
            Some((user.uid.as_raw(), user.gid.as_raw()))
        };
        let advice =
            "Postgres refuses root, and there is no user postgres or nobody; run as another user";
        let ids = owner.filter(|(uid, _)| *uid != 0).or_else(named);
        Ok(Self {
            unprivileged: Some(ids.ok_or_else(|| Error::Failed(advice.to_owned()))?),
        })
    }

    /// A command that runs as this user, out of reach of the terminal's Ctrl-C.
    pub fn command(self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir("/")
            .stdin(Stdio::null())
            .process_group(0)
            .env("LC_ALL", "C");
        for (name, _) in std::env::vars_os() {
            if name.as_bytes().starts_with(b"PG") || name.as_bytes().starts_with(b"FENCEPOST_") {
                command.env_remove(name);
            }
        }
        if let Some((uid, gid)) = self.unprivileged {
            command.uid(uid).gid(gid);
        }
        command
    }
}
