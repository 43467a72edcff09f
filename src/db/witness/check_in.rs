//! A node's side of the SQL function `check_in`.

use std::ops::Range;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};
use uuid::Uuid;

use super::clock::{DatabaseClock, Micros, Reading};
use super::{Arrival, FORMER_SERVER, Guard, Memory, Witness};
use crate::db::connect::{Connector, Session};
use crate::db::errors::database_error;
use crate::domain::Result;
use crate::domain::wire::clock::now;
use crate::domain::wire::{Pause, Timestamp};

/// A check-in usually takes one statement. A new server, a loss and a step of the clock each take one more.
const MAX_STATEMENTS: usize = 6;

/// The database's answer to a check-in.
#[derive(Deserialize)]
pub struct Findings {
    is_accepted: bool,
    is_lost: bool,
    /// Changes with each restart, promotion or restore.
    pub epoch: Uuid,
    timeline: Option<String>,
    has_synchronous_standby: bool,
    stepped_micros: Micros,
    vouched_at: Option<Timestamp>,
    pub time: Timestamp,
    pub is_roll_call: bool,
    /// The pause of the project that is paused longest.
    pub pause: Option<Pause>,
}

/// What an earlier statement of this check-in has shown.
#[derive(Default)]
struct Detected {
    is_lost: bool,
    /// A step of the clock, and the sum of the recorded steps when it was found.
    step: Option<(Micros, Micros)>,
}

impl Witness {
    /// Checks in, and tells the database that the node is alive for `alive_for` from now.
    pub async fn check_in(
        &self,
        connector: &Connector,
        session: &mut Session,
        alive_for: Duration,
    ) -> Result<Findings> {
        self.memory().alive_for = alive_for;
        let _turn = self.turn.lock().await;
        self.report(connector, session).await
    }

    /// Checks in after a group's guard did not pass, unless another check-in has succeeded since. Many
    /// groups fail at once, and one check-in serves them all.
    pub async fn catch_up(
        &self,
        connector: &Connector,
        session: &mut Session,
        failed: Guard<'_>,
    ) -> Result<()> {
        let _turn = self.turn.lock().await;
        if self.memory().check_ins == failed.check_ins {
            self.report(connector, session).await?;
        }
        Ok(())
    }

    async fn report(&self, connector: &Connector, session: &mut Session) -> Result<Findings> {
        // A former primary may still answer on an old connection, and the node must not switch back to it.
        if !self.is_current(session.epoch) {
            return Err(database_error(FORMER_SERVER));
        }
        let mut detected = Detected::default();
        for _ in 0..MAX_STATEMENTS {
            let (guard, unneeded) = (self.guard(), self.memory().marks.unneeded());
            let report = self.describe(&guard, &unneeded, &detected);
            let sent = now();
            let findings = connector.check_in(session, report).await?;
            session.epoch = Some(findings.epoch);

            let memory = &mut *self.memory();
            if findings.is_accepted {
                memory.marks.note_deleted(&unneeded);
                memory.note_accepted(&guard, &findings);
                detected.log(&findings);
            } else if memory.epoch != Some(findings.epoch) {
                memory.switch_server(&findings);
            }
            let step = memory.follow_clock(sent, &findings, self.topology.is_only_node);
            if findings.is_accepted && step.is_none() {
                memory.check_ins += 1;
                return Ok(findings);
            }
            detected = Detected {
                is_lost: findings.is_lost,
                step: step.map(|step| (step, findings.stepped_micros)),
            };
        }
        Err(database_error("its clock or its server keeps changing"))
    }

    /// The part of a `node_report` that tells of a loss. `None` if the node has acknowledged nothing.
    pub fn report_for_former_primary(&self) -> Option<Value> {
        let memory = self.memory();
        Some(json!({
            "node_id": self.node_id,
            "idle_ms": (now() - memory.acknowledged_at?).as_millis(),
            "rises": memory.rises.remembered(),
        }))
    }

    /// The SQL type `node_report`.
    fn describe(&self, guard: &Guard<'_>, unneeded: &Range<i64>, detected: &Detected) -> Value {
        let memory = self.memory();
        let idle = (memory.arrival).map(|arrival| now() - arrival.last_acknowledged_at);
        let mut report = json!({
            "node_id": self.node_id,
            "is_only_node": self.topology.is_only_node,
            "failover_is_synchronous": self.topology.failover_is_synchronous,
            "alive_ms": memory.alive_for.as_millis(),
            "epoch": guard.epoch,
            "mark": guard.mark.number,
            "earlier_marks": guard.mark.earlier,
            "delete_from": unneeded.start,
            "delete_below": unneeded.end,
            "idle_ms": idle.unwrap_or_default().as_millis(),
            "expected_time": guard.expected_time.map(Timestamp),
            "step_micros": detected.step.map(|step| step.0),
            "stepped_micros": detected.step.map(|step| step.1),
        });
        if detected.is_lost {
            report["rises"] = json!(memory.rises.remembered());
        }
        report
    }
}

impl Memory {
    /// Switches to the new server's epoch. From now on, replies from the former server are refused.
    fn switch_server(&mut self, findings: &Findings) {
        let is_new_timeline = findings.timeline != self.timeline;
        if is_new_timeline || findings.timeline.is_none() {
            self.marks.forget_local();
        }
        self.arrival = self.acknowledged_at.map(|last_acknowledged_at| Arrival {
            last_acknowledged_at,
            is_new_timeline,
        });
        self.epoch = Some(findings.epoch);
        self.timeline.clone_from(&findings.timeline);
    }

    /// Keeps the check-in's mark. A check-in does not wait for a synchronous standby, so its mark is
    /// usually local: a promotion may lose it without counting as a loss. Two marks are never local. If
    /// a server lacks the mark that reported a loss, it needs that report again. If it lacks the first
    /// mark on a timeline, it was never a standby of that timeline.
    fn note_accepted(&mut self, guard: &Guard<'_>, findings: &Findings) {
        let is_first_on_timeline = (self.arrival.take()).is_some_and(|it| it.is_new_timeline);
        let must_last = findings.is_lost || is_first_on_timeline;
        let (is_local, now) = (findings.has_synchronous_standby && !must_last, now());
        self.marks.acknowledge(&guard.mark, is_local, now);
        self.acknowledged_at = Some(now);
    }

    /// Returns a step that is yet to be recorded.
    fn follow_clock(
        &mut self,
        sent: Duration,
        findings: &Findings,
        is_only_node: bool,
    ) -> Option<Micros> {
        let micros = |time: Timestamp| (time.0.unix_timestamp_nanos() / 1_000) as Micros;
        let reading = Reading {
            sent,
            received: now(),
            time: micros(findings.time),
            stepped: findings.stepped_micros,
            vouched: findings.vouched_at.filter(|_| !is_only_node).map(micros),
        };
        (self
            .clock
            .get_or_insert_with(|| DatabaseClock::new(&reading)))
        .follow(&reading)
    }
}

impl Detected {
    fn log(&self, findings: &Findings) {
        if findings.is_lost {
            metrics::counter!("fencepost_losses_total").increment(1);
            tracing::error!("the database has lost commits that this node saw acknowledged");
        }
        if let Some((step, _)) = self.step {
            metrics::counter!("fencepost_clock_steps_total").increment(1);
            let seconds = step as f64 / 1e6;
            tracing::warn!(seconds, "the database's clock has stepped");
        }
    }
}
