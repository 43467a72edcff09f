//! Starting on a database that the operator provides.

mod which_database;

use std::net::TcpListener;
use std::process::Command;

use nix::sys::signal::Signal;

use crate::support::proxy::Link;
use crate::support::{Database, Node, Proxy, eventually, fencepost, refusal};

#[tokio::test]
async fn nodes_start_on_an_empty_database_at_the_same_moment() {
    let db = Database::empty().await;
    let mut nodes: Vec<_> = (0..5)
        .map(|_| Node::spawn(&mut Node::command(&db.url)))
        .collect();
    let key = db.project("main", "unlimited");
    for (index, node) in nodes.iter_mut().enumerate() {
        node.await_listening();
        node.api(&key).hold(&format!("job-{index}"), 60).await;
        let printed = node.printed();
        assert!(
            printed.contains("fencepost admin project create") && !printed.contains("fp_"),
            "{printed}"
        );
    }
    assert_eq!(
        (
            db.count("projects").await,
            db.count("function_schemas").await
        ),
        (1, 1)
    );
}

#[tokio::test]
async fn what_keeps_a_node_from_starting_is_one_clear_line() {
    let db = Database::new().await;
    let latin = Database::create("template template0 encoding 'LATIN1'").await;
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let taken = taken.local_addr().unwrap().to_string();
    // Bound but not listening: connections are refused, and nothing else can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let closed = closed.local_addr().unwrap().to_string();
    for (setting, value, cause) in [
        ("FENCEPOST_LISTEN", taken.as_str(), "--listen"),
        ("FENCEPOST_METRICS_LISTEN", &taken, "--metrics-listen"),
        ("FENCEPOST_LISTEN", "8080", "host and a port"),
        ("FENCEPOST_LOG_FORMAT", "xml", "text, json"),
        ("FENCEPOST_HISTORY_RETENTION", "a month", "30d"),
        (
            "FENCEPOST_DATABASE_CONNECTIONS",
            "0",
            "--database-connections",
        ),
        ("FENCEPOST_TLS_CERT", "cert.pem", "--tls-key"),
        (
            "DATABASE_URL",
            "mysql://user:hunter2@127.0.0.1/db",
            "postgres://",
        ),
        (
            "DATABASE_URL",
            "postgres://user:hunter2/x@127.0.0.1/db",
            "percent-encoded",
        ),
        (
            "DATABASE_URL",
            &format!("postgres://user:hunter2@{closed}/db"),
            &closed,
        ),
        (
            "DATABASE_URL",
            &db.url.replace(&format!("/{}?", db.name), "/absent?"),
            "\"absent\" does not exist",
        ),
        (
            "DATABASE_URL",
            &format!("postgres://{closed}/hunter2@{closed}/db"),
            "percent-encoded",
        ),
        (
            "DATABASE_URL",
            &format!("postgres://{closed}?hunter2@{closed}/db"),
            "percent-encoded",
        ),
        (
            "FENCEPOST_PUBLIC_URL",
            "ftp://me:hunter2@leases.example",
            "--public-url",
        ),
        ("DATABASE_URL", &latin.url, "UTF8"),
        ("PGSERVICE", "main", "PGSERVICE"),
        ("PGCONNECT_TIMEOUT", "soon", "PGCONNECT_TIMEOUT"),
    ] {
        let output = Node::command(&db.url).env(setting, value).output().unwrap();
        let complaint = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && output.stdout.is_empty());
        assert!(
            complaint.lines().count() == 1 && complaint.contains(cause),
            "{setting}={value}: {complaint}"
        );
        assert!(!complaint.contains("hunter2"));
    }
}

#[tokio::test]
async fn an_empty_variable_is_an_absent_one() {
    let db = Database::new().await;
    let empty = ["TLS_CERT", "LOG_FORMAT", "METRICS_LISTEN", "DATABASE_URL"]
        .map(|name| (format!("FENCEPOST_{name}"), ""));
    Node::run(Node::command(&db.url).envs(empty))
        .api("")
        .get("/readyz")
        .await
        .is(200, "OK");
}

#[tokio::test]
async fn a_database_that_can_lose_commits_serves_only_if_that_is_allowed() {
    let folder = tempfile::tempdir().unwrap();
    let settings = vec!["fsync=off".to_owned()];
    let binaries = Some(crate::support::database::CLUSTER.binaries.clone());
    let options = fencepost::embedded::Options { binaries, settings };
    let careless = fencepost::embedded::Embedded::start(folder.path(), &options).unwrap();
    let sockets = careless.socket_folder().display();
    let db = Database {
        name: "postgres".to_owned(),
        url: format!("postgres://fencepost@/postgres?host={sockets}"),
    };
    let said = refusal(&mut Node::command(&db.url));
    assert!(
        said.contains("fsync off") && said.contains("--allow-fsync-off"),
        "{said}"
    );
    // `admin` grants nothing, and is the way to get the data out.
    db.project("main", "unlimited");
    let mut allowed = Node::run(Node::command(&db.url).env("FENCEPOST_ALLOW_FSYNC_OFF", "true"));
    allowed.stop(Signal::SIGTERM).await;

    db.run("alter database postgres set neon.timeline_id = 'b93d7329'")
        .await;
    let mut on_neon = Node::start(&db.url, &[]);
    on_neon.stop(Signal::SIGTERM).await;
    assert!(!on_neon.log().contains("fsync"), "{}", on_neon.log());
}

/// Waits until the process says that it waits for the database, and returns its log.
async fn await_waiting(process: &Node) -> String {
    eventually("it waits", async || {
        process.log().contains("for the database")
    })
    .await;
    process.log()
}

fn list_plans(database_url: &str) -> Command {
    let mut command = fencepost();
    command.args(["admin", "plan", "list", "--database-url", database_url]);
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_is_slow_to_wake_is_waited_for() {
    let db = Database::new().await;
    let (asleep, down) = (Proxy::to_database(&db).await, Proxy::to_database(&db).await);
    asleep.set(Link::Silent);
    down.set(Link::Cut);
    let mut patient = [&asleep, &down].map(|link| {
        Node::spawn(&mut Node::command(&format!(
            "{}?connect_timeout=60",
            link.url
        )))
    });
    // Longer than a running node waits for a connection.
    let mut impatient = Node::spawn(Node::command(&asleep.url).env("PGCONNECT_TIMEOUT", "5"));
    assert!(!impatient.ended().await.success());
    let complaint = impatient.log();
    assert!(
        complaint.contains("no answer; gave up after 5 s, which connect_timeout"),
        "{complaint}"
    );

    for (node, link) in patient.iter_mut().zip([&asleep, &down]) {
        assert!(await_waiting(node).await.contains("up to 60 s"));
        link.set(Link::Open);
        node.await_listening();
    }
}

#[tokio::test]
async fn a_database_with_no_connection_to_spare_is_waited_for() {
    let db = Database::empty().await;
    let role = format!("{}_limited", db.name);
    db.run(&format!(
        "create role {role} login connection limit 0; alter database {} owner to {role}",
        db.name
    ))
    .await;
    let url = db.url.replace("//fencepost@", &format!("//{role}@"));
    let mut node = Node::spawn(&mut Node::command(&url));
    let mut command = Node::spawn(&mut list_plans(&url));
    for process in [&node, &command] {
        assert!(
            await_waiting(process)
                .await
                .contains("too many connections")
        );
    }
    db.run(&format!("alter role {role} connection limit 8"))
        .await;
    node.await_listening();
    assert!(command.ended().await.success(), "{}", command.log());
}

/// A container's first process gets only the signals that it handles. An exit code shows a handler.
#[tokio::test(flavor = "multi_thread")]
async fn a_signal_is_handled_while_the_database_is_awaited() {
    let asleep = Proxy::to_database(&Database::new().await).await;
    asleep.set(Link::Silent);
    let cases = [
        (
            Node::spawn(&mut Node::command(&asleep.url)),
            Signal::SIGTERM,
            143,
        ),
        (
            Node::spawn(&mut Node::command(&asleep.url)),
            Signal::SIGINT,
            130,
        ),
        (
            Node::spawn(&mut list_plans(&asleep.url)),
            Signal::SIGTERM,
            143,
        ),
    ];
    for (mut process, signal, code) in cases {
        await_waiting(&process).await;
        assert_eq!(process.stop(signal).await.code(), Some(code));
    }
}
