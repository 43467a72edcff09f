//! The files that `admin` commands write.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Whether the argument is `-`, which stands for standard input or output.
pub fn is_stream(file: &Path) -> bool {
    file.as_os_str() == "-"
}

/// A file that only its owner can read. It has a temporary name until it is complete and synced to disk.
pub struct NewFile {
    draft: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    /// Refuses an existing file, so that typing `backup` instead of `restore` cannot destroy a backup.
    pub fn begin(path: &Path, kind: &str) -> io::Result<Self> {
        if path.symlink_metadata().is_ok() {
            return Err(io::Error::other("it exists; choose a new name"));
        }
        let path = std::path::absolute(path)?;
        let prefix = format!("unfinished-{kind}-");
        let draft = NamedTempFile::with_prefix_in(prefix, path.parent().unwrap_or(&path))?;
        Ok(Self { draft, path })
    }

    pub fn file(&self) -> &File {
        self.draft.as_file()
    }

    pub fn finish(self) -> io::Result<()> {
        self.file().sync_all()?;
        self.draft.persist_noclobber(&self.path)?;
        File::open(self.path.parent().unwrap_or(&self.path))?.sync_all()
    }
}
