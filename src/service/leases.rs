//! Leases.

use super::{Reply, Service};
use crate::domain::Result;
use crate::domain::acquire_inputs::{Acquire, AcquireBatch};
use crate::domain::caller::{Admin, Reader, Worker};
use crate::domain::holder_inputs::{ReleaseLease, Renew, SaveCheckpoint};
use crate::domain::lease_inputs::{LeaseId, ListLeases, Revoke};
use crate::domain::wire::{
    BatchGrant, Grant, Lease, LeasePage, Release, Renewal, Revocation, Saved, Status,
};
use crate::store::Attempt;
use crate::store::Priority::{Holder, Ordinary};

impl Service {
    pub async fn acquire(&self, caller: &Worker, request: Acquire) -> Result<Reply<Grant>> {
        caller.must_reach(&request.resource)?;
        self.rates.admit(caller, Ordinary)?;
        let decision = if request.wait.is_zero() {
            let attempt = self
                .store
                .acquire(caller, &request, self.id, Attempt::only(caller));
            super::waiting::must_be_decided(attempt.await?)?
        } else {
            self.acquire_in_turn(caller, request).await?
        };
        self.conclude(
            caller,
            decision.with_head_start(|grant, ms| grant.valid_for_ms += ms),
        )
        .await
    }

    pub async fn acquire_batch(
        &self,
        caller: &Worker,
        request: AcquireBatch,
    ) -> Result<Reply<BatchGrant>> {
        request
            .resources
            .iter()
            .try_for_each(|resource| caller.must_reach(resource))?;
        let statement = async {
            let decision = self.store.acquire_batch(caller, &request).await?;
            Ok(decision.with_head_start(|batch, ms| {
                batch
                    .leases
                    .iter_mut()
                    .for_each(|grant| grant.valid_for_ms += ms)
            }))
        };
        self.call(caller, Ordinary, statement).await
    }

    pub async fn renew(&self, caller: &Worker, request: Renew) -> Result<Reply<Renewal>> {
        let statement = async {
            Ok(self
                .store
                .renew(caller, &request)
                .await?
                .with_head_start(|renewal, ms| {
                    if renewal.status == Status::Renewed {
                        renewal.valid_for_ms += ms;
                    }
                }))
        };
        self.call(caller, Holder, statement).await
    }

    pub async fn release(&self, caller: &Worker, request: ReleaseLease) -> Result<Reply<Release>> {
        self.call(caller, Holder, self.store.release(caller, &request))
            .await
    }

    pub async fn save_checkpoint(
        &self,
        caller: &Worker,
        request: SaveCheckpoint,
    ) -> Result<Reply<Saved>> {
        self.call(caller, Holder, self.store.save_checkpoint(caller, &request))
            .await
    }

    pub async fn get_lease(
        &self,
        caller: &Reader,
        LeaseId(lease_id): LeaseId,
    ) -> Result<Reply<Lease>> {
        self.call(caller, Ordinary, self.store.get_lease(caller, lease_id))
            .await
    }

    pub async fn list_leases(
        &self,
        caller: &Reader,
        request: ListLeases,
    ) -> Result<Reply<LeasePage>> {
        self.call(caller, Ordinary, self.store.list_leases(caller, &request))
            .await
    }

    pub async fn revoke_lease(&self, caller: &Admin, request: Revoke) -> Result<Reply<Revocation>> {
        self.call(caller, Ordinary, self.store.revoke_lease(caller, &request))
            .await
    }
}
