//! Limits the memory that slow clients tie up: large replies that they have not read, and large requests that they
//! have not finished. At the limit, the connection that has held its buffer longest is closed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use tokio_util::sync::CancellationToken;

use crate::domain::counts::Counts;

/// A buffer up to this size is not counted, since every connection uses that much.
pub const SMALL_BYTES: usize = 8 * 1024;
const MAX_BYTES: usize = 96 << 20;

#[derive(Default)]
pub struct Buffers(Mutex<State>);

#[derive(Default)]
struct State {
    bytes: usize,
    /// Oldest first.
    uses: BTreeMap<u64, Use>,
    last_number: u64,
    /// How many connections use each buffer, by its address. A reply that many connections share counts once.
    users: Counts<usize>,
}

struct Use {
    address: usize,
    bytes: usize,
    evicted: CancellationToken,
}

/// The memory counts against the limit until this is dropped.
pub struct Buffer(Arc<Buffers>, u64);

struct Reply {
    _buffer: Buffer,
    bytes: Bytes,
}

impl Buffers {
    pub fn add(
        self: &Arc<Self>,
        address: usize,
        bytes: usize,
        evicted: &CancellationToken,
    ) -> Buffer {
        let mut state = self.state();
        if state.users.raise(address, 1) == 1 {
            state.bytes += bytes;
        }
        while state.bytes > MAX_BYTES
            && let Some((_, oldest)) = state.uses.pop_first()
        {
            metrics::counter!("fencepost_connections_shed_total").increment(1);
            oldest.evicted.cancel();
            state.end(&oldest);
        }
        state.last_number += 1;
        let (number, evicted) = (state.last_number, evicted.clone());
        state.uses.insert(
            number,
            Use {
                address,
                bytes,
                evicted,
            },
        );
        Buffer(self.clone(), number)
    }

    /// Wraps the bytes, so that they count against the limit until they have all been sent.
    pub fn add_reply(self: &Arc<Self>, bytes: Bytes, evicted: &CancellationToken) -> Bytes {
        let _buffer = self.add(bytes.as_ptr().addr(), bytes.len(), evicted);
        Bytes::from_owner(Reply { _buffer, bytes })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    fn end(&mut self, ended: &Use) {
        if self.users.lower(ended.address, 1) == 0 {
            self.bytes -= ended.bytes;
        }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        let mut state = self.0.state();
        if let Some(ended) = state.uses.remove(&self.1) {
            state.end(&ended);
        }
    }
}

impl AsRef<[u8]> for Reply {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_is_closed_and_a_shared_reply_counts_once() {
        let buffers = Arc::<Buffers>::default();
        let send = |bytes: Bytes| {
            let evicted = CancellationToken::new();
            (buffers.add_reply(bytes, &evicted), evicted)
        };
        let page = || Bytes::from(vec![0; 1 << 20]);
        let (oldest, shared) = (send(page()), page());
        let mut unread: Vec<_> = (0..1_000).map(|_| send(shared.clone())).collect();
        unread.extend((0..94).map(|_| send(page())));
        assert!(!oldest.1.is_cancelled());
        unread.push(send(page()));
        assert!(oldest.1.is_cancelled());
        assert!(!unread.iter().any(|(_, evicted)| evicted.is_cancelled()));
        drop((oldest, unread));
        assert_eq!(buffers.state().bytes, 0);
    }
}
