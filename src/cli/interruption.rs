//! Exits on SIGTERM or SIGINT during phases that need no clean-up. This needs a handler, because
//! the kernel does not apply the default action to a container's first process.

use std::io;

use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::task::AbortOnDropHandle;

/// The handler is active until the result is dropped. The exit code is 128 plus the signal's
/// number, as in a shell.
pub fn exit_on_signal(runtime: &Runtime) -> io::Result<AbortOnDropHandle<()>> {
    let _context = runtime.enter();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(AbortOnDropHandle::new(runtime.spawn(async move {
        let kind = tokio::select! {
            Some(()) = terminate.recv() => SignalKind::terminate(),
            Some(()) = interrupt.recv() => SignalKind::interrupt(),
            else => return,
        };
        std::process::exit(128 + kind.as_raw_value());
    })))
}
