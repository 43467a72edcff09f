//! Lets a sleeping waiter's next attempt go in the same group as the release that it waits for.

use std::sync::Arc;

use tokio::sync::oneshot;

use super::queue::FollowerKey;
use super::{Answer, Driver, Executed, Job, Lane, Pool, Statement};
use crate::domain::Result;

/// Removes the follower from the queue when dropped.
struct Following<'a, D: Driver>(&'a Pool<D>, FollowerKey);

impl<D: Driver> Pool<D> {
    /// Sends the call right after a release of the lane's resource, if a release is sent before `until` resolves
    /// and no other follower has a lower place. Returns `None` if the call has not run, and will not.
    pub async fn follow(
        self: &Arc<Self>,
        lane: &Lane,
        place: i64,
        call: D::Call,
        until: impl Future<Output = ()>,
    ) -> Option<Result<Executed<D::Row>>> {
        let (answer, mut answered) = oneshot::channel();
        let job = Job {
            statement: Statement::Call(call),
            answer,
        };
        let target = lane
            .tenant_targets()
            .next()
            .expect("a waiter locks its resource");
        let following = Following(
            self,
            self.state().queue.followers.insert(target, place, job),
        );
        let answer = tokio::select! {
            biased;
            answer = &mut answered => answer,
            () = until => {
                // If the call is unsent, this closes the channel. Otherwise its answer comes within the deadline.
                drop(following);
                answered.await
            }
        };
        match answer.ok()? {
            Answer::Final(outcome) => Some(outcome),
            Answer::Returned { .. } => None,
        }
    }
}

impl<D: Driver> Drop for Following<'_, D> {
    fn drop(&mut self) {
        self.0.state().queue.followers.remove(self.1);
    }
}
