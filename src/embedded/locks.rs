//! File locks that decide which process runs the cluster. The system releases a lock when its
//! process ends, even after a crash.
//!
//! There are two locks. The *ownership* lock is held by the process that runs the cluster. A
//! process may take it only while it holds the *turn* lock. A server releases the turn once the
//! cluster runs, but a short command keeps the turn until it has stopped the cluster again. So if a
//! process has the turn and finds an owner, that owner is a server, and the cluster will keep
//! running.

use std::fs::{File, TryLockError};
use std::path::Path;

use super::postmaster::wait_until;
use super::{Result, failed};

pub struct Lock(File);

/// Closing the file is not enough, because a child process that another thread is just starting
/// holds a copy of the descriptor.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// The lock is on the folder itself, which every user of the folder can open.
pub fn await_turn(data_dir: &Path) -> Result<Lock> {
    let what = format!("another fencepost to finish with {}", data_dir.display());
    wait_until(&what, || {
        try_lock(
            File::open(data_dir).map_err(failed("open", data_dir))?,
            data_dir,
        )
    })
}

/// `None` if another process owns the cluster.
pub fn try_own(data_dir: &Path) -> Result<Option<Lock>> {
    let path = data_dir.join("lock");
    try_lock(File::create(&path).map_err(failed("write", &path))?, &path)
}

fn try_lock(file: File, path: &Path) -> Result<Option<Lock>> {
    match file.try_lock() {
        Ok(()) => Ok(Some(Lock(file))),
        Err(TryLockError::WouldBlock) => Ok(None),
        Err(TryLockError::Error(error)) => Err(failed("lock", path)(error)),
    }
}
