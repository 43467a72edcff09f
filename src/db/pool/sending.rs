//! Sends one statement or group on a connection, and hands out the answers.

use std::sync::Arc;

use tokio::time::{Instant, timeout};

use super::{
    Answer, CALL_DEADLINE, Driver, Executed, GroupReply, Job, Lane, NotRun, Pool, SendFailure,
    Statement,
};
use crate::db::errors::database_error;

impl<D: Driver> Pool<D> {
    /// Waits for the database even after the callers have had their 503, so that a statement that
    /// ends in a lock timeout costs no connection.
    pub(super) async fn send(
        self: Arc<Self>,
        mut connection: D::Connection,
        lane: Lane,
        jobs: Vec<Job<D>>,
    ) {
        let (mut query, mut calls, mut answers) = (None, Vec::new(), Vec::new());
        for job in jobs {
            match job.statement {
                Statement::Query(only) => query = Some(only),
                Statement::Call(call) => calls.push(call),
            }
            answers.push(job.answer);
        }
        let sent_at = Instant::now();
        let sending = async {
            if let Some(query) = query {
                let row = self.connector.query(&mut connection, query).await?;
                return Ok(vec![GroupReply::Done(row)]);
            }
            metrics::counter!("fencepost_groups_total").increment(1);
            metrics::counter!("fencepost_group_calls_total").increment(calls.len() as u64);
            let calls: Vec<_> = calls.iter().collect();
            self.connector
                .run_group(&mut connection, &calls, !lane.is_grouped)
                .await
        };
        let outcome = timeout(CALL_DEADLINE, sending).await.unwrap_or_else(|_| {
            Err(SendFailure {
                error: database_error("no answer before the deadline"),
                connection_is_usable: false,
            })
        });
        self.take_back(connection, &lane, outcome.as_ref().err());

        let mut outcome = outcome.map(Vec::into_iter);
        let (mut calls, mut cause) = (calls.into_iter(), NotRun::CutOff);
        for answer in answers {
            let reply = outcome.as_mut().map(Iterator::next);
            let _ = answer.send(match (reply, calls.next()) {
                (Err(failure), _) => Answer::Final(Err(failure.error.clone())),
                (Ok(Some(GroupReply::Done(row))), _) => {
                    Answer::Final(Ok(Executed { row, sent_at }))
                }
                (Ok(reply), call) => {
                    cause = match (reply, cause) {
                        (Some(_), _) => NotRun::Blocked,
                        (None, NotRun::CutOff) => NotRun::CutOff,
                        (None, _) => NotRun::BehindBlocked,
                    };
                    let statement = Statement::Call(call.expect("a query is always done"));
                    Answer::Returned { statement, cause }
                }
            });
        }
    }

    fn take_back(
        self: &Arc<Self>,
        connection: D::Connection,
        lane: &Lane,
        failure: Option<&SendFailure>,
    ) {
        let mut state = self.state();
        state.queue.finish(lane);
        if failure.is_none() {
            state.answered_at = Instant::now();
        }
        if failure.is_none_or(|failure| failure.connection_is_usable) {
            state.connections.put_back(connection);
        } else {
            self.abandon_connection(&mut state, &connection);
        }
        self.dispatch(&mut state);
    }
}
