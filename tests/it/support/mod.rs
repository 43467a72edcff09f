//! What the tests share.

pub mod api;
pub mod database;
pub mod metrics;
pub mod nginx;
pub mod node;
pub mod proxy;

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

pub use api::{Answer, Api};
pub use database::Database;
pub use node::Node;
pub use proxy::Proxy;

/// How long a test waits for something that should come at once. Generous, for loaded machines.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// Two nodes on one new database, with one project.
pub struct World {
    /// The project's admin key at the first node.
    pub a: Api,
    /// The same key at the second node.
    pub b: Api,
    pub nodes: [Node; 2],
    pub db: Database,
}

impl World {
    pub async fn new() -> Self {
        Self::with_args(&[]).await
    }

    /// `args` are added to each node's `serve`.
    pub async fn with_args(args: &[&str]) -> Self {
        let db = Database::new().await;
        let nodes = [Node::start(&db.url, args), Node::start(&db.url, args)];
        let key = db.project("main", "unlimited");
        Self {
            a: nodes[0].api(&key),
            b: nodes[1].api(&key),
            nodes,
            db,
        }
    }

    /// Another project, at both nodes.
    pub fn project(&self, name: &str, plan: &str) -> [Api; 2] {
        let key = self.db.project(name, plan);
        [self.a.with_key(&key), self.b.with_key(&key)]
    }

    /// Another project, on a plan made with these arguments of `admin plan set`.
    pub fn project_on_plan(&self, name: &str, terms: &[&str]) -> [Api; 2] {
        self.db.admin(&[&["plan", "set", name], terms].concat());
        self.project(name, name)
    }

    /// Takes turns between the nodes.
    pub fn either(&self, index: usize) -> &Api {
        [&self.a, &self.b][index % 2]
    }
}

/// The binary, with none of the developer's own settings.
pub fn fencepost() -> Command {
    without_settings(Command::new(env!("CARGO_BIN_EXE_fencepost")))
}

pub fn without_settings(mut command: Command) -> Command {
    for (name, _) in std::env::vars() {
        if name.starts_with("FENCEPOST_") || name.starts_with("PG") || name == "DATABASE_URL" {
            command.env_remove(name);
        }
    }
    command
}

#[track_caller]
pub fn stdout_json(output: &Output) -> Value {
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    serde_json::from_slice(&output.stdout).unwrap()
}

/// Runs a command that must fail with one line, and returns that. One that goes on is killed.
#[track_caller]
pub fn refusal(command: &mut Command) -> String {
    let (mut process, began) = (Node::spawn(command), Instant::now());
    let status = loop {
        if let Some(status) = process.status() {
            break status;
        }
        assert!(began.elapsed() < PATIENCE, "it goes on: {}", process.log());
        std::thread::sleep(Duration::from_millis(2));
    };
    let said = process.log();
    assert!(
        !status.success() && said.lines().count() == 1,
        "{status}: {said}"
    );
    said
}

/// A seed or a size from the environment.
pub fn setting(name: &str) -> Option<u64> {
    let text = std::env::var(name).ok()?;
    let number = text.parse();
    Some(number.unwrap_or_else(|_| panic!("{name} must be a whole number, not {text:?}")))
}

/// Waits until a condition holds.
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let began = Instant::now();
    while !holds().await {
        assert!(began.elapsed() < PATIENCE, "timed out waiting until {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}
