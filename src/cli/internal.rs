//! The helper processes that this program starts from its own executable. They are not public
//! commands, so help and completions do not list them.

use std::process::Command;
use std::{env, io};

const MARKER: &str = "__internal";

#[derive(Clone, Copy)]
pub enum Helper {
    Watchdog,
    InterruptMonitor,
    #[cfg(feature = "server")]
    DemoWorker,
    #[cfg(feature = "server")]
    Cleaner,
}

impl Helper {
    const ALL: &[Self] = &[
        Self::Watchdog,
        Self::InterruptMonitor,
        #[cfg(feature = "server")]
        Self::DemoWorker,
        #[cfg(feature = "server")]
        Self::Cleaner,
    ];

    /// An upgrade may have replaced this program's executable since it started. On Linux,
    /// `/proc/self/exe` still leads to the old executable.
    pub fn command(self) -> io::Result<Command> {
        let program = Some(env::current_exe()?).filter(|file| file.exists());
        let mut command = Command::new(program.unwrap_or_else(|| "/proc/self/exe".into()));
        command.args([MARKER, self.name()]);
        Ok(command)
    }

    /// The helper that this process was started as, if any.
    pub fn from_arguments() -> Option<Self> {
        let mut words = env::args_os().skip(1);
        words.next().filter(|word| word == MARKER)?;
        let name = words.next()?;
        Self::ALL
            .iter()
            .copied()
            .find(|helper| name == helper.name())
    }

    fn name(self) -> &'static str {
        match self {
            Self::Watchdog => "watchdog",
            Self::InterruptMonitor => "interrupt-monitor",
            #[cfg(feature = "server")]
            Self::DemoWorker => "demo-worker",
            #[cfg(feature = "server")]
            Self::Cleaner => "cleaner",
        }
    }
}
