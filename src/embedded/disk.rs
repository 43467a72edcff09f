//! Recognizes a full disk, on which Postgres cannot even log why it stops.

use std::path::Path;

use nix::sys::statvfs::statvfs;

/// With fewer free bytes than this, any write may have failed.
const FULL_BYTES: u128 = 1 << 20;
/// Postgres deletes what it wrote when it runs out of space: a WAL segment, or most of a new
/// cluster. So a disk that was full may have this many bytes free afterwards.
const FULL_BYTES_AFTER_CLEAN_UP: u128 = 64 << 20;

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
