//! Waiters' attempts that are not in line, but go with the next release of their resource.

use std::collections::{BTreeMap, HashMap};

use super::Id;
use crate::db::pool::lane::{Target, Tenant};

/// A waiter's place in its resource's queue. Copies of a request share a place, so the id tells them apart.
type Position = (i64, Id);

#[derive(Clone, Copy)]
pub struct FollowerKey((Tenant, Target), Position);

pub struct Followers<T> {
    last_id: Id,
    by_target: HashMap<(Tenant, Target), BTreeMap<Position, T>>,
}

impl<T> Default for Followers<T> {
    fn default() -> Self {
        Self {
            last_id: 0,
            by_target: HashMap::new(),
        }
    }
}

impl<T> Followers<T> {
    pub fn insert(&mut self, target: (Tenant, Target), place: i64, item: T) -> FollowerKey {
        self.last_id += 1;
        let position = (place, self.last_id);
        self.by_target
            .entry(target)
            .or_default()
            .insert(position, item);
        FollowerKey(target, position)
    }

    pub fn take_first(&mut self, target: (Tenant, Target)) -> Option<T> {
        let (&position, _) = self.by_target.get(&target)?.first_key_value()?;
        self.remove(FollowerKey(target, position))
    }

    pub fn remove(&mut self, FollowerKey(target, position): FollowerKey) -> Option<T> {
        let waiting = self.by_target.get_mut(&target)?;
        let item = waiting.remove(&position);
        if waiting.is_empty() {
            self.by_target.remove(&target);
        }
        item
    }
}
