//! What a caller is told of an acquire that waits.

use std::fmt;
use std::sync::Arc;

use crate::Error;
use crate::wire::{Refusal, ResourceStatus};

/// Why an acquire that waits, or an observation, has no answer yet. See [`Client::on_wait`](crate::Client::on_wait).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum WaitEvent {
    /// The resource is busy, and the call is in its queue. The status shows the first holder.
    Queued(Box<ResourceStatus>),
    /// Too few names of a pool are free. The call will be sent again.
    Busy(Box<Refusal>),
    /// The server could not be reached or did not decide, or a wait without limit has found the quota
    /// spent. The call will be sent again.
    Retrying(Error),
}

#[derive(Clone, Default)]
pub(crate) struct Observer(pub(crate) Option<Arc<dyn Fn(WaitEvent) + Send + Sync>>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Observer").finish_non_exhaustive()
    }
}
