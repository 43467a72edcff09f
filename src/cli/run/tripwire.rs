//! Has Linux kill the command's group when this process dies, even if the watchdog dies with it,
//! as under `killall -9 fencepost`.
//!
//! This process holds both ends of a pipe. Each end is set to signal the group when the other
//! closes, with SIGKILL in place of SIGIO, so it does not matter which the kernel closes first.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Command;

/// Dropping it kills the group.
pub struct Tripwire {
    _ends: Option<[OwnedFd; 2]>,
}

impl Tripwire {
    #[cfg(target_os = "linux")]
    pub fn attach_to(command: &mut Command) -> io::Result<Self> {
        use std::os::fd::AsRawFd;
        use std::os::unix::process::CommandExt;

        use nix::libc::{F_SETFL, F_SETOWN, O_ASYNC, SIGKILL, c_int, fcntl, getpid};

        const F_SETSIG: c_int = 10;

        let (reader, writer) = io::pipe()?;
        let ends: [OwnedFd; 2] = [reader.into(), writer.into()];
        let descriptors = ends.each_ref().map(AsRawFd::as_raw_fd);
        // SAFETY: the calls are async-signal-safe and take only integers. A sandbox may refuse
        // them, which leaves the watchdog to do this alone.
        unsafe {
            command.pre_exec(move || {
                for end in descriptors {
                    if fcntl(end, F_SETSIG, SIGKILL) == 0 && fcntl(end, F_SETOWN, -getpid()) == 0 {
                        fcntl(end, F_SETFL, O_ASYNC);
                    }
                }
                Ok(())
            })
        };
        Ok(Self { _ends: Some(ends) })
    }

    #[cfg(not(target_os = "linux"))]
    pub fn attach_to(_: &mut Command) -> io::Result<Self> {
        Ok(Self { _ends: None })
    }
}
