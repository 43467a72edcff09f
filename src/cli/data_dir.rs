//! The data folder: the embedded Postgres, and what the local command line needs to reach it.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

const KEY_FILE: &str = "api-key";
const URL_FILE: &str = "url";

#[derive(clap::Args, Clone)]
pub struct DataDir {
    /// Folder of the embedded Postgres and the saved key
    /// [default: ~/.local/share/fencepost, or /var/lib/fencepost for root]
    #[arg(long, env = "FENCEPOST_DATA_DIR", value_name = "DIR", global = true)]
    data_dir: Option<PathBuf>,
}

impl DataDir {
    pub fn at(path: PathBuf) -> Self {
        Self {
            data_dir: Some(path),
        }
    }

    pub fn path(&self) -> PathBuf {
        self.data_dir.clone().unwrap_or_else(|| {
            let xdg = std::env::var_os("XDG_DATA_HOME")
                .map(PathBuf::from)
                .filter(|path| path.is_absolute());
            let home = std::env::home_dir().filter(|_| !nix::unistd::Uid::effective().is_root());
            let parent = xdg.or(home.map(|home| home.join(".local/share")));
            parent
                .unwrap_or_else(|| "/var/lib".into())
                .join("fencepost")
        })
    }

    pub fn key_path(&self) -> PathBuf {
        self.path().join(KEY_FILE)
    }

    /// The key of the project that the first start made.
    pub fn saved_key(&self) -> Option<String> {
        self.read(KEY_FILE)
    }

    /// Where the server on this folder listened last.
    pub fn saved_url(&self) -> Option<String> {
        self.read(URL_FILE)
    }

    pub fn save_key(&self, key: &str) -> io::Result<()> {
        self.write(KEY_FILE, key)
    }

    pub fn save_url(&self, url: &str) -> io::Result<()> {
        self.write(URL_FILE, url)
    }

    fn read(&self, name: &str) -> Option<String> {
        Some(
            fs::read_to_string(self.path().join(name))
                .ok()?
                .trim()
                .to_owned(),
        )
    }

    /// Readable by the owner alone, and never half written.
    fn write(&self, name: &str, line: &str) -> io::Result<()> {
        let path = self.path().join(name);
        let draft = path.with_extension("new");
        let _ = fs::remove_file(&draft);
        let mut file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o600)
            .open(&draft)?;
        writeln!(file, "{line}")?;
        file.sync_all()?;
        fs::rename(draft, path)
    }
}
