//! How much of its resource a lease or a waiter takes.

use super::wire::{Grant, Holder, Lease, Mode, Waiter};

pub trait Covers {
    fn mode(&self) -> Option<Mode>;
    fn paths(&self) -> Option<&[String]>;

    fn is_shared(&self) -> bool {
        self.mode() == Some(Mode::Shared)
    }

    /// Whether it leaves part of the resource to other holders. Such a lease has no slot of its own.
    fn is_partial(&self) -> bool {
        self.is_shared() || self.paths().is_some()
    }
}

macro_rules! covers {
    ($($name:ty),+) => {$(
        impl Covers for $name {
            fn mode(&self) -> Option<Mode> {
                self.mode.into()
            }

            fn paths(&self) -> Option<&[String]> {
                self.paths.as_deref()
            }
        }
    )+};
}

covers!(Grant, Holder, Lease, Waiter);
