//! Decides which statement gets a connection next, and which are turned away.
//!
//! Holders go first, and tenants take turns. A target, a tenant and a class of priority may each use only a share
//! of the connections, so neither a stalled resource nor a flooded project can take them all. A statement whose
//! target is busy is parked in a separate line, so it does not hold up the statements behind it.
//!
//! Calls that may share a group have their own lines. A group takes calls from the tenants in turn. It
//! never waits long for a lock, so it counts only against its class's share.

mod backlog;
mod followers;
mod shares;
#[cfg(test)]
mod tests;

use std::collections::{BTreeSet, HashMap, VecDeque};

use tokio::time::Instant;

use backlog::Backlog;
pub use followers::FollowerKey;
use followers::Followers;
use shares::{Class, Flow, Share};

use super::lane::{Lane, Priority, Target, Tenant};
use super::limits::{
    GROUP_SIZE, GROUP_STUCK_TIME, GROUPS_PER_CLASS, QUEUED_PER_TARGET, QUEUED_PER_TENANT,
    RUNNING_PER_TARGET, class_share, tenant_share,
};
use crate::domain::counts::Counts;
use crate::domain::{Error, Result};

/// Rises with each arrival, so it also gives the order.
pub type Id = u64;

pub struct Queue<T> {
    last_id: Id,
    entries: HashMap<Id, Queued<T>>,
    /// The lines of the statements that are not parked. A flow has a line here exactly while it is in a rotation.
    ready: HashMap<Flow, Line>,
    classes: [Turns; 2],
    /// The targets where a call has left its group to wait for a lock, and is still waiting.
    blocked: Counts<(Tenant, Target)>,
    parked: HashMap<Share, Line>,
    running: Counts<Share>,
    queued: Counts<(Tenant, Priority)>,
    /// The ordinary statements that are ready, of all tenants.
    ordinary: Backlog,
    pub followers: Followers<T>,
}

/// Whose turn it is within one class.
#[derive(Default)]
struct Turns {
    /// The flows of statements that are sent alone, and those of calls that go in groups.
    rotations: [VecDeque<Flow>; 2],
    /// The two rotations take turns as well.
    group_is_next: bool,
    waiting_for_group: usize,
    group_started_at: Option<Instant>,
    last_group_size: usize,
}

struct Queued<T> {
    lane: Lane,
    parked_at: Option<Share>,
    item: T,
}

#[derive(Default)]
struct Line {
    ids: BTreeSet<Id>,
    backlog: Backlog,
}

impl<T> Default for Queue<T> {
    fn default() -> Self {
        Self {
            last_id: 0,
            entries: HashMap::new(),
            ready: HashMap::new(),
            classes: Default::default(),
            blocked: Counts::default(),
            parked: HashMap::new(),
            running: Counts::default(),
            queued: Counts::default(),
            ordinary: Backlog::default(),
            followers: Followers::default(),
        }
    }
}

impl<T> Queue<T> {
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn push(&mut self, mut lane: Lane, item: T) -> Result<Id> {
        let is_blocked = lane
            .tenant_targets()
            .any(|target| self.blocked.get(target) > 0);
        lane.is_grouped &= !is_blocked;
        let busy_target = self.busy_target(&lane);
        self.check_load(&lane, busy_target)?;
        self.last_id += 1;
        let id = self.last_id;
        self.queued.add([(lane.tenant, lane.priority)]);
        let entry = Queued {
            lane,
            parked_at: None,
            item,
        };
        self.entries.insert(id, entry);
        self.enter_line(id, busy_target);
        Ok(id)
    }

    /// The statement that should run next, among those whose shares have room. `connections` is the
    /// total that is shared out.
    pub fn peek(&mut self, connections: usize) -> Option<Id> {
        [Class::Holders, Class::Others]
            .into_iter()
            .find_map(|class| self.peek_class(class, connections))
    }

    /// Removes the statement that [`Self::peek`] returned, and the rest of its group if it has one.
    /// They count as one running statement until [`Self::finish`] is called with the returned lane.
    pub fn start(&mut self, id: Id) -> (Lane, Vec<T>) {
        let (lane, first) = self.take_in_turn(id);
        let (class, mut items) = (lane.class(), vec![first]);
        if lane.is_grouped {
            items.extend(self.follower_of(&lane));
            while items.len() < GROUP_SIZE
                && let Some(id) = self.first_for_group(class)
            {
                let (next_lane, next) = self.take_in_turn(id);
                items.push(next);
                items.extend(self.follower_of(&next_lane));
            }
            let turns = &mut self.classes[class as usize];
            (turns.group_started_at, turns.last_group_size) = (Some(Instant::now()), items.len());
        }
        self.classes[class as usize].group_is_next = !lane.is_grouped;
        self.running.add(lane.shares());
        self.unpark_at(&lane);
        (lane, items)
    }

    fn follower_of(&mut self, lane: &Lane) -> Option<T> {
        let target = lane.tenant_targets().find(|_| lane.takes_follower)?;
        self.followers.take_first(target)
    }

    fn take_in_turn(&mut self, id: Id) -> (Lane, T) {
        let Queued { lane, item, .. } = self.take(id, Backlog::advance).expect("it is queued");
        self.rotation(lane.class(), lane.is_grouped).rotate_left(1);
        (lane, item)
    }

    pub fn block(&mut self, lane: &Lane) {
        self.blocked.add(lane.tenant_targets());
    }

    pub fn unblock(&mut self, lane: &Lane) {
        self.blocked.remove(lane.tenant_targets());
    }

    pub fn finish(&mut self, lane: &Lane) {
        self.running.remove(lane.shares());
        self.unpark_at(lane);
    }

    /// Returns `None` if the statement has already started.
    pub fn withdraw(&mut self, id: Id) -> Option<T> {
        let Queued { lane, item, .. } = self.take(id, Backlog::leave)?;
        self.unpark_at(&lane);
        Some(item)
    }

    pub fn withdraw_all(&mut self) -> Vec<T> {
        let ids: Vec<Id> = self.entries.keys().copied().collect();
        ids.into_iter().filter_map(|id| self.withdraw(id)).collect()
    }

    fn check_load(&self, lane: &Lane, busy_target: Option<Share>) -> Result<()> {
        if lane.priority == Priority::Waiter {
            return Ok(());
        }
        let parked = busy_target.and_then(|target| self.parked.get(&target));
        if self.queued.get((lane.tenant, lane.priority)) >= QUEUED_PER_TENANT
            || parked.is_some_and(|line| line.ids.len() >= QUEUED_PER_TARGET)
        {
            return Err(Error::overloaded("too many calls are queued"));
        }
        // The node's overall backlog counts only against tenants that already have statements queued.
        let is_overloaded = parked.is_some_and(|line| line.backlog.is_overloaded())
            || self.ready.get(&lane.flow()).is_some_and(|line| {
                line.backlog.is_overloaded()
                    || (!line.ids.is_empty() && self.ordinary.is_overloaded())
            });
        if lane.priority == Priority::Ordinary && is_overloaded {
            return Err(Error::overloaded("calls come faster than they are served"));
        }
        Ok(())
    }

    /// Leaves the statement's flow at the front of its rotation.
    fn peek_class(&mut self, class: Class, connections: usize) -> Option<Id> {
        if self.running.get(Share::Class(class)) >= class_share(connections) {
            None
        } else if self.classes[class as usize].group_is_next {
            self.peek_group(class)
                .or_else(|| self.peek_alone(class, connections))
        } else {
            self.peek_alone(class, connections)
                .or_else(|| self.peek_group(class))
        }
    }

    fn peek_group(&mut self, class: Class) -> Option<Id> {
        let turns = &self.classes[class as usize];
        let enough = match self.running.get(Share::Groups(class)) {
            0 => 1,
            1..GROUPS_PER_CLASS => turns.last_group_size.min(GROUP_SIZE),
            _ => GROUP_SIZE,
        };
        let may_start = turns.waiting_for_group > 0
            && (turns.waiting_for_group >= enough
                || (turns.group_started_at).is_some_and(|at| at.elapsed() >= GROUP_STUCK_TIME));
        may_start.then(|| self.first_for_group(class))?
    }

    fn first_for_group(&mut self, class: Class) -> Option<Id> {
        loop {
            let flow = *self.rotation(class, true).front()?;
            if let Some(id) = self.first_unblocked(flow) {
                return Some(id);
            }
            self.ready.remove(&flow);
            self.rotation(class, true).pop_front();
        }
    }

    fn peek_alone(&mut self, class: Class, connections: usize) -> Option<Id> {
        // `passed` counts the consecutive flows that have used up their tenant's share. It is reset
        // when a flow is removed, since parking a statement can make another ready.
        let mut passed = 0;
        while passed < self.rotation(class, false).len() {
            let flow = self.rotation(class, false)[0];
            if self.running.get(Share::Tenant(class, flow.tenant)) >= tenant_share(connections) {
                self.rotation(class, false).rotate_left(1);
                passed += 1;
            } else if let Some(id) = self.first_unblocked(flow) {
                return Some(id);
            } else {
                self.ready.remove(&flow);
                self.rotation(class, false).pop_front();
                passed = 0;
            }
        }
        None
    }

    fn rotation(&mut self, class: Class, is_grouped: bool) -> &mut VecDeque<Flow> {
        &mut self.classes[class as usize].rotations[usize::from(is_grouped)]
    }

    /// Returns the flow's first statement whose targets have room, and parks the statements ahead of it.
    fn first_unblocked(&mut self, flow: Flow) -> Option<Id> {
        loop {
            let id = *self.ready.get(&flow)?.ids.first()?;
            let lane = &self.entries[&id].lane;
            let Some(target) = self.busy_target(lane) else {
                return Some(id);
            };
            let lane = lane.clone();
            self.leave_line(id, Backlog::advance);
            self.enter_line(id, Some(target));
            self.unpark_at(&lane);
        }
    }

    fn busy_target(&self, lane: &Lane) -> Option<Share> {
        lane.target_shares()
            .find(|target| self.running.get(*target) >= RUNNING_PER_TARGET)
    }

    /// Unparks the first statement at each of the lane's targets that has room.
    fn unpark_at(&mut self, lane: &Lane) {
        for target in lane.target_shares() {
            if self.running.get(target) < RUNNING_PER_TARGET
                && let Some(&id) = self.parked.get(&target).and_then(|line| line.ids.first())
            {
                self.leave_line(id, Backlog::advance);
                self.enter_line(id, None);
            }
        }
    }

    fn take(&mut self, id: Id, count_out: fn(&mut Backlog)) -> Option<Queued<T>> {
        self.leave_line(id, count_out);
        let entry = self.entries.remove(&id)?;
        self.queued
            .remove([(entry.lane.tenant, entry.lane.priority)]);
        Some(entry)
    }

    fn enter_line(&mut self, id: Id, parked_at: Option<Share>) {
        let Some(entry) = self.entries.get_mut(&id) else {
            return;
        };
        entry.parked_at = parked_at;
        let lane = &entry.lane;
        let turns = &mut self.classes[lane.class() as usize];
        turns.waiting_for_group += usize::from(lane.is_grouped);
        let line = match parked_at {
            Some(target) => self.parked.entry(target).or_default(),
            None => self.ready.entry(lane.flow()).or_insert_with(|| {
                turns.rotations[usize::from(lane.is_grouped)].push_back(lane.flow());
                Line::default()
            }),
        };
        line.ids.insert(id);
        line.backlog.enter();
        if parked_at.is_none() && lane.priority == Priority::Ordinary {
            self.ordinary.enter();
        }
    }

    fn leave_line(&mut self, id: Id, count_out: fn(&mut Backlog)) {
        let Some(Queued {
            lane, parked_at, ..
        }) = self.entries.get(&id)
        else {
            return;
        };
        let line = match parked_at {
            Some(target) => self.parked.get_mut(target),
            None => self.ready.get_mut(&lane.flow()),
        };
        let line = line.expect("each entry is in one line");
        self.classes[lane.class() as usize].waiting_for_group -= usize::from(lane.is_grouped);
        line.ids.remove(&id);
        count_out(&mut line.backlog);
        match parked_at {
            Some(target) if line.ids.is_empty() => drop(self.parked.remove(target)),
            None if lane.priority == Priority::Ordinary => count_out(&mut self.ordinary),
            _ => {}
        }
    }
}
