//! What one kind of client was answered, and how soon.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};
use std::time::Duration;

/// Stands for a status code where the connection ended instead.
pub const NO_REPLY: u16 = 0;

#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<BTreeMap<u16, Vec<Duration>>>>);

impl Tally {
    pub fn add(&self, code: u16, took: Duration) {
        self.0.lock().unwrap().entry(code).or_default().push(took);
    }

    pub fn codes(&self) -> Vec<u16> {
        self.0.lock().unwrap().keys().copied().collect()
    }

    pub fn count(&self, code: u16) -> usize {
        self.0.lock().unwrap().get(&code).map_or(0, Vec::len)
    }

    pub fn total(&self) -> usize {
        self.0.lock().unwrap().values().map(Vec::len).sum()
    }

    pub fn percentile(&self, code: u16, percent: usize) -> Duration {
        let mut times = self.0.lock().unwrap()[&code].clone();
        times.sort();
        times[(times.len() - 1) * percent / 100]
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.codes().into_iter().try_for_each(|code| {
            let [median, p99, max] =
                [50, 99, 100].map(|percent| self.percentile(code, percent).as_millis());
            let count = self.count(code);
            write!(
                f,
                "\n  {code:03}: {count:>7} times, median {median} ms, p99 {p99} ms, max {max} ms"
            )
        })
    }
}
