//! The limits of the pool and of its load shedding.

use std::time::Duration;

/// A call is answered within 5 s, whatever the database does.
pub const CALL_DEADLINE: Duration = Duration::from_millis(4_700);
/// A statement is not sent with less time left, since its caller would hardly learn the outcome.
pub const TIME_TO_EXECUTE: Duration = Duration::from_millis(700);
/// If no statement was answered for this long, a queue is the database's fault, and not the load's.
pub const STALL_TIME: Duration = Duration::from_secs(2);

/// One statement has the row's lock and the next is ready for it. More would only hold connections.
pub const RUNNING_PER_TARGET: usize = 2;
pub const QUEUED_PER_TARGET: usize = 2_048;
/// The node has no such limit, which two tenants could use up for all. It bounds its open calls instead.
pub const QUEUED_PER_TENANT: usize = 4_096;

pub const GROUP_SIZE: usize = 16;
/// So many groups of a class run at once: one works while the other waits for the disk. The second starts when it
/// is as large as the last, since each group has a fixed cost. More start only if they are full, or if those
/// that run seem stuck.
pub const GROUPS_PER_CLASS: usize = 2;
pub const GROUP_STUCK_TIME: Duration = Duration::from_millis(50);

/// A queue shorter than this is never shed, even if a slow statement holds it up.
pub const SHORT_QUEUE: usize = 128;
/// A long queue that clears within this time was a burst, and a burst is served whole.
pub const BURST_TIME: Duration = Duration::from_secs(2);
/// The wait that a lasting queue is cut down to.
pub const TARGET_WAIT: Duration = Duration::from_millis(500);

/// A connection idle for longer is checked first, so that a database restart costs no call a 503.
pub const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(500);
pub const PING_TIMEOUT: Duration = Duration::from_secs(1);
pub const IDLE_LIFETIME: Duration = Duration::from_secs(10);
/// Once the server has run out of connections, others need the idle ones.
pub const IDLE_LIFETIME_WHEN_SCARCE: Duration = Duration::from_secs(1);
/// After a connection was refused, while others work.
pub const CONNECT_PAUSE: Duration = Duration::from_secs(1);
/// After the server was full, while the node has no connection at all.
pub const FIRST_CONNECTION_PAUSE: Duration = Duration::from_millis(100);

/// The connections that holders' calls may use together, and likewise all other calls. So each of
/// the two always leaves some for the other.
pub fn class_share(connections: usize) -> usize {
    (connections * 7)
        .div_ceil(10)
        .min(connections.saturating_sub(1))
        .max(1)
}

/// The connections that one tenant may use, for its holders and again for its other calls.
pub fn tenant_share(connections: usize) -> usize {
    (connections * 2).div_ceil(5).max(1)
}
