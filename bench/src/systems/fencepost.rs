//! Fencepost as shipped: `fencepost serve` with its embedded Postgres and default settings.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};
use uuid::Uuid;

use super::TTL_SECONDS;
use crate::http::Connection;
use crate::load::Load;
use crate::measure::Measure;
use crate::process::{Server, free_port, output};

pub struct Fencepost {
    pub server: Server,
    program: PathBuf,
    port: u16,
    /// Of a project on the `unlimited` plan.
    key: String,
}

impl Fencepost {
    pub async fn start(program: &Path, settings: &[&str]) -> Result<Self> {
        let (server, port) = serve(program, settings).await?;
        let key = fs::read_to_string(server.folder.path().join("api-key"))?;
        Ok(Self {
            server,
            program: program.to_owned(),
            port,
            key: key.trim().to_owned(),
        })
    }

    /// Another node on this one's database.
    pub async fn second_node(&self) -> Result<Self> {
        let sockets = self.postgres_folder();
        let url = format!("postgres://fencepost@/postgres?host={}", sockets.display());
        self.node_at(&url).await
    }

    /// `url` must lead to this node's database.
    pub async fn node_at(&self, url: &str) -> Result<Self> {
        let (server, port) = serve(&self.program, &["--database-url", url]).await?;
        Ok(Self {
            server,
            program: self.program.clone(),
            port,
            key: self.key.clone(),
        })
    }

    pub fn versions(&self) -> Result<String> {
        let own = output(Command::new(&self.program).arg("--version"))?;
        let postgres = fs::read_to_string(self.postgres_folder().join("data/PG_VERSION"))?;
        Ok(format!("{} on Postgres {}", own.trim(), postgres.trim()))
    }

    /// Keys of new projects with a cap on units and on rate, both too high to be reached.
    pub fn capped_projects(&self, count: usize) -> Result<Vec<String>> {
        #[derive(Deserialize)]
        struct Created {
            api_key: String,
        }
        self.admin("plan set capped --units 1000000000 --per-minute 60000000 --burst 1000000")?;
        (0..count)
            .map(|index| {
                let created = self.admin(&format!("project create p{index} --plan capped"))?;
                Ok(serde_json::from_str::<Created>(&created)?.api_key)
            })
            .collect()
    }

    /// Tables and indexes, without the write-ahead log.
    pub fn stored_bytes(&self) -> Result<u64> {
        let mut bytes = 0;
        for database in fs::read_dir(self.postgres_folder().join("data/base"))? {
            let files = fs::read_dir(database?.path())?;
            bytes += files
                .filter_map(|file| Some(file.ok()?.metadata().ok()?.len()))
                .sum::<u64>();
        }
        Ok(bytes)
    }

    pub async fn client(&self) -> Result<Client> {
        let mut connection = Connection::open(self.port).await?;
        connection.use_key(&self.key);
        Ok(Client(connection))
    }

    /// Acquire and release. `terms` are more fields of the acquire, each after a comma.
    pub async fn cycles(&self, load: Load, terms: &str) -> Result<Measure> {
        let connect = async |_| self.client().await;
        let step = async |client: &mut Client, name: String| client.cycle(&name, terms).await;
        load.drive(&self.server, connect, step).await
    }

    /// As [`Self::cycles`], each cycle in a project picked at random.
    pub async fn cycles_across(&self, load: Load, keys: &[String]) -> Result<Measure> {
        let connect = async |_| self.client().await;
        let step = async |client: &mut Client, name: String| {
            client.0.use_key(&keys[fastrand::usize(..keys.len())]);
            client.cycle(&name, "").await
        };
        load.drive(&self.server, connect, step).await
    }

    fn admin(&self, words: &str) -> Result<String> {
        let mut admin = Command::new(&self.program);
        admin
            .env_remove("DATABASE_URL")
            .env_remove("FENCEPOST_DATABASE_URL");
        admin.arg("admin").args(words.split(' ')).arg("--json");
        output(admin.arg("--data-dir").arg(self.server.folder.path()))
    }

    pub fn postgres_folder(&self) -> PathBuf {
        self.server.folder.path().join("postgres")
    }

    pub fn postgres_socket(&self) -> PathBuf {
        self.postgres_folder().join(".s.PGSQL.5432")
    }
}

async fn serve(program: &Path, settings: &[&str]) -> Result<(Server, u16)> {
    let port = free_port()?;
    let server = Server::start(|folder| {
        let mut serve = Command::new(program);
        // The load must never reach a database that the benchmark did not make.
        serve
            .env_remove("DATABASE_URL")
            .env_remove("FENCEPOST_DATABASE_URL");
        let listen = format!("127.0.0.1:{port}");
        // As a flag it would be refused beside a second node's database URL.
        serve.env("FENCEPOST_DATA_DIR", folder);
        serve.args(["serve", "--listen", &listen]);
        serve.args(settings);
        serve
    })?;
    let ready = async || {
        let mut connection = Connection::open(port).await?;
        connection.send("GET", "/readyz", String::new()).await
    };
    let _: IgnoredAny = server.await_ready(ready).await?;
    Ok((server, port))
}

/// Every call that takes a `request_id` carries a new random one.
pub struct Client(pub Connection);

#[derive(Deserialize)]
pub struct Answer {
    status: String,
    pub lease_id: String,
    #[serde(default)]
    pub valid_for_ms: u64,
}

#[derive(Deserialize)]
struct Answers {
    leases: Vec<Answer>,
}

pub fn new_request_id() -> String {
    Uuid::from_u128(fastrand::u128(..)).to_string()
}

impl Client {
    pub async fn cycle(&mut self, name: &str, terms: &str) -> Result<()> {
        let grant = self.acquire(name, terms).await?;
        self.release(&grant.lease_id).await
    }

    pub async fn acquire(&mut self, name: &str, terms: &str) -> Result<Answer> {
        self.acquire_for(name, TTL_SECONDS, terms).await
    }

    pub async fn acquire_for(&mut self, name: &str, ttl: u32, terms: &str) -> Result<Answer> {
        let fields =
            format!(r#","resource":"{name}","agent_id":"bench","ttl_seconds":{ttl}{terms}"#);
        self.call("POST", "/v1/leases", &fields, "GRANTED").await
    }

    pub async fn renew(&mut self, lease_id: &str) -> Result<()> {
        let path = format!("/v1/leases/{lease_id}/renew");
        self.call("POST", &path, "", "RENEWED").await.map(drop)
    }

    pub async fn release(&mut self, lease_id: &str) -> Result<()> {
        let path = format!("/v1/leases/{lease_id}");
        self.call("DELETE", &path, "", "RELEASED").await.map(drop)
    }

    /// The ids of the leases, one for each name.
    pub async fn acquire_batch(&mut self, names: &[String]) -> Result<Vec<String>> {
        let body = json!({
            "request_id": new_request_id(),
            "resources": names,
            "agent_id": "bench",
            "ttl_seconds": TTL_SECONDS,
        });
        self.call_for_many("/v1/leases/batch", &body, names.len(), "GRANTED")
            .await
    }

    pub async fn renew_many(&mut self, lease_ids: &[String]) -> Result<()> {
        self.change_many("/v1/leases/renew", lease_ids, "RENEWED")
            .await
    }

    pub async fn release_many(&mut self, lease_ids: &[String]) -> Result<()> {
        self.change_many("/v1/leases/release", lease_ids, "RELEASED")
            .await
    }

    async fn change_many(&mut self, path: &str, lease_ids: &[String], wanted: &str) -> Result<()> {
        let body = json!({"lease_ids": lease_ids});
        let answered = self.call_for_many(path, &body, lease_ids.len(), wanted);
        ensure!(answered.await? == lease_ids, "{path}: other leases");
        Ok(())
    }

    async fn call_for_many(
        &mut self,
        path: &str,
        body: &Value,
        count: usize,
        wanted: &str,
    ) -> Result<Vec<String>> {
        let Answers { leases } = self.0.send("POST", path, body.to_string()).await?;
        ensure!(leases.len() == count, "{path}: {} leases", leases.len());
        let checked = leases.into_iter().map(|answer| {
            ensure!(answer.status == wanted, "{path}: {}", answer.status);
            Ok(answer.lease_id)
        });
        checked.collect()
    }

    async fn call(
        &mut self,
        method: &str,
        path: &str,
        fields: &str,
        wanted: &str,
    ) -> Result<Answer> {
        let request_id = new_request_id();
        let body = format!(r#"{{"request_id":"{request_id}"{fields}}}"#);
        let answer: Answer = self.0.send(method, path, body).await?;
        ensure!(answer.status == wanted, "{path}: {}", answer.status);
        Ok(answer)
    }
}
