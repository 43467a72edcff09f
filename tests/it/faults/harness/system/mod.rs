//! What is under test: three nodes, their Postgres, and the store that leases protect.
//! Every link to a node, and from a node to Postgres, runs through a proxy of its own.

mod backends;
mod ledger;
mod member;
mod patroni;
mod postgres;
mod store;

use futures_util::future::join_all;
use tokio::sync::RwLock;

pub use ledger::{LeaseRow, Ledger};
pub use member::{MOST_BACKENDS, Member, RETENTION};
pub use patroni::Outage;
use postgres::Postgres;
pub use store::Store;

use crate::support::{Api, database};

pub const NODES: usize = 3;
/// Projects 0 and 1 have no cap. This one has, so its units are counted in a single row.
pub const CAPPED_PROJECT: usize = 2;
/// It has a cap too, and makes no other calls than those for several leases at once.
pub const BULK_PROJECT: usize = 3;
pub const PROJECTS: usize = 4;

#[derive(Default)]
pub struct Setup {
    /// Whether clock faults step Postgres's own clock, and not only the SQL function `server_clock()`.
    pub real_clock: bool,
}

pub enum Topology {
    Single,
    WithStandby,
    /// Only its own outages can strike this database.
    Patroni,
}

pub struct System {
    pub members: Vec<Member>,
    /// An admin key of each project.
    pub keys: Vec<String>,
    pub postgres: Postgres,
    pub store: Store,
    /// Written while a fault is going to lose commits together with nodes.
    pub nodes_will_die: RwLock<()>,
}

impl System {
    pub async fn start(setup: Setup, topology: Topology) -> Self {
        let Setup { real_clock } = setup;
        let postgres = async {
            match topology {
                Topology::Single => Postgres::start(real_clock, false).await,
                Topology::WithStandby => Postgres::start(real_clock, true).await,
                Topology::Patroni => Postgres::under_patroni().await,
            }
        };
        let (postgres, store) = tokio::join!(postgres, Store::start());
        let url = postgres.node_url();
        database::admin(&url, &["plan", "set", "capped", "--units", "1000000000"]);
        let create = |project: usize| {
            let plan = match project {
                CAPPED_PROJECT | BULK_PROJECT => "capped",
                _ => "unlimited",
            };
            database::project(&url, &project.to_string(), plan)
        };
        let keys = (0..PROJECTS).map(create).collect();
        let members = join_all((0..NODES).map(|_| Member::start(&postgres))).await;
        postgres.instrument().await;
        Self {
            members,
            keys,
            postgres,
            store,
            nodes_will_die: RwLock::default(),
        }
    }

    /// A client of one node whose calls are not recorded.
    pub fn api(&self, node: usize, project: usize) -> Api {
        Api::new(&self.members[node].client_link.url, &self.keys[project])
    }

    pub async fn ledger(&self) -> Ledger {
        Ledger::read(&self.postgres, &self.store).await
    }
}
