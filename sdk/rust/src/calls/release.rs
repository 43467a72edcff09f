//! Releasing. It is a POST, since some gateways drop the body of a DELETE.

use std::time::Duration;

use reqwest::Method;
use uuid::Uuid;

use crate::call::{ATTEMPT_TIME, identify};
use crate::reply::expect_status;
use crate::wire::{Release, ReleaseRequest, Status};
use crate::{Client, Error, Result};

impl Client {
    /// Ends a lease. If it had ended already, the status is `NOT_ACTIVE` and no outcome is kept.
    /// With `RELEASED`, the outcome and the result have been recorded.
    pub async fn release(&self, lease_id: Uuid, request: ReleaseRequest) -> Result<Release> {
        self.release_within(lease_id, request, self.timeout, ATTEMPT_TIME)
            .await
    }

    pub(crate) async fn release_within(
        &self,
        lease_id: Uuid,
        mut request: ReleaseRequest,
        time: Duration,
        attempt_time: Duration,
    ) -> Result<Release> {
        let request_id = identify(&mut request.request_id);
        let call = self.lease_call(Method::POST, lease_id, Some("release"))?;
        let call = call.body(&request).identified_by(request_id);
        let release: Release = call.within(time, attempt_time).send().await?;
        if release.status == Status::NotActive {
            return Ok(release);
        }
        expect_status(release.status, Status::Released)?;
        if release.outcome != request.outcome {
            return Err(Error::UnexpectedReply(format!(
                "the lease was released, but its outcome was not recorded: a gateway before {} \
                 dropped the request's body",
                self.current_url()
            )));
        }
        Ok(release)
    }
}
