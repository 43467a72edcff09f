//! Closed-loop load: each client sends its next call when the last is answered.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures_util::future::try_join_all;
use tokio::time::timeout;

use crate::measure::{Latencies, Measure};
use crate::process::Server;

/// Connections are opened and plans are made before anything counts.
const WARM_UP: Duration = Duration::from_secs(1);
const GRACE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub struct Load {
    pub clients: usize,
    pub duration: Duration,
    pub names: Names,
}

/// Which resource a client asks for.
#[derive(Clone, Copy)]
pub enum Names {
    /// Each client keeps to one of its own.
    Own,
    /// A random one that has never been used.
    Fresh,
    /// The same one for all clients.
    Shared,
    /// A random one of the first so many [`numbered`] names, and never another client's.
    Among(u64),
}

impl Load {
    pub fn name(&self, client: usize) -> String {
        match self.names {
            Names::Own => format!("own/{client}"),
            Names::Fresh => format!("jobs/{:016x}", fastrand::u64(..)),
            Names::Shared => "shared".to_owned(),
            Names::Among(count) => {
                let clients = self.clients as u64;
                numbered(fastrand::u64(..count / clients) * clients + client as u64)
            }
        }
    }

    /// Runs `step` over and over for each client that `connect` makes.
    pub async fn drive<Client>(
        &self,
        server: &Server,
        connect: impl AsyncFn(usize) -> Result<Client>,
        step: impl AsyncFn(&mut Client, String) -> Result<()>,
    ) -> Result<Measure> {
        let clients = try_join_all((0..self.clients).map(|index| connect(index))).await?;
        let counted_from = Instant::now() + WARM_UP;
        let counted = counted_from..counted_from + self.duration;
        let run_client = async |(index, mut client)| {
            let mut latencies = Vec::new();
            loop {
                let began = Instant::now();
                step(&mut client, self.name(index)).await?;
                let ended = Instant::now();
                if counted.contains(&ended) {
                    latencies.push(ended - began);
                } else if ended >= counted.end {
                    return anyhow::Ok(latencies);
                }
            }
        };
        let cpu_time = async {
            tokio::time::sleep_until(counted.start.into()).await;
            let before = server.cpu_time()?;
            tokio::time::sleep_until(counted.end.into()).await;
            Ok(server.cpu_time()?.since(before))
        };
        let steps = try_join_all(clients.into_iter().enumerate().map(run_client));
        let both = async { tokio::try_join!(steps, cpu_time) };
        let (latencies, cpu_time) = timeout(self.duration + GRACE, both)
            .await
            .context("a call was never answered")??;
        let latencies = Latencies::new(latencies.concat())?;
        Ok(Measure::new(&latencies, self.duration, cpu_time))
    }
}

/// Scattered over the index, as names made from ids are.
pub fn numbered(number: u64) -> String {
    format!("jobs/{:016x}", number.wrapping_mul(0x9e37_79b9_7f4a_7c15))
}
