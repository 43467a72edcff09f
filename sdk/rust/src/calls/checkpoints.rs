//! A holder's calls about its resource's checkpoint.

use std::time::Duration;

use reqwest::Method;
use uuid::Uuid;

use crate::call::{ATTEMPT_TIME, Call, identify};
use crate::reply::expect_status;
use crate::wire::{CheckpointDropped, CheckpointRequest, DropCheckpointRequest, Saved, Status};
use crate::{Client, Result};

impl Client {
    /// Saves progress for the next holder of an exclusive lease.
    pub async fn checkpoint(&self, lease_id: Uuid, request: CheckpointRequest) -> Result<Saved> {
        let saved: Saved = self.checkpoint_call(lease_id, request)?.send().await?;
        expect_status(saved.status, Status::Saved)?;
        Ok(saved)
    }

    /// Drops the checkpoint of an exclusive lease's resource, so that the next holder starts
    /// afresh.
    pub async fn drop_checkpoint(
        &self,
        lease_id: Uuid,
        request: DropCheckpointRequest,
    ) -> Result<CheckpointDropped> {
        self.drop_checkpoint_within(lease_id, request, self.timeout)
            .await
    }

    pub(crate) fn checkpoint_call(
        &self,
        lease_id: Uuid,
        mut request: CheckpointRequest,
    ) -> Result<Call<'_>> {
        let request_id = identify(&mut request.request_id);
        let call = self.lease_call(Method::PUT, lease_id, Some("checkpoint"))?;
        Ok(call.body(&request).identified_by(request_id))
    }

    pub(crate) async fn drop_checkpoint_within(
        &self,
        lease_id: Uuid,
        mut request: DropCheckpointRequest,
        time: Duration,
    ) -> Result<CheckpointDropped> {
        let request_id = identify(&mut request.request_id);
        let call = self.lease_call(Method::DELETE, lease_id, Some("checkpoint"))?;
        // In the query, since some gateways drop the body of a DELETE.
        let call = call.query(&request).identified_by(request_id);
        let dropped: CheckpointDropped = call.within(time, ATTEMPT_TIME).send().await?;
        expect_status(dropped.status, Status::Cleared)?;
        Ok(dropped)
    }
}
