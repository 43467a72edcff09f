//! Acquire and release, in Fencepost and in each peer.

use std::path::Path;

use anyhow::Result;

use super::{Programs, QUEUE, Turns, row};
use crate::chart;
use crate::load::Names;
use crate::systems::{consul::Consul, etcd::Etcd, fencepost::Fencepost, redis::Redis};

pub async fn run(programs: &Programs, turns: &Turns, chart_file: Option<&Path>) -> Result<()> {
    eprintln!("starting the servers");
    let (mut builds, mut etcds) = (Vec::new(), Vec::new());
    for (system, program) in programs.builds() {
        let build = Fencepost::start(program, &[]).await?;
        println!("{system}: {}", build.versions()?);
        builds.push((system, build));
    }
    for program in &programs.etcd {
        etcds.push(Etcd::start(program).await?);
    }
    let fencepost = &builds[0].1;
    let capped = &fencepost.capped_projects(100)?;
    let consul = &Consul::start().await?;
    let redis = &Redis::start().await?;
    println!("{}; {}", consul.version, redis.version);

    let mut rows = Vec::new();
    for (work, load) in [
        ("64 clients, a name each", turns.load(64, Names::Own)),
        ("64 clients, single-use names", turns.load(64, Names::Fresh)),
        ("1 client", turns.load(1, Names::Own)),
    ] {
        for (system, build) in &builds {
            rows.push(row(work, *system, move || build.cycles(load, "")));
        }
        if load.clients > 1 {
            let measure = move || fencepost.cycles_across(load, capped);
            rows.push(row(work, "Fencepost, 100 capped projects", measure));
            let measure = move || fencepost.cycles_across(load, &capped[..1]);
            rows.push(row(work, "Fencepost, one capped project", measure));
        }
        for etcd in &etcds {
            let system = |mode| format!("{}, {mode}", etcd.version);
            rows.extend([
                row(work, system("a lease per lock"), move || {
                    etcd.lease_per_lock(load)
                }),
                row(work, system("a lease per client"), move || {
                    etcd.lease_per_client(load)
                }),
            ]);
        }
        rows.extend([
            row(work, "Consul, a session per client", move || {
                consul.session_per_client(load)
            }),
            row(work, "Redis, no token", move || redis.set_nx(load)),
        ]);
    }
    let (work, load) = (
        "64 clients queue for one name",
        turns.load(64, Names::Shared),
    );
    for (system, build) in &builds {
        rows.push(row(work, *system, move || build.cycles(load, QUEUE)));
    }
    for etcd in &etcds {
        let system = format!("{}, lock API", etcd.version);
        rows.push(row(work, system, move || etcd.lock_api(load)));
    }

    let figures = turns.take(rows).await?;
    if let Some(file) = chart_file {
        std::fs::write(file, chart::draw(&figures))?;
    }
    Ok(())
}
