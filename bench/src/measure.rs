//! The figures of one measurement.

use std::fmt;
use std::time::Duration;

use anyhow::{Result, ensure};

use crate::process::CpuTime;

pub struct Latencies(Vec<Duration>);

impl Latencies {
    pub fn new(mut samples: Vec<Duration>) -> Result<Self> {
        ensure!(!samples.is_empty(), "nothing finished in the time given");
        samples.sort();
        Ok(Self(samples))
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn percentile_ms(&self, percent: usize) -> f64 {
        self.0[(self.count() * percent).div_ceil(100) - 1].as_secs_f64() * 1e3
    }
}

#[derive(Clone, Copy)]
pub struct Measure {
    pub per_second: f64,
    p50_ms: f64,
    p99_ms: f64,
    server_cpu_us: f64,
    own_cpu_us: f64,
}

impl Measure {
    /// Markdown, for the cells that `Display` writes.
    pub const COLUMNS: &str = "a second | p50 ms | p99 ms | server CPU µs each | without Postgres";

    pub fn new(latencies: &Latencies, duration: Duration, cpu_time: CpuTime) -> Self {
        let count = latencies.count() as f64;
        Self {
            per_second: count / duration.as_secs_f64(),
            p50_ms: latencies.percentile_ms(50),
            p99_ms: latencies.percentile_ms(99),
            server_cpu_us: cpu_time.whole.as_secs_f64() * 1e6 / count,
            own_cpu_us: cpu_time.own.as_secs_f64() * 1e6 / count,
        }
    }

    /// For steps that each handle `leases` leases: the rate and the CPU time are per lease, and
    /// the latencies are still per step.
    pub fn per_lease(self, leases: usize) -> Self {
        Self {
            per_second: self.per_second * leases as f64,
            server_cpu_us: self.server_cpu_us / leases as f64,
            own_cpu_us: self.own_cpu_us / leases as f64,
            ..self
        }
    }

    /// Each figure's own median.
    pub fn median(rounds: &[Self]) -> Self {
        let median = |figure: fn(&Self) -> f64| {
            let mut values: Vec<f64> = rounds.iter().map(figure).collect();
            values.sort_by(f64::total_cmp);
            values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
        };
        Self {
            per_second: median(|round| round.per_second),
            p50_ms: median(|round| round.p50_ms),
            p99_ms: median(|round| round.p99_ms),
            server_cpu_us: median(|round| round.server_cpu_us),
            own_cpu_us: median(|round| round.own_cpu_us),
        }
    }
}

impl fmt::Display for Measure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{:.0} | {:.2} | {:.2} | {:.0} | {:.0}",
            self.per_second, self.p50_ms, self.p99_ms, self.server_cpu_us, self.own_cpu_us
        )
    }
}
