//! Refuses a path that the server would grant, but that does not cover the file which the user meant.
//!
//! The server compares paths as text, so only the client can check them against the real files. A
//! path is never corrected silently: the error message says which path to use.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::Failure;
use crate::domain::paths::{WHOLE_TREE, normalize};

/// As in git, this prefix marks a path as relative to the root. Such a path is sent unchecked.
const FROM_THE_ROOT: &str = ":/";

/// Where a path comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A person's or a script's argument, which is often meant from the current folder.
    Typed,
    /// An agent's argument. Its tool says that paths are from the root.
    Agent,
    /// A list of files, such as git's. A symbolic link in it means the link, and not its target.
    Listed,
}

/// The git work tree that this process runs in, if any.
pub struct WorkTree(Option<Folders>);

struct Folders {
    root: PathBuf,
    current: PathBuf,
}

/// The values of `--path`, as a request takes them.
pub fn typed_paths(paths: &[String]) -> Result<Option<Vec<String>>, Failure> {
    if paths.is_empty() {
        return Ok(None);
    }
    let tree = WorkTree::find();
    let checked = paths.iter().map(|path| tree.check(path, Source::Typed));
    checked.collect::<Result<_, _>>().map(Some)
}

/// A symbolic link exists even if its target does not.
pub fn exists(path: impl AsRef<OsStr>) -> bool {
    Path::new(&path).symlink_metadata().is_ok()
}

impl WorkTree {
    pub fn find() -> Self {
        let current = env::current_dir().unwrap_or_default();
        let root = current.ancestors().find(|it| it.join(".git").exists());
        let root = root.map(Path::to_owned);
        Self(root.map(|root| Folders { root, current }))
    }

    /// Returns the path to send to the server.
    pub fn check(&self, path: &str, source: Source) -> Result<String, Failure> {
        if let Some(rest) = path.strip_prefix(FROM_THE_ROOT)
            && source != Source::Listed
        {
            return Ok(format!("./{rest}/"));
        }
        let fault = self.0.as_ref().and_then(|tree| tree.fault(path, source));
        match fault {
            Some(fault) => Err(Failure::usage(format!("{path:?} {fault}"))),
            None => Ok(path.to_owned()),
        }
    }
}

impl Folders {
    fn fault(&self, sent: &str, source: Source) -> Option<String> {
        let Ok(path) = normalize(sent) else {
            // Only an absolute path or one with `..` gets advice here. The server explains all
            // other invalid paths.
            (sent.starts_with('/') || sent.split('/').any(|part| part == "..")).then_some(())?;
            let real = self.name_in_tree(&self.current.join(sent))?;
            return Some(format!("is not from the root of the tree; write {real}"));
        };
        if path == WHOLE_TREE {
            return None;
        }
        (self.wrong_folder(&path, source))
            .or_else(|| self.through_link(&path, source))
            .or_else(|| self.not_one_name(&path, source))
    }

    fn wrong_folder(&self, path: &str, source: Source) -> Option<String> {
        (self.current != self.root).then_some(())?;
        let depth_in = |folder: &Path| {
            let parts = Path::new(path).ancestors();
            parts.filter(|part| exists(folder.join(part))).count()
        };
        let (from_here, from_root) = (depth_in(&self.current), depth_in(&self.root));
        (from_here > from_root || (from_here == from_root && source == Source::Typed))
            .then_some(())?;
        let meant = self.name_in_tree(&self.current.join(path))?;
        Some(format!(
            "would be read from the root of the tree, and not from this folder; write {meant}, or \
             {FROM_THE_ROOT}{path} for the one at the root"
        ))
    }

    fn through_link(&self, path: &str, source: Source) -> Option<String> {
        let file = self.root.join(path);
        let (linked, name) = match source {
            Source::Listed => (file.parent()?, Path::new(file.file_name()?)),
            _ => (file.as_path(), Path::new("")),
        };
        let real = Path::new(&self.name_in_tree(linked)?).join(name);
        let real = normalize(&format!("./{}/", real.to_str()?)).ok()?;
        (real != path).then(|| {
            format!(
                "goes through a link, and others may hold the same file under its real name; \
                 write {real}, or {FROM_THE_ROOT}{path} for the link itself"
            )
        })
    }

    fn not_one_name(&self, path: &str, source: Source) -> Option<String> {
        let is_there = |name: &str| exists(self.root.join(name));
        if is_there(path) {
            return None;
        }
        let names: Vec<_> = path.split([' ', ',']).filter(|it| !it.is_empty()).collect();
        let has_choice = (path.split('{').skip(1)).any(|rest| {
            let inside = rest.split_once('}').unwrap_or_default().0;
            inside.contains(',') || inside.contains("..")
        });
        if source != Source::Listed && (has_choice || path.contains('?')) {
            Some("is a pattern, which is not matched; name each file, or their folder".to_owned())
        } else if names.len() > 1 && names.iter().all(|name| is_there(name)) {
            Some(format!(
                "is several names in one; give each on its own, such as {}",
                names[0]
            ))
        } else {
            None
        }
    }

    /// The path from the root, with links followed. `None` if it lies outside the tree.
    fn name_in_tree(&self, file: &Path) -> Option<String> {
        // The file, and some of its folders, may not have been made yet.
        let real = file.ancestors().find_map(|folder| {
            let rest = file.strip_prefix(folder).ok()?;
            Some(folder.canonicalize().ok()?.join(rest))
        })?;
        let name = real.strip_prefix(&self.root).ok()?.to_str()?;
        normalize(&format!("./{name}/")).ok()
    }
}
