//! An interactive bash on a real pseudo-terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::unix::process::CommandExt;
use std::process::Child;
use std::sync::{Arc, Mutex};
use std::{io, thread};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::libc;
use nix::pty::openpty;

use super::site::Site;
use crate::support::eventually;

pub struct Terminal {
    keyboard: File,
    screen: Arc<Mutex<String>>,
    /// How much of the screen earlier expectations have used up.
    seen: usize,
    shell: Child,
}

impl Terminal {
    pub async fn open(site: &Site) -> Self {
        let pty = openpty(None, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let mut bash = site.program("bash");
        bash.args(["--norc", "--noprofile", "--noediting", "-i"])
            .envs([("PS1", "prompt> "), ("HISTFILE", ""), ("LC_ALL", "C")])
            .stdin(pty.slave.try_clone().unwrap())
            .stdout(pty.slave.try_clone().unwrap())
            .stderr(pty.slave);
        // SAFETY: one async-signal-safe call, with no pointer.
        unsafe {
            bash.pre_exec(|| match libc::ioctl(0, libc::TIOCSCTTY as _, 0) {
                0 => Ok(()),
                _ => Err(io::Error::last_os_error()),
            })
        };
        let mut terminal = Self {
            keyboard: pty.master.into(),
            screen: Arc::default(),
            seen: 0,
            shell: bash.spawn().unwrap(),
        };
        let (mut output, screen) = (
            terminal.keyboard.try_clone().unwrap(),
            terminal.screen.clone(),
        );
        thread::spawn(move || {
            let mut buffer = [0; 1024];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                *screen.lock().unwrap() += &String::from_utf8_lossy(&buffer[..length]);
            }
        });
        terminal.shows("prompt> ").await;
        terminal
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub async fn shows(&mut self, words: &str) {
        let find = || self.screen.lock().unwrap()[self.seen..].find(words);
        eventually(&format!("the terminal shows {words:?}"), async || {
            find().is_some()
        })
        .await;
        self.seen += find().unwrap() + words.len();
    }

    /// Waits for the prompt, and checks the exit code of the command before it.
    pub async fn exits(&mut self, code: i32) {
        self.shows("prompt> ").await;
        self.press("echo code=$?.\n");
        self.shows(&format!("code={code}.")).await;
        self.shows("prompt> ").await;
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.shell.kill().ok();
        self.shell.wait().ok();
        if thread::panicking() {
            eprintln!("{}", self.screen.lock().unwrap());
        }
    }
}
