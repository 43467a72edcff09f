//! What is under test: three nodes, their Postgres, and the store that leases protect.
//! Every link to a node, and from a node to Postgres, runs through a proxy of its own.

mod ledger;
mod member;
mod postgres;
mod store;

use futures_util::future::join_all;

pub use ledger::{LeaseRow, Ledger};
pub use member::{Member, RETENTION, THIS_BUILD};
use postgres::Postgres;
pub use store::Store;

use crate::support::Api;
use crate::support::database::admin;

pub const NODES: usize = 3;
/// Projects 0 and 1 have no cap. This one has, so its units are counted in a single row.
pub const CAPPED_PROJECT: usize = 2;
pub const PROJECTS: usize = 3;

pub struct System {
    pub members: Vec<Member>,
    /// An admin key of each project.
    pub keys: Vec<String>,
    pub postgres: Postgres,
    pub store: Store,
}

impl System {
    pub async fn start() -> Self {
        let (postgres, store) = tokio::join!(Postgres::start(), Store::start());
        let url = postgres.url();
        admin(&url, &["plan", "set", "capped", "--units", "1000000000"]);
        let create = |project: usize| {
            let plan = match project {
                CAPPED_PROJECT => "capped",
                _ => "unlimited",
            };
            let name = project.to_string();
            let made = admin(&url, &["project", "create", &name, "--plan", plan]);
            made["api_key"].as_str().unwrap().to_owned()
        };
        let keys = (0..PROJECTS).map(create).collect();
        postgres.instrument().await;
        Self {
            members: join_all((0..NODES).map(|_| Member::start(&postgres))).await,
            keys,
            postgres,
            store,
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
