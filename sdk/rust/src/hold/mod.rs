//! Holding a lease: take it, keep it, know when it is lost, give it back.
//!
//! Nothing here can stop work that is already running. Only a guard in the store that the work
//! writes to can refuse a late write.

mod acquiring;
mod campaign;
mod group;
mod guard;
mod options;
mod renewer;
mod scheduler;
mod several;
mod timetable;
mod timing;
mod watch;

pub use campaign::Campaign;
pub use group::{GroupWatch, LeaseGroup};
pub use guard::LeaseGuard;
pub use options::{Hold, One};
pub(crate) use scheduler::Schedulers;
pub use several::Several;
pub use watch::{LeaseState, LeaseWatch};
