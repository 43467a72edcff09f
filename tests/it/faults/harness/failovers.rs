//! The guarantees hold while Patroni fails over by itself, under the files in `deploy/patroni`.

use std::collections::BTreeMap;

use fencepost_client::wire::Status;
use fencepost_client::{Client, LeaseGuard};

use super::clock::{Micros, SECOND};
use super::history::{Events, Strike};
use super::system::{Outage, Setup, System, Topology};
use super::{Fault, Harness};
use crate::faults::insist;
use crate::faults::recovery::assert_paused;
use crate::support::{database, setting};

/// `docs/high-availability.md` says that this rides out a failover.
const ADVISED_TTL_SECONDS: u32 = 90;
const HOLDERS: usize = 10;
const OPERATIONS_PER_OUTAGE: u64 = 1_000;

/// Holders with the real SDK, each with a client of its own that lists all the nodes.
async fn hold_throughout(harness: &Harness, ttl: u32) -> Vec<LeaseGuard> {
    let system = &harness.system;
    let key = database::project(&system.postgres.node_url(), "holders", "unlimited");
    let urls: Vec<_> = (system.members.iter())
        .map(|member| member.client_link.url.as_str())
        .collect();
    let mut guards = Vec::new();
    for number in 0..HOLDERS {
        let client = Client::new(urls.join(","), &key).unwrap();
        let hold = client.hold(number.to_string()).ttl_seconds(ttl);
        guards.push(hold.wait_seconds(60).acquire().await.unwrap());
    }
    guards
}

/// The longest time without a new grant, from the last before an outage to the first after it.
fn longest_pause(events: &Events, strike: &Strike) -> Micros {
    let grants = events.calls.iter().filter(|call| {
        (call.reply.as_ref()).is_some_and(|reply| reply.is(Status::Granted) && !reply.replayed)
    });
    let mut times: Vec<_> = grants.map(|call| call.finished).collect();
    times.sort_unstable();
    let gaps = times.windows(2);
    let during = gaps.filter(|gap| gap[1] > strike.began && gap[0] < strike.healed);
    during.map(|gap| gap[1] - gap[0]).max().unwrap()
}

fn print_pauses(events: &Events) {
    let mut pauses: BTreeMap<String, Vec<f64>> = BTreeMap::new();
    for strike in &events.strikes {
        let seconds = longest_pause(events, strike) as f64 / SECOND as f64;
        pauses
            .entry(format!("{:?}", strike.fault))
            .or_default()
            .push(seconds);
    }
    for (fault, mut seconds) in pauses {
        seconds.sort_by(f64::total_cmp);
        println!("{fault}: grants paused for {seconds:.1?} s");
    }
}

/// Each round has each of the outages once.
async fn survive(outages: &[Outage], rounds: u64, ttl: u32) {
    let faults: Vec<_> = outages.iter().copied().map(Fault::Patroni).collect();
    let mut harness = Harness::start(&faults).await;
    let holders = hold_throughout(&harness, ttl).await;
    let count = outages.len() as u64;
    for _ in 0..rounds {
        harness.round(OPERATIONS_PER_OUTAGE * count, count).await;
        // So that the last pause has an end.
        let verdict = harness.round(OPERATIONS_PER_OUTAGE, 0).await;
        harness.assert_clean(&verdict);
        println!("{} outages, no violation", verdict.times("faults"));
    }
    let verdict = harness.finish().await;
    print_pauses(&harness.history.events());
    harness.assert_clean(&verdict);
    println!("{verdict}");
    for guard in holders {
        let released = guard.release().await;
        released.unwrap_or_else(|error| panic!("a lease with a TTL of {ttl} s: {error}"));
    }
    println!("{HOLDERS} holders with a TTL of {ttl} s kept their leases");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/patroni"]
async fn short_run() {
    // How long a failover takes is for the long run to judge.
    let ttl = 3_600;
    survive(&[Outage::KillPostgres, Outage::CutOffFromPeers], 1, ttl).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "run by scripts/checks/patroni"]
async fn a_former_primary_that_promotes_itself_without_the_later_commits_pauses() {
    let system = System::start(Setup::default(), Topology::Patroni).await;
    let api = system.api(0, 0);
    let grant = async {
        insist::hold(&api, "job").await;
    };
    system
        .postgres
        .patroni()
        .promote_former_primary(grant)
        .await;

    let mut connection = system.postgres.patroni().connect_to_primary().await;
    let leases = sqlx::query_scalar("select count(*) from fencepost.leases");
    let leases: i64 = leases.fetch_one(&mut connection).await.unwrap();
    assert_eq!(leases, 0, "the race did not lose the grant");
    let denial = assert_paused(&system.api(1, 0), "job", "lost_commits").await;
    assert!(denial["retry_after_seconds"].as_u64() > Some(300));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: use scripts/failover-run"]
async fn long_run() {
    survive(
        &Outage::ALL,
        setting("FAILOVER_ROUNDS").unwrap_or(5),
        ADVISED_TTL_SECONDS,
    )
    .await;
}
