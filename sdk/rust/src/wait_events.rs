//! Tells a caller why an acquire is taking its time.

use std::convert::Infallible;
use std::future::pending;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::sleep;

use crate::observer::{Observer, WaitEvent};
use crate::wire::ListResourcesRequest;
use crate::{Client, Error};

/// An acquire that is answered sooner than this has not queued to speak of.
const FIRST_LOOK: Duration = Duration::from_millis(500);
const NEXT_LOOK: Duration = Duration::from_secs(2);

impl Client {
    /// A client whose waiting acquires, holds and observations call `observer` when they start to queue or to
    /// retry: once for each change, not for each attempt. It must not block.
    #[must_use]
    pub fn on_wait(mut self, observer: impl Fn(WaitEvent) + Send + Sync + 'static) -> Self {
        self.observer = Observer(Some(Arc::new(observer)));
        self
    }
}

/// What one acquire has told its observer.
pub(crate) struct Reporter {
    observer: Observer,
    /// The last event's kind, and whether it was about the quota.
    last: Option<(Discriminant<WaitEvent>, bool)>,
    is_queued: bool,
}

impl Reporter {
    pub(crate) fn new(client: &Client, waits: bool) -> Self {
        Self {
            observer: Observer(client.observer.0.clone().filter(|_| waits)),
            last: None,
            is_queued: false,
        }
    }

    pub(crate) fn report(&mut self, event: WaitEvent) {
        self.is_queued = matches!(event, WaitEvent::Queued(_));
        let is_over_quota = matches!(event, WaitEvent::Retrying(Error::QuotaExceeded(_)));
        let kind = Some((discriminant(&event), is_over_quota));
        if let Some(observer) = self.observer.0.as_ref().filter(|_| kind != self.last) {
            observer(event);
        }
        self.last = kind;
    }

    /// Runs beside an attempt, which says nothing until it ends. The list of resources is free, and
    /// the name itself is the first that starts with it.
    pub(crate) async fn look_for_queue(&mut self, client: &Client, resource: &str) -> Infallible {
        let mut pause = FIRST_LOOK;
        while self.observer.0.is_some() && !self.is_queued {
            sleep(pause).await;
            pause = NEXT_LOOK;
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
