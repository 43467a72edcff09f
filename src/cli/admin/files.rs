//! The files that `admin` commands write.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

/// Whether it stands for standard input or output.
pub fn is_stream(file: &Path) -> bool {
    file.as_os_str() == "-"
}

/// A file that is for its owner alone, and gets its name only when it is whole and on the disk.
pub struct NewFile {
    draft: NamedTempFile,
    path: PathBuf,
}

impl NewFile {
    /// It replaces nothing: `backup` typed for `restore` must not destroy the backup.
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
