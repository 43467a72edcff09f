//! Forces a race in Patroni. A host checks that it may lead, and only then takes the leader key. If it stalls
//! in between while another host leads and fails, it promotes itself without that host's commits.

use std::process::Command;

use nix::sys::signal::Signal::SIGCONT;
use sqlx::{Connection, PgConnection};
use tokio::time::timeout;

use super::host::{Host, Program, signal_all};
use super::{PATIENCE, Patroni};
use crate::faults::own_postgres::succeed;

impl Patroni {
    /// `meanwhile` runs while the other host leads. Returns when the former primary can commit again.
    pub async fn promote_former_primary(&self, meanwhile: impl Future<Output = ()>) {
        let (former, successor) = self.await_whole().await;
        let is_other = |host: &&Host| host.name != former.name;
        let others: Vec<_> = self.hosts.iter().filter(is_other).collect();

        // The former primary comes back as a standby, finds the key free, and asks how far its rival is.
        let frozen = others.iter().flat_map(|host| host.freeze(Program::Patroni));
        let frozen: Vec<_> = frozen.collect();
        former.kill_database();
        self.expire_leader_key(former);
        let asked = successor.patroni_link().next_connection();
        former.run(Program::Patroni);
        timeout(PATIENCE, asked).await.expect("it asks its rival");
        let stalled = former.freeze(Program::Patroni);

        signal_all(&frozen, SIGCONT);
        self.await_role(successor, "leader").await;
        meanwhile.await;

        others.iter().for_each(|host| host.kill_database());
        self.expire_leader_key(former);
        signal_all(&stalled, SIGCONT);
        self.await_role(former, "leader").await;
        // Its commits need a standby.
        others[0].erase_data();
        others[0].run(Program::Patroni);
        self.await_role(others[0], "sync_standby").await;
    }

    async fn await_role(&self, host: &Host, role: &str) {
        self.await_some(&format!("{} is the {role}", host.name), || async {
            (self.find(host, role).await).filter(|found| found.name == host.name)
        })
        .await;
    }

    /// Unlike [`Self::primary_url`], it does not need every host.
    pub async fn connect_to_primary(&self) -> PgConnection {
        for host in &self.hosts {
            if let Some(primary) = self.find(host, "leader").await {
                let url = self.superuser_url(primary, "fencepost");
                return PgConnection::connect(&url).await.unwrap();
            }
        }
        panic!("no host leads");
    }

    /// Spares the test the wait for its `ttl`.
    fn expire_leader_key(&self, host: &Host) {
        let url = format!("https://{}:2379/v3/kv/deleterange", host.ip);
        // `/service/fencepost/leader`, in base64.
        let key = r#"{"key": "L3NlcnZpY2UvZmVuY2Vwb3N0L2xlYWRlcg=="}"#;
        let mut curl = Command::new("curl");
        curl.arg("--cacert").arg(self.configured.authority());
        curl.arg("--cert").arg(self.configured.host_pem());
        succeed(curl.args(["--fail", "--noproxy", "*", "--data", key, &url]));
    }
}
