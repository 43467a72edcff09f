//! One Redis, over RESP, with `appendfsync always`. Its lock has no fencing token.

use std::process::Command;

use anyhow::{Result, ensure};
use redis::aio::MultiplexedConnection;

use super::TTL_SECONDS;
use crate::load::Load;
use crate::measure::Measure;
use crate::process::{Server, free_port, output};

const RELEASE: &str =
    "if redis.call('get', KEYS[1]) == ARGV[1] then return redis.call('del', KEYS[1]) end return 0";

pub struct Redis {
    server: Server,
    /// Shared by all clients, which pipelines their commands.
    connection: MultiplexedConnection,
    release_sha: String,
    pub version: String,
}

impl Redis {
    pub async fn start() -> Result<Self> {
        let version = output(Command::new("redis-server").arg("--version"))?;
        let port = free_port()?;
        let server = Server::start(|folder| {
            let mut redis = Command::new("redis-server");
            redis.args(["--bind", "127.0.0.1", "--port", &port.to_string()]);
            redis.args(["--dir", folder, "--save", ""]);
            redis.args(["--appendonly", "yes", "--appendfsync", "always"]);
            redis
        })?;
        let client = redis::Client::open(("127.0.0.1", port))?;
        let connect = async || Ok(client.get_multiplexed_async_connection().await?);
        let mut connection = server.await_ready(connect).await?;
        let mut load_script = redis::cmd("SCRIPT");
        load_script.arg("LOAD").arg(RELEASE);
        Ok(Self {
            server,
            release_sha: load_script.query_async(&mut connection).await?,
            connection,
            version: version.split(" sha=").take(1).collect(),
        })
    }

    /// `SET NX`, and a script that deletes the key if it is still the caller's.
    pub async fn set_nx(&self, load: Load) -> Result<Measure> {
        let step = async |connection: &mut MultiplexedConnection, name: String| {
            let owner = fastrand::u64(..);
            let (mut set, mut release) = (redis::cmd("SET"), redis::cmd("EVALSHA"));
            set.arg((&name, owner, "NX", "EX", TTL_SECONDS));
            ensure!(set.query_async::<bool>(connection).await?, "{name} is held");
            release.arg((&self.release_sha, 1, &name, owner));
            ensure!(release.query_async::<bool>(connection).await?, "not held");
            Ok(())
        };
        let connect = async |_| Ok(self.connection.clone());
        load.drive(&self.server, connect, step).await
    }
}
