//! Separates the files that a merge commit changes itself from those that it takes from the other branch.

use std::collections::{BTreeSet, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::process::Command;
use std::{env, fs};

use super::{Exit, Failure};

/// In a commit hook during a merge, git lists every file that the other branch changed. A file that
/// is staged exactly as that branch has it is not this agent's work.
pub fn leave_out_merged_files(names: &mut BTreeSet<Vec<u8>>) -> Result<(), Failure> {
    // Git sets this for the hooks of a commit.
    if env::var_os("GIT_INDEX_FILE").is_none() {
        return Ok(());
    }
    let Ok(file) = git(&["rev-parse", "--git-path", "MERGE_HEAD"]) else {
        return Ok(());
    };
    let parents = fs::read_to_string(OsStr::from_bytes(file.trim_ascii_end()));
    for parent in parents.unwrap_or_default().lines() {
        let (staged, differing) = (staged_against("HEAD")?, staged_against(parent)?);
        names.retain(|name| differing.contains(name) || !staged.contains(name));
    }
    Ok(())
}

fn staged_against(commit: &str) -> Result<HashSet<Vec<u8>>, Failure> {
    let listed = git(&["diff-index", "--cached", "--name-only", "-z", commit, "--"])?;
    Ok(listed.split(|&byte| byte == 0).map(Vec::from).collect())
}

fn git(words: &[&str]) -> Result<Vec<u8>, Failure> {
    let output = Command::new("git").args(words).output()?;
    if !output.status.success() {
        let cause = String::from_utf8_lossy(output.stderr.trim_ascii());
        let message = format!("git {} failed: {cause}", words[0]);
        return Err(Failure::new(Exit::Failed, message));
    }
    Ok(output.stdout)
}
