//! One etcd member, over gRPC. It syncs its log before it answers.

use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};
use etcd_client::{Client, Compare, CompareOp, LockOptions, PutOptions, Txn, TxnOp};

use super::TTL_SECONDS;
use crate::load::Load;
use crate::measure::Measure;
use crate::process::{Server, free_port};

pub struct Etcd {
    server: Server,
    /// Shared by all clients: one multiplexed connection is faster than one each.
    client: Client,
    pub version: String,
}

impl Etcd {
    pub async fn start(program: &Path) -> Result<Self> {
        let url = format!("http://127.0.0.1:{}", free_port()?);
        let peer_url = format!("http://127.0.0.1:{}", free_port()?);
        let server = Server::start(|folder| {
            let mut etcd = Command::new(program);
            etcd.args(["--data-dir", &format!("{folder}/data")]);
            etcd.args([
                "--listen-client-urls",
                &url,
                "--advertise-client-urls",
                &url,
            ]);
            etcd.args(["--listen-peer-urls", &peer_url]);
            etcd.args(["--initial-advertise-peer-urls", &peer_url]);
            etcd.args(["--initial-cluster", &format!("default={peer_url}")]);
            etcd
        })?;
        let ready = async || {
            let mut client = Client::connect([&url], None).await?;
            Ok((format!("etcd {}", client.status().await?.version()), client))
        };
        let (version, client) = server.await_ready(ready).await?;
        Ok(Self {
            server,
            client,
            version,
        })
    }

    /// Grant, create, revoke: each lock has its own TTL, as in Fencepost.
    pub async fn lease_per_lock(&self, load: Load) -> Result<Measure> {
        let connect = async |_| Ok(self.client.clone());
        let step = async |client: &mut Client, name: String| {
            let lease = grant(client).await?;
            create(client, &name, lease).await?;
            client.lease_revoke(lease).await?;
            Ok(())
        };
        load.drive(&self.server, connect, step).await
    }

    /// Create, delete: all of a client's locks share one TTL.
    pub async fn lease_per_client(&self, load: Load) -> Result<Measure> {
        let step = async |(client, lease): &mut (Client, i64), name: String| {
            create(client, &name, *lease).await?;
            ensure!(client.delete(name, None).await?.deleted() == 1, "not held");
            Ok(())
        };
        let connect = async |_| self.client_with_lease().await;
        load.drive(&self.server, connect, step).await
    }

    /// Lock, unlock: the server queues the callers.
    pub async fn lock_api(&self, load: Load) -> Result<Measure> {
        let step = async |(client, lease): &mut (Client, i64), name: String| {
            let options = LockOptions::new().with_lease(*lease);
            let held = client.lock(name, Some(options)).await?;
            client.unlock(held.key()).await?;
            Ok(())
        };
        let connect = async |_| self.client_with_lease().await;
        load.drive(&self.server, connect, step).await
    }

    async fn client_with_lease(&self) -> Result<(Client, i64)> {
        let mut client = self.client.clone();
        let lease = grant(&mut client).await?;
        Ok((client, lease))
    }
}

async fn grant(client: &mut Client) -> Result<i64> {
    Ok(client.lease_grant(TTL_SECONDS.into(), None).await?.id())
}

async fn create(client: &mut Client, name: &str, lease: i64) -> Result<()> {
    let put = TxnOp::put(name, "bench", Some(PutOptions::new().with_lease(lease)));
    let absent = Compare::create_revision(name, CompareOp::Equal, 0);
    let reply = client
        .txn(Txn::new().when([absent]).and_then([put]))
        .await?;
    ensure!(reply.succeeded(), "{name} is held");
    Ok(())
}
