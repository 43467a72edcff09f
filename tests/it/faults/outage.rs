//! With the database down or its disk full, calls get 503 and the node recovers by itself. With
//! `--nocapture`, these print how soon.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use futures_util::future::join_all;
use serde_json::{Value, json};
use tempfile::TempDir;
use uuid::Uuid;

use super::insist;
use super::own_postgres::Postgres;
use crate::support::{Answer, Api, Node, eventually};

/// Three times what is promised, for loaded machines.
const SLOWEST_REFUSAL: Duration = Duration::from_secs(15);

struct Site {
    api: Api,
    /// A good key that the node has not seen yet.
    newcomer: Api,
    lease: Answer,
    node: Node,
    server: Postgres,
}

impl Site {
    async fn on(server: Postgres) -> Self {
        let node = Node::start(&server.db.url, &[]);
        let api = node.api(&server.db.project("main", "unlimited"));
        Self {
            newcomer: api.with_new_key(json!({})).await,
            lease: api.hold("held", 600).await,
            api,
            node,
            server,
        }
    }

    /// Far more calls than the node has connections.
    async fn refuses_everything(&self, case: &str) {
        let began = Instant::now();
        let calls = (0..100).map(async |index| match index % 5 {
            0 => self.api.renew(&self.lease, Value::Null).await,
            1 => self.api.status("held").await,
            2 => self.newcomer.status("held").await,
            3 => {
                self.api
                    .acquire(json!({"resource": index.to_string()}))
                    .await
            }
            _ => {
                self.api
                    .acquire(json!({"resource": "held", "wait_seconds": 60}))
                    .await
            }
        });
        for answer in join_all(calls).await {
            assert!(
                answer
                    .is(503, "UNAVAILABLE")
                    .header("retry-after")
                    .is_some()
            );
        }
        println!(
            "{case}: 100 calls had their 503 after {:.2?}",
            began.elapsed()
        );
        assert!(began.elapsed() < SLOWEST_REFUSAL);
        self.await_readiness(503).await;
    }

    async fn recovers(&self, case: &str) {
        let began = Instant::now();
        insist::renew(&self.api, &self.lease)
            .await
            .is(200, "RENEWED");
        println!(
            "{case}: a renewal succeeded {:.2?} after it ended",
            began.elapsed()
        );
        insist::hold(&self.newcomer, &Uuid::new_v4().to_string()).await;
        self.await_readiness(200).await;
    }

    async fn await_readiness(&self, code: u16) {
        eventually("readiness follows", async || {
            self.api.get("/readyz").await.code == code
        })
        .await;
    }

    /// Acquires until a call is refused, and returns the grants up to then.
    async fn use_up_the_disk(&self) -> Vec<Answer> {
        let mut grants = Vec::new();
        loop {
            let began = Instant::now();
            let request = json!({"resource": Uuid::new_v4(), "ttl_seconds": 600});
            let answer = self.api.acquire(request).await;
            if answer.code != 200 {
                answer.is(503, "UNAVAILABLE");
                println!("disk full: 503 after {:.2?}", began.elapsed());
                assert!(began.elapsed() < SLOWEST_REFUSAL);
                return grants;
            }
            grants.push(answer);
            assert!(grants.len() < 10_000, "the disk is not full");
        }
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_database_that_crashes_or_falls_silent() {
    let mut site = Site::on(Postgres::new()).await;
    site.server.freeze().await;
    site.refuses_everything("silence").await;
    site.server.thaw();
    site.recovers("silence").await;

    site.server.crash();
    site.refuses_everything("crash").await;
    site.server.start();
    site.recovers("crash").await;
}

fn fill(ballast: &Path) {
    let mut file = File::create(ballast).unwrap();
    let fills_up = (0..65_536).any(|_| file.write_all(&[1; 4096]).is_err());
    assert!(fills_up, "SMALL_DISK has more than 256 MiB free");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/disk-full"]
async fn a_full_disk() {
    let disk = std::env::var_os("SMALL_DISK").expect("a folder on a small file system");
    let ballast = Path::new(&disk).join("ballast");
    let mut site = Site::on(Postgres::in_folder(TempDir::new_in(&disk).unwrap())).await;

    // A table cannot grow, and Postgres refuses the statement.
    fill(&ballast);
    let mut grants = site.use_up_the_disk().await;
    eventually("the log names the cause", async || {
        site.node.log().contains("No space left on device")
    })
    .await;
    fs::remove_file(&ballast).unwrap();
    site.recovers("no room for tables").await;

    // The write-ahead log cannot grow, and Postgres stops until there is room and it is started.
    let mut session = site.server.db.connect().await;
    fill(&ballast);
    let write_log = "select pg_logical_emit_message(true, 'ballast', repeat('x', 64 << 20))";
    assert!(sqlx::query(write_log).execute(&mut session).await.is_err());
    assert!(site.server.log().contains("PANIC"));
    grants.extend(site.use_up_the_disk().await);
    fs::remove_file(&ballast).unwrap();
    site.server.crash();
    site.server.start();
    site.recovers("no room for the log").await;

    assert!(!grants.is_empty());
    for grant in grants {
        site.api.renew(&grant, Value::Null).await.is(200, "RENEWED");
    }
}
