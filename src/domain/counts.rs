//! A map of counters, used to track each tenant's share of something.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;

/// Keeps no entry for a count of zero.
pub struct Counts<Key>(HashMap<Key, usize>);

impl<Key> Default for Counts<Key> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Key: Eq + Hash> Counts<Key> {
    pub fn get(&self, key: Key) -> usize {
        self.0.get(&key).copied().unwrap_or(0)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the new count.
    pub fn raise(&mut self, key: Key, amount: usize) -> usize {
        let count = self.0.entry(key).or_default();
        *count += amount;
        *count
    }

    /// Returns the new count.
    pub fn lower(&mut self, key: Key, amount: usize) -> usize {
        let Entry::Occupied(mut entry) = self.0.entry(key) else {
            return 0;
        };
        let count = entry.get() - amount;
        match count {
            0 => entry.remove(),
            _ => entry.insert(count),
        };
        count
    }

    pub fn add(&mut self, keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            self.raise(key, 1);
        }
    }

    pub fn remove(&mut self, keys: impl IntoIterator<Item = Key>) {
        for key in keys {
            self.lower(key, 1);
        }
    }
}
