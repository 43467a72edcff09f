//! What the front ends share: the listener, reading bodies, errors as JSON, logs and metrics.

mod admission;
mod body;
mod buffers;
mod connections;
mod listener;
mod observe;
mod reply;
mod site;
mod socket;
mod tls;

pub use admission::{authenticate, received_at};
pub use body::{read_body, refuse};
pub use listener::Listener;
pub use observe::metrics_router;
pub use reply::{ReplyStatus, encoded, json};
pub use site::{Timeouts, site};
pub use tls::Tls;
