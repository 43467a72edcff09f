//! `serve` with no database given runs its own.

mod changing_machine;
mod temporary;

use std::fs::{self, File};
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use nix::pty::openpty;
use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, Uid, User, ttyname};
use serde_json::{Value, json};

use crate::faults::own_postgres::succeed;
use crate::support::database::CLUSTER;
use crate::support::{Node, PATIENCE, eventually, fencepost, stdout_json, without_settings};

fn serve(mut program: Command, data_dir: &Path) -> Command {
    program
        .args(["serve", "--listen", "127.0.0.1:0", "--data-dir"])
        .arg(data_dir);
    program.env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries);
    program
}

fn admin(data_dir: &Path, args: &[&str]) -> Value {
    let mut command = fencepost();
    command
        .env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries)
        .arg("admin")
        .args(args);
    stdout_json(
        &command
            .arg("--json")
            .arg("--data-dir")
            .arg(data_dir)
            .output()
            .unwrap(),
    )
}

/// Runs it with its output on a terminal, and returns what that shows, up to the sign-in link.
fn first_start_at_a_terminal(data_dir: &Path) -> (Node, String) {
    let terminal = openpty(None, None).unwrap();
    let mut shell = without_settings(Command::new("sh"));
    shell.args(["-c", r#"exec "$@" > "$0""#]);
    shell
        .arg(ttyname(&terminal.slave).unwrap())
        .arg(fencepost().get_program());
    let mut node = Node::spawn(&mut serve(shell, data_dir));
    let (sender, lines) = std::sync::mpsc::channel();
    let screen = BufReader::new(File::from(terminal.master));
    std::thread::spawn(move || {
        screen
            .lines()
            .map_while(Result::ok)
            .try_for_each(|line| sender.send(line))
    });
    let mut shown = String::new();
    while !shown.contains("/confirm?token=") {
        shown += &(lines.recv_timeout(PATIENCE).expect(&shown) + "\n");
    }
    node.url = rest_of_line(&shown, "listening on ").to_owned();
    (node, shown)
}

fn rest_of_line<'a>(text: &'a str, words: &str) -> &'a str {
    text.split_once(words).unwrap().1.lines().next().unwrap()
}

/// Removes what systemd does when a user logs out, but only what this Postgres has mapped.
#[cfg(target_os = "linux")]
fn log_out(postmaster: Pid) {
    let child_of_postmaster = format!("PPid:\t{postmaster}\n");
    let processes = fs::read_dir("/proc").unwrap().flatten();
    let maps: String = processes
        .filter_map(|process| {
            let read = |name| fs::read_to_string(process.path().join(name)).ok();
            read("status")?
                .contains(&child_of_postmaster)
                .then(|| read("maps"))?
        })
        .collect();
    assert!(maps.contains("postgres"), "no backend's memory was read");
    let words = maps.split_whitespace();
    for file in words.filter(|word| word.starts_with("/dev/shm/PostgreSQL.")) {
        // Several backends name the same file.
        let _ = fs::remove_file(file);
    }
}

fn saved_key(data_dir: &Path) -> String {
    fs::read_to_string(data_dir.join("api-key"))
        .unwrap()
        .trim()
        .to_owned()
}

fn postmaster(data_dir: &Path) -> Option<Pid> {
    let pid_file = fs::read_to_string(data_dir.join("postgres/data/postmaster.pid")).ok()?;
    pid_file.lines().next()?.parse().ok().map(Pid::from_raw)
}

#[tokio::test]
async fn the_first_start_shows_a_terminal_a_working_curl_line_once_and_the_data_lasts() {
    // Private, too long for a socket, and with characters that Postgres's settings treat specially.
    let parent = tempfile::tempdir().unwrap();
    fs::set_permissions(parent.path(), fs::Permissions::from_mode(0o700)).unwrap();
    let data_dir = parent
        .path()
        .join(format!("it's a, {}", "long ".repeat(20)));
    let (mut node, shown) = first_start_at_a_terminal(&data_dir);
    let curl = format!("curl {}", rest_of_line(&shown, "  curl "));
    let lease = stdout_json(
        &Command::new("sh")
            .args(["-c", &curl])
            .env("no_proxy", "*")
            .output()
            .unwrap(),
    );
    assert_eq!(lease["status"], "GRANTED");
    let key = saved_key(&data_dir);
    assert_eq!(shown.matches(&key).count(), 1);
    assert_eq!(
        fs::metadata(data_dir.join("api-key"))
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );

    let second = serve(fencepost(), &data_dir).output().unwrap();
    assert!(
        !second.status.success()
            && String::from_utf8_lossy(&second.stderr).contains("another fencepost is using")
    );
    // Each command makes new connections.
    #[cfg(target_os = "linux")]
    log_out(postmaster(&data_dir).unwrap());
    let joined = admin(&data_dir, &["project", "create", "while running"]);
    assert_eq!(
        joined["database"],
        format!("the embedded database in {}", data_dir.display())
    );
    let lease = node
        .api(joined["api_key"].as_str().unwrap())
        .hold("job", 3600)
        .await;
    let pid_file = fs::read_to_string(data_dir.join("postgres/data/postmaster.pid")).unwrap();
    let [sockets, tcp_address] = [4, 5].map(|line| pid_file.lines().nth(line).unwrap().to_owned());
    assert_eq!(
        (
            fs::metadata(&sockets).unwrap().permissions().mode() & 0o777,
            tcp_address.as_str()
        ),
        (0o700, "")
    );

    assert!(node.stop(Signal::SIGTERM).await.success());
    assert_eq!(postmaster(&data_dir), None);
    assert_eq!(
        admin(&data_dir, &["project", "list"])
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(postmaster(&data_dir), None);

    let mut node = Node::run(&mut serve(fencepost(), &data_dir));
    assert!(!node.printed().contains("fp_"));
    node.api(&key)
        .get("/v1/usage")
        .await
        .has(json!({"units_used": 1}));
    node.api(joined["api_key"].as_str().unwrap())
        .renew(&lease, Value::Null)
        .await
        .is(200, "RENEWED");
    node.stop(Signal::SIGTERM).await;
    fs::remove_dir(sockets).unwrap();
}

#[tokio::test]
async fn leases_survive_the_killing_of_the_server_and_of_its_postgres() {
    let data_dir = tempfile::tempdir().unwrap();
    let data_dir = data_dir.path();
    let mut node = Node::run(&mut serve(fencepost(), data_dir));
    let key = saved_key(data_dir);
    let lease = node.api(&key).hold("job", 3600).await;

    // Stopped, it outlives its owner, and the next start has an orphan to deal with.
    let orphan = postmaster(data_dir).unwrap();
    kill(orphan, Signal::SIGSTOP).unwrap();
    node.stop(Signal::SIGKILL).await;
    let mut node = Node::spawn(&mut serve(fencepost(), data_dir));
    let _ = kill(orphan, Signal::SIGCONT);
    node.await_listening();
    assert_ne!(postmaster(data_dir), Some(orphan));
    node.api(&key)
        .renew(&lease, Value::Null)
        .await
        .is(200, "RENEWED");

    let other = node.api(&key).hold("other", 3600).await;
    kill(postmaster(data_dir).unwrap(), Signal::SIGKILL).unwrap();
    assert!(!node.ended().await.success());
    assert!(
        node.log().contains("the embedded Postgres stopped"),
        "{}",
        node.log()
    );
    let mut node = Node::run(&mut serve(fencepost(), data_dir));
    node.api(&key)
        .renew(&other, Value::Null)
        .await
        .is(200, "RENEWED");

    node.stop(if cfg!(target_os = "linux") {
        Signal::SIGKILL
    } else {
        Signal::SIGTERM
    })
    .await;
    eventually("Postgres stops with its owner", async || {
        postmaster(data_dir).is_none()
    })
    .await;
}

/// Root hands the folder over to `nobody`, and runs the command as that user.
fn as_ordinary_user(command: Command, home: &Path) -> Command {
    let mut command = without_settings(command);
    if Uid::effective().is_root() {
        let nobody = User::from_name("nobody").unwrap().unwrap();
        nix::unistd::chown(home, Some(nobody.uid), None).unwrap();
        command.uid(nobody.uid.as_raw()).gid(nobody.gid.as_raw());
    }
    command
        .current_dir("/")
        .env("HOME", home)
        .env_remove("XDG_DATA_HOME");
    command
}

/// The build folder may be closed to that user.
fn copy_for_ordinary_user(home: &Path) -> Command {
    let program = home.join("fencepost");
    let mut copy = Command::new("cp");
    copy.arg(env!("CARGO_BIN_EXE_fencepost")).arg(&program);
    assert!(copy.status().unwrap().success());
    as_ordinary_user(Command::new(program), home)
}

#[tokio::test]
async fn an_ordinary_user_gets_a_data_folder_at_home() {
    let home = tempfile::tempdir().unwrap();
    let mut node = Node::run(
        copy_for_ordinary_user(home.path())
            .args(["serve", "--listen", "127.0.0.1:0"])
            .env("FENCEPOST_POSTGRES_BIN", &CLUSTER.binaries),
    );
    node.api(&saved_key(&home.path().join(".local/share/fencepost")))
        .hold("job", 60)
        .await;
    assert!(node.stop(Signal::SIGINT).await.success());
    // Its output is no terminal.
    let said = node.printed() + &node.log();
    assert!(!said.contains("fp_") && !said.contains("token="), "{said}");
    for hint in [
        "fencepost/api-key",
        "admin login-link",
        "using the embedded database in",
    ] {
        assert!(said.contains(hint), "{said}");
    }
}

#[test]
fn a_folder_without_postgres_is_named() {
    let empty = tempfile::tempdir().unwrap();
    let output = serve(fencepost(), empty.path())
        .env("FENCEPOST_POSTGRES_BIN", empty.path())
        .output()
        .unwrap();
    let complaint = String::from_utf8(output.stderr).unwrap();
    assert!(
        complaint.lines().count() == 1
            && complaint.contains("no postgres and initdb of version 15 or later"),
        "{complaint}"
    );
}

#[tokio::test]
async fn it_starts_when_its_old_process_number_belongs_to_another() {
    let data_dir = tempfile::tempdir().unwrap();
    let data_dir = data_dir.path();
    let mut node = Node::run(&mut serve(fencepost(), data_dir));
    let key = saved_key(data_dir);
    let lease = node.api(&key).hold("job", 3600).await;
    let lock_files = [
        "postgres/data/postmaster.pid",
        "postgres/.s.PGSQL.5432.lock",
    ]
    .map(|name| data_dir.join(name))
    .map(|path| (fs::read_to_string(&path).unwrap(), path));
    node.stop(Signal::SIGTERM).await;

    // Postgres minds only the processes of its own user.
    let owner = fs::metadata(data_dir.join("postgres")).unwrap();
    let mut bystander = Node::spawn(Command::new("sleep").arg("600").uid(owner.uid()));
    // As a reboot leaves the files, and as a power cut can.
    for is_empty in [false, true] {
        for (text, path) in &lock_files {
            let reused = format!("{}\n{}", bystander.pid(), text.split_once('\n').unwrap().1);
            fs::write(path, if is_empty { "" } else { &reused }).unwrap();
            chown(path, Some(owner.uid()), None).unwrap();
        }
        let mut node = Node::run(&mut serve(fencepost(), data_dir));
        node.api(&key)
            .renew(&lease, Value::Null)
            .await
            .is(200, "RENEWED");
        node.stop(Signal::SIGTERM).await;
    }
    let ended_by = bystander.stop(Signal::SIGKILL).await.signal();
    assert_eq!(ended_by, Some(Signal::SIGKILL as i32));
}

#[tokio::test]
async fn commands_and_a_server_can_start_at_the_same_moment() {
    let data_dir = tempfile::tempdir().unwrap();
    let data_dir = data_dir.path();
    let create_three = |meanwhile: &mut dyn FnMut()| {
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| admin(data_dir, &["project", "create", "one of many"]));
            }
            meanwhile();
        });
    };
    create_three(&mut || {});
    assert_eq!(postmaster(data_dir), None);

    // The server comes first, and then while a command runs the cluster.
    for server_is_late in [false, true] {
        let mut node = (!server_is_late).then(|| Node::spawn(&mut serve(fencepost(), data_dir)));
        create_three(&mut || {
            let began = Instant::now();
            while postmaster(data_dir).is_none() && began.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_millis(1));
            }
            node.get_or_insert_with(|| Node::spawn(&mut serve(fencepost(), data_dir)));
        });
        let mut node = node.unwrap();
        node.await_listening();
        assert!(node.stop(Signal::SIGTERM).await.success());
    }
    assert_eq!(
        admin(data_dir, &["project", "list"])
            .as_array()
            .unwrap()
            .len(),
        9
    );
}

#[tokio::test]
async fn a_postgres_that_its_user_cannot_run_is_passed_over() {
    let (private, data_dir) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    // Root can run these, and the user that it gives Postgres cannot.
    let mode = if Uid::effective().is_root() {
        0o700
    } else {
        0o600
    };
    for name in ["postgres", "initdb"] {
        let copy = private.path().join(name);
        succeed(
            Command::new("cp")
                .arg(CLUSTER.binaries.join(name))
                .arg(&copy),
        );
        fs::set_permissions(copy, fs::Permissions::from_mode(mode)).unwrap();
    }
    let mut command = serve(fencepost(), data_dir.path());
    let chosen = command
        .env("FENCEPOST_POSTGRES_BIN", private.path())
        .output();
    let complaint = String::from_utf8(chosen.unwrap().stderr).unwrap();
    assert!(
        complaint.contains("does not run: Permission denied"),
        "{complaint}"
    );

    let path = std::env::join_paths([private.path(), &CLUSTER.binaries]).unwrap();
    let mut node = Node::run(
        command
            .env_remove("FENCEPOST_POSTGRES_BIN")
            .env("PATH", path),
    );
    assert!(node.stop(Signal::SIGTERM).await.success());
}

#[test]
fn a_data_folder_names_the_version_of_postgres_that_it_needs() {
    let data_dir = tempfile::tempdir().unwrap();
    let cluster = data_dir.path().join("postgres/data");
    fs::create_dir_all(&cluster).unwrap();
    fs::write(cluster.join("PG_VERSION"), "99\n").unwrap();
    let mut command = serve(fencepost(), data_dir.path());
    let output = command.env_remove("FENCEPOST_POSTGRES_BIN").output();
    let complaint = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(
        complaint.contains("no Postgres 99 was found; the data is safe, but only Postgres 99"),
        "{complaint}"
    );
}
