//! `fencepost run` at a prompt behaves as its command would alone.

use serde_json::json;

use super::process::{is_alive, state_of};
use super::site::Site;
use super::terminal::Terminal;
use crate::support::eventually;

const CTRL_C: &str = "\x03";
const CTRL_Z: &str = "\x1a";

/// Answers each line until it reads `quit`.
const ECHO: &str = r#"echo $$ > pids; echo listening
    while read line && [ "$line" != quit ]; do echo "heard $line"; done; exit 7"#;

async fn prompt() -> (Terminal, Site) {
    let site = Site::new().await;
    site.write("echo.sh", ECHO);
    (Terminal::open(&site).await, site)
}

async fn converse(terminal: &mut Terminal, word: &str) {
    terminal.press(&format!("{word}\n"));
    terminal.shows(&format!("heard {word}")).await;
}

#[tokio::test]
async fn the_command_has_the_terminal_from_the_start() {
    let (mut terminal, site) = prompt().await;
    // With SIGTTIN ignored, a read from the background fails instead of asking for the terminal.
    site.write("deaf.sh", &format!("trap '' TTIN; {ECHO}"));
    terminal.press("fencepost run a -- sh deaf.sh\n");
    terminal.shows("listening").await;
    converse(&mut terminal, "hello").await;
    terminal.press(CTRL_C);
    terminal.exits(130).await;
    site.api.status("a").await.is(200, "AVAILABLE");
}

#[tokio::test]
async fn ctrl_z_bg_and_fg_work_at_a_prompt_and_through_a_script() {
    let (mut terminal, site) = prompt().await;
    site.write("outer.sh", "fencepost run a -- sh echo.sh; exit $?");
    for line in ["fencepost run a -- sh echo.sh\n", "sh outer.sh\n"] {
        terminal.press(line);
        terminal.shows("listening").await;
        converse(&mut terminal, "one").await;
        terminal.press(CTRL_Z);
        terminal.shows("Stopped").await;
        assert_eq!(state_of(site.pids_in("pids").await[0]), Some('T'));

        // In the background it reads the terminal, which stops it again.
        terminal.press("bg; until jobs | grep -q Stopped; do sleep 0.05; done; fg\n");
        converse(&mut terminal, "two").await;
        terminal.press("quit\n");
        terminal.exits(7).await;
    }
}

#[tokio::test]
async fn an_fg_right_after_a_stop_is_not_missed() {
    const STOPS: usize = 50;
    let (mut terminal, site) = prompt().await;
    // `stty` asks for the terminal, so that the stop is like one from Ctrl-Z.
    let stops = "stty echo; kill -TSTP $$\n".repeat(STOPS);
    site.write("stops.sh", &format!("{stops}exit 7"));
    site.write("outer.sh", "fencepost run a -- sh stops.sh; echo code=$?.");
    // Typed ahead, each `fg` comes as soon as the shell sees the script stop.
    let resumes = "fg\n".repeat(STOPS);
    terminal.press(&format!("sh outer.sh\n{resumes}"));
    terminal.shows("code=7.").await;
}

#[tokio::test]
async fn a_script_gets_the_terminal_back() {
    let (mut terminal, site) = prompt().await;
    site.write("outer.sh", "fencepost run a -- sh echo.sh; . ./echo.sh");
    terminal.press("sh outer.sh\n");
    for word in ["inner", "outer"] {
        terminal.shows("listening").await;
        converse(&mut terminal, word).await;
        terminal.press("quit\n");
    }
    terminal.exits(7).await;
}

#[tokio::test]
async fn ctrl_c_ends_a_scripts_loop_whoever_has_the_terminal() {
    let (mut terminal, site) = prompt().await;
    site.write(
        "loop.sh",
        r#"for i in 1 2; do fencepost run a -- sh "$1"; done; touch went-on"#,
    );
    site.write("sleep.sh", "echo listening; while :; do sleep 0.05; done");
    for script in ["sleep.sh", "echo.sh"] {
        terminal.press(&format!("bash loop.sh {script}\n"));
        terminal.shows("listening").await;
        if script == "echo.sh" {
            converse(&mut terminal, "hello").await;
        }
        terminal.press(CTRL_C);
        terminal.exits(130).await;
        site.api.status("a").await.is(200, "AVAILABLE");
    }
    assert!(!site.has_file("went-on"));
}

#[tokio::test]
async fn a_pager_in_the_pipeline_keeps_the_terminal() {
    let (mut terminal, site) = prompt().await;
    site.write("pager.sh", "read first; sh echo.sh < /dev/tty; touch go");
    site.write("job.sh", "echo page; until [ -e go ]; do sleep 0.05; done");
    terminal.press("fencepost run a -- sh job.sh | sh pager.sh\n");
    terminal.shows("listening").await;
    converse(&mut terminal, "hello").await;
    terminal.press("quit\n");
    terminal.exits(0).await;
}

#[tokio::test]
async fn a_job_that_stays_suspended_loses_its_lease_and_never_resumes() {
    let (mut terminal, site) = prompt().await;
    terminal.press("fencepost run a --ttl 6 --margin 2 -- sh echo.sh\n");
    terminal.shows("listening").await;
    terminal.press(CTRL_Z);
    terminal.shows("Stopped").await;
    terminal.shows("prompt> ").await;
    let rival = json!({"resource": "a", "wait_seconds": 60});
    site.api.acquire(rival).await.is(200, "GRANTED");
    assert!(!site.pids_in("pids").await.iter().any(is_alive));
    terminal.press("fg\n");
    terminal.exits(76).await;
}

#[tokio::test]
async fn closing_the_terminal_ends_the_command_and_frees_the_lease() {
    let (mut terminal, site) = prompt().await;
    terminal.press("fencepost run a --ttl 1h -- sh echo.sh\n");
    terminal.shows("listening").await;
    drop(terminal);
    let released = async || site.last_lease("a").await["status"] == "RELEASED";
    eventually("the lease is released", released).await;
    assert!(!site.pids_in("pids").await.iter().any(is_alive));
}

/// macOS discards these unless they have a handler. Linux shows which signals have one.
#[cfg(target_os = "linux")]
#[tokio::test]
async fn signals_that_are_ignored_by_default_have_a_handler() {
    let site = Site::new().await;
    let job = site.run("job", "grep SigCgt /proc/$PPID/status");
    let line = job.ended().await.exits(0).stdout;
    let handled = u64::from_str_radix(line.split_whitespace().last().unwrap(), 16).unwrap();
    for signal in [nix::libc::SIGURG, nix::libc::SIGWINCH] {
        assert_ne!(handled & (1 << (signal - 1)), 0, "{line}");
    }
}
