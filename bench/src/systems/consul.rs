//! One Consul server, over HTTP. Not its development mode, which keeps nothing on disk.

use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::json;

use super::TTL_SECONDS;
use crate::http::Connection;
use crate::load::Load;
use crate::measure::Measure;
use crate::process::{Server, free_port, output};

pub struct Consul {
    server: Server,
    port: u16,
    pub version: String,
}

impl Consul {
    pub async fn start() -> Result<Self> {
        let version = output(Command::new("consul").arg("version"))?;
        let port = free_port()?;
        let settings = json!({
            "server": true, "bootstrap": true, "bind_addr": "127.0.0.1",
            "disable_update_check": true, "performance": { "raft_multiplier": 1 },
            "ports": {
                "http": port, "server": free_port()?, "serf_lan": free_port()?,
                "serf_wan": -1, "dns": -1, "grpc": -1,
            },
        });
        let server = Server::start(|folder| {
            let mut consul = Command::new("consul");
            consul.args(["agent", "-data-dir", &format!("{folder}/data")]);
            consul.args(["-hcl", &settings.to_string()]);
            consul
        })?;
        server.await_ready(async || session(port).await).await?;
        Ok(Self {
            server,
            port,
            version: version.lines().take(1).collect(),
        })
    }

    /// Acquire, release: all of a client's locks share one TTL.
    pub async fn session_per_client(&self, load: Load) -> Result<Measure> {
        let step = async |(connection, session): &mut (Connection, String), name: String| {
            for verb in ["acquire", "release"] {
                let path = format!("/v1/kv/{name}?{verb}={session}");
                let done: bool = connection.send("PUT", &path, "bench".to_owned()).await?;
                ensure!(done, "{path} was refused");
            }
            Ok(())
        };
        let connect = async |_| session(self.port).await;
        load.drive(&self.server, connect, step).await
    }
}

async fn session(port: u16) -> Result<(Connection, String)> {
    #[derive(Deserialize)]
    struct Created {
        #[serde(rename = "ID")]
        id: String,
    }
    let mut connection = Connection::open(port).await?;
    let terms = json!({ "TTL": format!("{TTL_SECONDS}s"), "LockDelay": "0s" }).to_string();
    let created: Created = connection.send("PUT", "/v1/session/create", terms).await?;
    Ok((connection, created.id))
}
