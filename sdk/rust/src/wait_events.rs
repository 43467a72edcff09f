//! Tells a caller why an acquire or an observation is still waiting.

use std::convert::Infallible;
use std::fmt;
use std::future::pending;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::wire::{ListResourcesRequest, Refusal, ResourceStatus};
use crate::{Client, Error};

/// How long an acquire waits before the client checks whether it is queued.
const FIRST_CHECK: Duration = Duration::from_millis(500);
const NEXT_CHECK: Duration = Duration::from_secs(2);

/// Why an acquire that waits, or an observation, has no answer yet. See [`Client::on_wait`].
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
pub(crate) struct WaitCallback(pub(crate) Option<Arc<dyn Fn(WaitEvent) + Send + Sync>>);

impl fmt::Debug for WaitCallback {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitCallback").finish_non_exhaustive()
    }
}

impl Client {
    /// Sets a callback for acquires, holds and observations that wait. It is called when one of
    /// them starts to queue or to retry: once for each change, not for each attempt. It must not
    /// block.
    #[must_use]
    pub fn on_wait(mut self, callback: impl Fn(WaitEvent) + Send + Sync + 'static) -> Self {
        self.on_wait = WaitCallback(Some(Arc::new(callback)));
        self
    }
}

/// Remembers the last event of one call, so that the callback hears only of changes.
pub(crate) struct Reporter {
    callback: WaitCallback,
    /// The last event's kind, and whether it was about the quota.
    last: Option<(Discriminant<WaitEvent>, bool)>,
    is_queued: bool,
}

impl Reporter {
    pub(crate) fn new(client: &Client, waits: bool) -> Self {
        Self {
            callback: WaitCallback(client.on_wait.0.clone().filter(|_| waits)),
            last: None,
            is_queued: false,
        }
    }

    pub(crate) fn report(&mut self, event: WaitEvent) {
        self.is_queued = matches!(event, WaitEvent::Queued(_));
        let is_over_quota = matches!(event, WaitEvent::Retrying(Error::QuotaExceeded(_)));
        let kind = Some((discriminant(&event), is_over_quota));
        if let Some(callback) = self.callback.0.as_ref().filter(|_| kind != self.last) {
            callback(event);
        }
        self.last = kind;
    }

    /// Polls beside a waiting attempt, and reports once the resource has a queue. It lists
    /// resources because that call costs no unit. The resource is the first row, since a name sorts
    /// before all others that start with it.
    pub(crate) async fn look_for_queue(&mut self, client: &Client, resource: &str) -> Infallible {
        let mut pause = FIRST_CHECK;
        while self.callback.0.is_some() && !self.is_queued {
            sleep(pause).await;
            pause = NEXT_CHECK;
            let first = ListResourcesRequest::new().prefix(resource).limit(1);
            let page = client.list_resources(first).await;
            let mut listed = page.into_iter().flat_map(|page| page.resources);
            if let Some(status) = listed.find(|it| it.resource == resource && it.queued > 0) {
                self.report(WaitEvent::Queued(Box::new(status)));
            }
        }
        pending().await
    }
}
