//! Loads that are within the documented limits, and grow with a neighbour's size.

use std::time::Duration;

use futures_util::{StreamExt, stream};
use nix::sys::resource::Resource;
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio::time::sleep;
use uuid::Uuid;

use super::clients::Client;
use super::quiet::{HOLDERS, Holders, Quiet, TTL};
use super::tally::Tally;
use super::{Machine, allow_sockets, crowd, serve};
use crate::faults::raw_http::{Socket, limited_node, post, post_head, request};
use crate::support::api::wide_paths;
use crate::support::database::CLUSTER;
use crate::support::proxy::Link;
use crate::support::{Answer, Api, Database, Node, Proxy, eventually};

const MAX_MEMORY_MIB: u64 = 500;
const LOAD_TIME: Duration = Duration::from_secs(15);
const NEIGHBOURS_TTL: Duration = Duration::from_secs(15);

struct Stage {
    quiet: Quiet,
    neighbour: Api,
    /// What the neighbour's clients are answered.
    load: Tally,
    node: Node,
    db: Database,
}

impl Stage {
    async fn new() -> Self {
        let db = Database::new().await;
        Self::with(Node::run(&mut serve(&db.url)), db).await
    }

    async fn with(node: Node, db: Database) -> Self {
        allow_sockets(16_000);
        Self {
            neighbour: node.api(&db.project("neighbour", "unlimited")),
            quiet: Quiet::start(&db, &node, HOLDERS, TTL).await,
            load: Tally::default(),
            node,
            db,
        }
    }

    fn client(&self) -> Client {
        Client::new(&self.node.url, &self.neighbour.key, &self.load)
    }

    /// Clients that each send a request as fast as it is answered.
    fn repeat(&self, clients: usize, request: &str) -> JoinSet<()> {
        crowd(clients, |_, _| self.client().repeat(request.to_owned()))
    }

    /// Holds 100 wide leases on the resource `tree`, and returns the last.
    async fn wide_tree(&self) -> Answer {
        let hold = async |_| {
            let lease = json!({"resource": "tree", "paths": wide_paths(), "ttl_seconds": 600});
            self.neighbour.acquire(lease).await.is(200, "GRANTED")
        };
        let mut leases: Vec<_> = stream::iter(0..100).then(hold).collect().await;
        leases.pop().unwrap()
    }

    /// Lets the load run, and then judges what the quiet project saw.
    async fn finish<const KINDS: usize>(self, mut load: [JoinSet<()>; KINDS]) -> Tally {
        sleep(LOAD_TIME).await;
        println!("the load:{}", self.load);
        self.quiet
            .assert_undisturbed(&self.node, MAX_MEMORY_MIB, true)
            .await;
        let ended = load.iter_mut().find_map(JoinSet::try_join_next);
        assert!(ended.is_none(), "a client ended: {ended:?}");
        self.load
    }
}

fn tool_call(tool: &str, arguments: Value) -> String {
    let call = json!({"name": tool, "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}).to_string()
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_idle_watchers() {
    let stage = Stage::new().await;
    let watchers = crowd(11_000, |index, phase| {
        let path = format!("/v1/resources/{index}/wait");
        let wait =
            |version: &str| json!({"changed_since": version, "timeout_seconds": 60}).to_string();
        stage.client().watch(path, wait, LOAD_TIME.mul_f64(phase))
    });
    sleep(LOAD_TIME).await;
    stage.finish([watchers]).await;
}

async fn fan_out(path: &str, wait: fn(&str) -> String) {
    const WATCHERS: usize = 2_400;
    let stage = Stage::new().await;
    let (lease, neighbour) = (stage.wide_tree().await, stage.neighbour.clone());
    let watchers = crowd(WATCHERS, |_, _| {
        stage.client().watch(path.to_owned(), wait, Duration::ZERO)
    });
    eventually("all watch", async || stage.load.count(200) >= WATCHERS).await;
    let changes = JoinSet::from_iter([async move {
        loop {
            sleep(Duration::from_secs(3)).await;
            neighbour
                .renew(&lease, json!({"metadata": {"step": Uuid::new_v4()}}))
                .await;
        }
    }]);
    let answers = stage.finish([watchers, changes]).await;
    assert!(answers.count(200) >= 2 * WATCHERS);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_fan_out_by_http() {
    let wait = |version: &str| json!({"changed_since": version, "timeout_seconds": 60}).to_string();
    fan_out("/v1/resources/tree/wait", wait).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_fan_out_by_mcp() {
    let wait = |version: &str| {
        let wait = json!({"resource": "tree", "changed_since": version, "timeout_seconds": 60});
        tool_call("claim_wait", wait)
    };
    fan_out("/mcp", wait).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_restart_with_many_keys() {
    let (db, network) = (Database::new().await, Machine::start());
    let (socket, name) = (CLUSTER.socket(), db.name.clone());
    let link = network
        .handle
        .spawn(async move { Proxy::to_socket(&socket, &name).await });
    let link = link.await.unwrap();
    let mut stage = Stage::with(Node::run(&mut serve(&link.url)), db).await;
    let mut keys = Vec::new();
    for project in 0..5 {
        let admin = stage
            .node
            .api(&stage.db.project(&project.to_string(), "unlimited"));
        let made = stream::iter(1..1_000).map(|_| admin.with_new_key(json!({})));
        keys.extend(
            made.buffered(4)
                .map(|api| api.key)
                .collect::<Vec<_>>()
                .await,
        );
        keys.push(admin.key);
    }
    let each_way = Duration::from_millis(10);
    link.set(Link::Slow {
        requests: each_way,
        replies: each_way,
    });
    let renewals = Tally::default();
    let clients = crowd(keys.len(), |index, phase| {
        let client = Client::new(&stage.node.url, &keys[index], &stage.load);
        client.hold(
            json!({}),
            NEIGHBOURS_TTL,
            NEIGHBOURS_TTL.mul_f64(phase),
            renewals.clone(),
        )
    });
    eventually("all hold", async || stage.load.count(200) == keys.len()).await;
    let mut holders = Holders { clients, renewals };

    // Nothing is taken over while no node runs.
    stage.quiet.stop_takeovers();
    stage.node.stop(Signal::SIGTERM).await;
    let address = stage.node.url.replace("http://", "");
    stage.node = Node::run(serve(&link.url).args(["--listen", &address]));
    stage.quiet.start_takeovers();
    sleep(NEIGHBOURS_TTL).await;
    holders.await_renewals().await;
    holders.assert_none_lost("holders with a key each");
    stage
        .quiet
        .assert_undisturbed(&stage.node, MAX_MEMORY_MIB, true)
        .await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_wide_paths() {
    let stage = Stage::new().await;
    let (acquires, renewals) = (Tally::default(), Tally::default());
    let mut holders = Holders {
        clients: JoinSet::new(),
        renewals,
    };
    while holders.clients.len() < 990 {
        for _ in 0..10 {
            let client = Client::new(&stage.node.url, &stage.neighbour.key, &acquires);
            let lease = json!({"resource": "tree", "paths": wide_paths()});
            let renewals = holders.renewals.clone();
            holders
                .clients
                .spawn(client.hold(lease, NEIGHBOURS_TTL, Duration::ZERO, renewals));
        }
        eventually("they hold", async || {
            acquires.count(200) == holders.clients.len()
        })
        .await;
    }
    // Seven more such trees, so that the project compares paths on all the connections that it may use.
    let copies = "insert into resources (project_id, name, last_token, kept_from)
        select project_id, name || n, last_token, now() from resources, generate_series(1, 7) n where name = 'tree';
        insert into leases (project_id, id, resource, token, slot, capacity, mode, paths, cover, ttl_seconds, granted_at, expires_at)
        select project_id, gen_random_uuid(), resource || n, token, slot, 1, mode, paths, cover, 600, now(), now() + '600 s'
        from leases, generate_series(1, 7) n where resource = 'tree'";
    stage.db.run(copies).await;
    let acquirers = crowd(32, |index, _| {
        let tree = ["tree".to_owned(), format!("tree{}", 1 + index % 7)][index % 2].clone();
        let lease = json!({"resource": tree, "paths": wide_paths(), "ttl_seconds": 1});
        stage
            .client()
            .repeat(post("/v1/leases", &stage.neighbour.key, &lease.to_string()))
    });
    sleep(NEIGHBOURS_TTL).await;
    holders.await_renewals().await;
    holders.assert_none_lost("holders of wide paths");
    assert!(stage.finish([acquirers]).await.count(200) > 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_large_pages() {
    let stage = Stage::new().await;
    stage.wide_tree().await;
    let history = "insert into leases (project_id, id, resource, token, slot, capacity, mode, paths, ttl_seconds,
                            granted_at, expires_at, ended_at, end_reason, holds_slot)
        select project_id, gen_random_uuid(), resource, 10 * slot + n, slot, 1, mode, paths, 600, now(), now(), now(), 'released', false
        from leases, generate_series(1, 9) n where resource = 'tree'";
    stage.db.run(history).await;
    let key = &stage.neighbour.key;
    let page = request("GET", "/v1/resources/tree/history?limit=1000", key, "");
    // They ask for more than a socket's buffer takes.
    let slow_readers = crowd(1_000, |_, _| {
        let (url, pages) = (stage.node.url.clone(), page.repeat(8));
        async move {
            let mut socket = Socket::with_small_window(&url).await.unwrap();
            socket.send(pages).await.unwrap();
            std::future::pending().await
        }
    });
    let readers = stage.repeat(60, &page);
    let statuses = stage.repeat(200, &request("GET", "/v1/resources/tree/status", key, ""));
    sleep(LOAD_TIME).await;
    assert!(
        stage
            .finish([slow_readers, readers, statuses])
            .await
            .count(200)
            > 0
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_large_requests() {
    let stage = Stage::new().await;
    let neighbour = &stage.neighbour;
    neighbour.hold("busy", 600).await;
    let unfinished = post_head("/v1/leases", &neighbour.key, 65_000) + &" ".repeat(64_000);
    let uploads = crowd(5_000, |_, _| {
        let (url, request) = (stage.node.url.clone(), unfinished.clone());
        async move {
            let mut socket = Socket::connect(&url).await.unwrap();
            // The node may close it first.
            let _ = socket.send(request).await;
            std::future::pending().await
        }
    });
    let data = json!({"data": "x".repeat(32_000)}).to_string();
    let path = neighbour.hold("job", 600).await.path("/checkpoint");
    let checkpoints = stage.repeat(2_000, &request("PUT", &path, &neighbour.key, &data));
    assert!(stage.finish([uploads, checkpoints]).await.count(200) > 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_renewals_without_pause() {
    let stage = Stage::new().await;
    let path = stage.neighbour.hold("job", 600).await.path("/renew");
    let renewals = stage.repeat(6_000, &post(&path, &stage.neighbour.key, "{}"));
    assert!(stage.finish([renewals]).await.count(200) > 0);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_work_for_nothing() {
    let stage = Stage::new().await;
    stage.db.admin(&["plan", "set", "spent", "--units", "0"]);
    let (spent, free) = (
        stage.db.project("spent", "spent"),
        stage.db.project("free", "free"),
    );
    let batch = json!({"resources": (0..32).map(|n| n.to_string()).collect::<Vec<_>>()});
    let ping = json!({"jsonrpc": "2.0", "id": 1, "method": "ping"});
    let load = [
        post("/v1/leases", &spent, r#"{"resource": "new"}"#),
        post("/v1/leases/batch", &spent, &batch.to_string()),
        post("/mcp", &free, &ping.to_string()),
        request("DELETE", &format!("/v1/keys/{}", Uuid::new_v4()), &free, ""),
    ];
    let load = load.map(|request| stage.repeat(500, &request));
    let answers = stage.finish(load).await;
    assert!(answers.count(429) > answers.count(200) + answers.count(404));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_waiters_with_few_files() {
    let db = Database::new().await;
    let node = limited_node(&mut serve(&db.url), Resource::RLIMIT_NOFILE, 1_024);
    let stage = Stage::with(node, db).await;
    stage.neighbour.hold("busy", 600).await;
    let waiters = crowd(900, |_, _| stage.client().wait_for("busy"));
    let (url, probes) = (stage.node.url.clone(), Tally::default());
    let probed = probes.clone();
    let balancer = JoinSet::from_iter([async move {
        loop {
            let mut client = Client::new(&url, "", &probed);
            client.send(&request("GET", "/healthz", "", "")).await;
            sleep(Duration::from_millis(50)).await;
        }
    }]);
    assert!(stage.finish([waiters, balancer]).await.count(503) > 0);
    assert_eq!(probes.codes(), [200]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/overload-run"]
async fn full_lists_of_expired_leases() {
    let db = Database::new().await;
    let node = Node::run(serve(&db.url).arg("--sweep-interval=1d"));
    let stage = Stage::with(node, db).await;
    stage.db.add_expired_leases("neighbour", 200_000).await;
    let lists = stage.repeat(100, &request("GET", "/v1/leases", &stage.neighbour.key, ""));
    assert_eq!(stage.finish([lists]).await.codes(), [200]);
}
