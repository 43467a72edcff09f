//! The keys by which the queue counts and groups statements.

use crate::db::pool::lane::{Lane, Priority, Target, Tenant};

/// Holders have shares of their own, so they never queue behind acquires.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Holders,
    Others,
}

/// A share of the connections. Each running statement counts against several shares.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Share {
    Class(Class),
    Groups(Class),
    Tenant(Class, Tenant),
    Target(Class, Tenant, Target),
}

/// Statements with the same flow wait in the same line.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flow {
    pub tenant: Tenant,
    pub priority: Priority,
    pub is_grouped: bool,
}

impl Lane {
    pub(super) fn class(&self) -> Class {
        match self.priority {
            Priority::Holder => Class::Holders,
            Priority::Waiter | Priority::Ordinary => Class::Others,
        }
    }

    pub(super) fn flow(&self) -> Flow {
        Flow {
            tenant: self.tenant,
            priority: self.priority,
            is_grouped: self.is_grouped,
        }
    }

    pub fn tenant_targets(&self) -> impl Iterator<Item = (Tenant, Target)> {
        self.targets.iter().map(|target| (self.tenant, *target))
    }

    pub(super) fn target_shares(&self) -> impl Iterator<Item = Share> {
        let share = |target: &Target| Share::Target(self.class(), self.tenant, *target);
        self.targets.iter().filter(|_| !self.is_grouped).map(share)
    }

    pub(super) fn shares(&self) -> impl Iterator<Item = Share> {
        let class = self.class();
        let own = if self.is_grouped {
            Share::Groups(class)
        } else {
            Share::Tenant(class, self.tenant)
        };
        [Share::Class(class), own]
            .into_iter()
            .chain(self.target_shares())
    }
}
