//! Steps the system clock as one Postgres server sees it, with libfaketime.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use tempfile::TempDir;
use tokio::time::sleep;

use super::own_postgres::succeed;
use crate::support::database::CLUSTER;

/// Where Debian puts it. The loader fills in `$LIB`.
const LIBRARY: &str = "/usr/$LIB/faketime/libfaketime.so.1";

pub struct Faketime {
    folder: TempDir,
}

impl Faketime {
    pub fn new() -> Self {
        let folder = TempDir::with_prefix("fencepost-faketime-").unwrap();
        let path = folder.path();
        // Under root, the server runs as another user.
        fs::set_permissions(path, Permissions::from_mode(0o755)).unwrap();
        symlink(CLUSTER.binaries.join("initdb"), path.join("initdb")).unwrap();
        // The shift is read once a second. Reading it at every call is not safe in Postgres's signal
        // handlers. Those handlers see the unshifted time while a backend waits, so under a shift ahead
        // no lock times out, and a deadlock lasts for good.
        let wrapper = format!(
            "#!/bin/sh
             export LD_PRELOAD='{LIBRARY}' FAKETIME_TIMESTAMP_FILE='{}/shift'
             export FAKETIME_CACHE_DURATION=0 FAKETIME_DONT_FAKE_MONOTONIC=1 NO_FAKE_STAT=1
             exec '{}/postgres' \"$@\"",
            path.display(),
            CLUSTER.binaries.display()
        );
        let (draft, program) = (path.join("draft"), path.join("postgres"));
        fs::write(&draft, wrapper).unwrap();
        // A file written here cannot be run while another test's new process still has it open.
        succeed(Command::new("install").args([draft, program]));
        let faketime = Self { folder };
        faketime.write_shift(0);
        faketime
    }

    /// Postgres's programs, for a server that is to run on this clock.
    pub fn binaries(&self) -> &Path {
        self.folder.path()
    }

    /// Sets how far the clock is ahead of the machine's. Returns once every process reads it so.
    pub async fn shift(&self, micros: i64) {
        // Each process reads the shift once a second. A real clock steps for all at once, and so must this:
        // otherwise one backend records a step back while another still decides by the old time.
        let millisecond = || {
            SystemTime::now()
                .duration_since(UNIX_EPOCH)
                .unwrap()
                .subsec_millis()
        };
        while !(992..998).contains(&millisecond()) {
            sleep(Duration::from_millis(1)).await;
        }
        self.write_shift(micros);
        sleep(Duration::from_millis(30)).await;
    }

    fn write_shift(&self, micros: i64) {
        let draft = self.folder.path().join("draft");
        fs::write(&draft, format!("{:+.6}\n", micros as f64 / 1e6)).unwrap();
        fs::set_permissions(&draft, Permissions::from_mode(0o644)).unwrap();
        fs::rename(draft, self.folder.path().join("shift")).unwrap();
    }
}
