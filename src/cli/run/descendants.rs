//! Finds the processes of a job that have left the command's process group, as `timeout` does.
//!
//! The job is every descendant of the wrapper that has not started a session of its own.

use std::collections::HashSet;
use std::io::read_to_string;
use std::process::{Command, Stdio};
use std::{fs, iter};

use nix::unistd::{Pid, getpgrp, getpid, getsid};

/// This variable holds the watchdog's process id. After the wrapper has died, it is the only way to
/// tell that an orphaned process belongs to the job.
pub const MARKER: &str = "FENCEPOST_WATCHDOG";

pub struct Process {
    pub pid: Pid,
    pub group: Pid,
    pub name: String,
    parent: Pid,
    is_zombie: bool,
}

#[derive(Clone)]
pub struct Descendants {
    wrapper: Pid,
    session: Pid,
    /// Process groups that are not part of the job: the wrapper's own, and those of children that
    /// the wrapper already had when it started, such as the `tee` of a shell's `> >(tee log)`.
    spared_groups: Vec<Pid>,
}

impl Descendants {
    /// Tracks the processes that this process starts from now on.
    pub fn from_now_on() -> nix::Result<Self> {
        let mut descendants = Self {
            wrapper: getpid(),
            session: getsid(None)?,
            spared_groups: vec![getpgrp()],
        };
        let earlier = descendants.list();
        (descendants.spared_groups).extend(earlier.iter().map(|process| process.group));
        Ok(descendants)
    }

    /// For the watchdog's command line.
    pub fn to_words(&self) -> impl Iterator<Item = String> {
        let ids = [&self.wrapper, &self.session].into_iter();
        ids.chain(&self.spared_groups).map(Pid::to_string)
    }

    pub fn from_words(words: impl Iterator<Item = String>) -> Option<Self> {
        let mut ids = words.filter_map(|word| word.parse().ok().map(Pid::from_raw));
        Some(Self {
            wrapper: ids.next()?,
            session: ids.next()?,
            spared_groups: ids.collect(),
        })
    }

    pub fn list(&self) -> Vec<Process> {
        self.list_with(|_| false)
    }

    /// For the watchdog, which may have outlived the wrapper.
    pub fn list_with_orphans(&self) -> Vec<Process> {
        let marker = format!("{MARKER}={}", getpid());
        self.list_with(|pid| {
            let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
            (environment.split(|&byte| byte == 0)).any(|entry| entry == marker.as_bytes())
        })
    }

    fn list_with(&self, is_orphan: impl Fn(Pid) -> bool) -> Vec<Process> {
        let mut others = match cfg!(target_os = "linux") {
            true => read_proc(self.session),
            false => ask_ps(self.session),
        }
        .unwrap_or_default();
        others.retain(|process| !self.spared_groups.contains(&process.group));

        let is_first =
            |process: &mut Process| process.parent == self.wrapper || is_orphan(process.pid);
        let first: Vec<_> = others.extract_if(.., is_first).collect();
        let generations = iter::successors(Some(first), |parents| {
            let parents: HashSet<_> = parents.iter().map(|parent| parent.pid).collect();
            let children = others.extract_if(.., |process| parents.contains(&process.parent));
            (!parents.is_empty()).then(|| children.collect())
        });
        let all = generations.flatten();
        all.filter(|process| !process.is_zombie).collect()
    }
}

fn read_proc(session: Pid) -> Option<Vec<Process>> {
    // The /proc of another PID namespace has other processes under these numbers.
    (fs::read_link("/proc/self").ok()? == getpid().to_string()).then_some(())?;
    let processes = fs::read_dir("/proc").ok()?.filter_map(|entry| {
        let pid = Pid::from_raw(entry.ok()?.file_name().to_str()?.parse().ok()?);
        // Far cheaper than reading a file, on a host with thousands of processes.
        (getsid(Some(pid)) == Ok(session)).then_some(())?;
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let (name, rest) = stat.split_once('(')?.1.rsplit_once(')')?;
        let fields: Vec<_> = rest.split_whitespace().collect();
        // A process whose first thread has ended looks like a zombie while the others run.
        let (state, threads) = (*fields.first()?, *fields.get(17)?);
        Some(Process {
            pid,
            parent: Pid::from_raw(fields[1].parse().ok()?),
            group: Pid::from_raw(fields[2].parse().ok()?),
            name: name.to_owned(),
            is_zombie: state == "Z" && threads == "1",
        })
    });
    Some(processes.collect())
}

fn ask_ps(session: Pid) -> Option<Vec<Process>> {
    let mut ps = Command::new("/bin/ps");
    let columns = ["pid=", "ppid=", "pgid=", "stat=", "comm="];
    ps.arg("-A").args(columns.iter().flat_map(|it| ["-o", it]));
    let mut ps = ps.stdout(Stdio::piped()).spawn().ok()?;
    let listing = ps.stdout.take().map(read_to_string);
    // This fails if the wrapper's reaper thread has already collected `ps`.
    ps.wait().ok();
    let listing = listing?.ok()?;
    let processes = listing.lines().filter_map(|line| {
        let mut words = line.split_whitespace();
        let mut id = || words.next()?.parse().ok().map(Pid::from_raw);
        let (pid, parent, group) = (id()?, id()?, id()?);
        (getsid(Some(pid)) == Ok(session)).then_some(Process {
            pid,
            parent,
            group,
            is_zombie: words.next()?.starts_with('Z'),
            name: words.collect::<Vec<_>>().join(" "),
        })
    });
    Some(processes.collect())
}
