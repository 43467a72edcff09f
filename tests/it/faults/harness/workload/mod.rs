//! The clients. Each is a task with its own connections and its own share of the seed.

mod client;
mod contender;
mod errands;
mod freezer;
mod keeper;
mod steady;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use tokio::sync::{Notify, RwLock};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

pub use keeper::KEPT_TTL;
pub use steady::take_every_slot;

use super::history::History;
use super::system::{BULK_PROJECT, CAPPED_PROJECT, System};
use client::Client;
use contender::Contender;

const CONTENDERS: usize = 60;
const SOLOISTS: usize = 2;
const KEEPERS: usize = 2;
/// One for each project, so that no freeze is lifted by another client.
const FREEZERS: usize = 2;

/// How the nemesis reaches a client.
#[derive(Default)]
pub struct Strings {
    /// Written while the client is paused.
    awake: RwLock<()>,
    killed: Notify,
}

impl Strings {
    /// The client stops before its next call or write, and then goes on as if no time had passed.
    pub async fn pause(&self, length: Duration) {
        let _paused = self.awake.write().await;
        tokio::time::sleep(length).await;
    }

    /// The client hangs up in mid-call and forgets what it holds. A new one takes its place.
    pub fn kill(&self) {
        self.killed.notify_waiters();
    }
}

pub struct Load {
    rng: Rng,
    system: Arc<System>,
    history: Arc<History>,
    crowd: Vec<Arc<Strings>>,
    stopping: CancellationToken,
    tasks: JoinSet<()>,
}

impl Load {
    pub fn start(rng: Rng, system: &Arc<System>, history: &Arc<History>) -> Self {
        let mut load = Self {
            rng,
            system: system.clone(),
            history: history.clone(),
            crowd: Vec::new(),
            stopping: CancellationToken::new(),
            tasks: JoinSet::new(),
        };
        for index in 0..CONTENDERS {
            let client = load.new_client(index % CAPPED_PROJECT);
            load.tasks.spawn(Contender::new(client).run());
        }
        for _ in 0..SOLOISTS {
            let client = load.new_client(CAPPED_PROJECT);
            load.tasks.spawn(steady::take_new_names(client));
        }
        for project in 0..KEEPERS {
            let [keeper, rival] = [0, 1].map(|_| load.new_client(project));
            load.tasks.spawn(keeper::keep_new_names(keeper, rival));
        }
        for project in 0..FREEZERS {
            let client = load.new_client(project);
            load.tasks.spawn(freezer::freeze_in_turn(client));
        }
        let client = load.new_client(BULK_PROJECT);
        load.tasks.spawn(steady::take_new_names_together(client));
        load
    }

    fn new_client(&mut self, project: usize) -> Client {
        let mut client = Client::new(self.rng.fork(), project, &self.system, &self.history);
        client.stopping = self.stopping.clone();
        self.crowd.push(client.strings.clone());
        client
    }

    pub fn crowd(&self) -> &[Arc<Strings>] {
        &self.crowd
    }

    /// Lets every call under way finish.
    pub async fn stop(self) {
        self.stopping.cancel();
        self.tasks.join_all().await;
    }
}
