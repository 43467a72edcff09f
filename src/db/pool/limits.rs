//! The limits of the pool and of its load shedding.

use std::time::Duration;

/// A call is answered within 5 s, whatever the database does.
pub const CALL_DEADLINE: Duration = Duration::from_millis(4_700);
/// A statement is not sent with less time left, since its caller would hardly learn the outcome.
pub const TIME_TO_EXECUTE: Duration = Duration::from_millis(700);
/// If no statement was answered for this long, queued calls blame the database and not the load.
pub const STALL_TIME: Duration = Duration::from_secs(2);

/// One statement holds the row's lock and the next waits for it. More would only tie up connections.
pub const RUNNING_PER_TARGET: usize = 2;
pub const QUEUED_PER_TARGET: usize = 2_048;
/// There is no limit on the whole queue, since two tenants could then fill it for everyone. The limit
/// on open calls bounds it instead.
pub const QUEUED_PER_TENANT: usize = 4_096;

pub const GROUP_SIZE: usize = 16;
/// How many groups of a class usually run at once: one works while the other waits for the disk. Each
/// group has a fixed cost, so the second starts only when it is as large as the previous group. Further
/// groups start only if they are full, or if the running groups seem stuck.
pub const GROUPS_PER_CLASS: usize = 2;
pub const GROUP_STUCK_TIME: Duration = Duration::from_millis(50);

/// A queue shorter than this is never shed, even if a slow statement holds it up.
pub const SHORT_QUEUE: usize = 128;
/// A long queue that clears within this time is a burst, and none of its calls is shed.
pub const BURST_TIME: Duration = Duration::from_secs(2);
/// When a queue stays long, calls are shed until the expected wait is below this.
pub const TARGET_WAIT: Duration = Duration::from_millis(500);

/// A connection idle for longer is checked first, so that a database restart costs no call a 503.
pub const TRUSTED_IDLE_TIME: Duration = Duration::from_millis(500);
pub const PING_TIMEOUT: Duration = Duration::from_secs(1);
pub const IDLE_LIFETIME: Duration = Duration::from_secs(10);
/// Shorter once the server has run out of connections, since other nodes then need the idle ones.
pub const IDLE_LIFETIME_WHEN_SCARCE: Duration = Duration::from_secs(1);
/// The pause after a failure to connect, while the node has other connections.
pub const CONNECT_PAUSE: Duration = Duration::from_secs(1);
/// The pause after the server was full, while the node has no connection at all.
pub const FIRST_CONNECTION_PAUSE: Duration = Duration::from_millis(100);

/// How many connections one class (holders, or all other calls) may use. Each class leaves some for the other.
pub fn class_share(connections: usize) -> usize {
    (connections * 7)
        .div_ceil(10)
        .min(connections.saturating_sub(1))
        .max(1)
}

/// How many connections one tenant may use in each class.
pub fn tenant_share(connections: usize) -> usize {
    (connections * 2).div_ceil(5).max(1)
}
