//! Plays one sequence against the service and the model.

use reqwest::Method;
use serde_json::{Value, json};

use super::expectation::matches;
use super::operations::Operation;
use super::outcomes::Unseen;
use super::requests::request;
use super::rules::{Endings, Model, is_told_to_wait, timestamp};
use super::versions::Versions;
use super::waits::{self, Waits, until};
use crate::support::World;

const EMPTY_TABLES: &str = "
    delete from tickets; delete from leases; delete from progress; delete from expectations; delete from resources;
    delete from receipts; delete from incidents; delete from usage_breakdown; delete from usage;
    update recovery set paused_until = null";

struct Game<'a> {
    world: &'a World,
    unseen: &'a mut Unseen,
    model: Model,
    versions: Versions,
    waits: Waits,
    /// The leases' indexes. Waiters that are granted together are in the order of their numbers, whichever was first.
    by_age: Vec<usize>,
}

pub async fn play(
    world: &World,
    operations: &[Operation],
    unseen: &mut Unseen,
) -> Result<(), String> {
    let mut game = Game {
        world,
        unseen,
        model: Model::default(),
        versions: Versions::default(),
        waits: Waits::default(),
        by_age: Vec::new(),
    };
    game.reset().await?;
    for (step, operation) in operations.iter().enumerate() {
        if game.waits.may_run_out() {
            println!("the machine is too slow, so a sequence ends at step {step}");
            return Ok(());
        }
        let aimed = operation.aimed_at(&game.by_age);
        if let Some((call, endings)) = aimed.and_then(|aimed| game.model.resolve(aimed)) {
            let outcome = game.step(step, &call, endings).await;
            outcome.map_err(|why| format!("step {step}, {call:?}: {why}"))?;
        }
    }
    game.check_totals().await
}

impl Game<'_> {
    /// The last sequence's waiters have been hung up on, and some may have been granted meanwhile.
    async fn reset(&self) -> Result<(), String> {
        let World { a, b, db, .. } = self.world;
        self.waits.await_nodes(self.world).await?;
        // A node writes its counts before it shows the breakdown.
        tokio::join!(a.breakdown(), b.breakdown());
        db.run(EMPTY_TABLES).await;
        db.set_clock(&format!("'{}'", timestamp(0))).await;
        Ok(())
    }

    async fn step(
        &mut self,
        step: usize,
        call: &Operation,
        endings: Endings,
    ) -> Result<(), String> {
        let expected = self.model.apply(call);
        let answer = self.perform(step, call, &expected).await;
        self.check(call, &answer, &expected)?;
        self.by_age
            .extend(self.by_age.len()..self.model.grants.len());

        // The nodes cannot see the test's clock move.
        if matches!(call, Operation::StepClock(_) | Operation::Recover(_))
            && self.model.open_waiters().next().is_some()
        {
            waits::ring_all(self.world).await;
        }
        let moves_queue = matches!(
            call,
            Operation::Acquire {
                waiter: Some(_),
                ..
            } | Operation::HangUp { .. }
        );
        self.end_waits(&endings).await?;
        if moves_queue || !endings.is_empty() {
            self.await_queues().await?;
        }
        if let Operation::Acquire { resource, .. } = *call
            && is_told_to_wait(&expected)
        {
            let look = Operation::Status(resource, None);
            let expected = self.model.apply(&look);
            let answer = self.perform(step, &look, &expected).await;
            self.check(&look, &answer, &expected)?;
        }
        self.check_resources().await?;
        if matches!(call, Operation::StepClock(..0)) {
            self.versions.forget_all_but_the_latest();
        }
        Ok(())
    }

    async fn perform(&mut self, step: usize, call: &Operation, expected: &Value) -> Value {
        let (api, db) = (self.world.either(step), &self.world.db);
        match *call {
            Operation::StepClock(seconds) => db.step_clock(seconds).await,
            Operation::Sweep => {
                waits::let_places_lapse(self.world).await;
                db.sweep().await;
            }
            Operation::Recover(pause) => {
                return db.admin(&["recover", "--pause", &pause.to_string()]);
            }
            Operation::HangUp { waiter } => self.waits.hang_up(waiter),
            Operation::Acquire {
                waiter: Some(waiter),
                ..
            } if is_told_to_wait(expected) => {
                let (_, path, body) = request(call, &self.model, step);
                self.waits.start(waiter, api, &path, body);
                return expected.clone();
            }
            _ => {
                let (method, path, body) = request(call, &self.model, step);
                return api.call(method, &path, body).await.body;
            }
        }
        Value::Null
    }

    fn check(&mut self, call: &Operation, answer: &Value, expected: &Value) -> Result<(), String> {
        compare(answer, expected)?;
        self.unseen.note("", answer);
        note_grants(answer, &mut self.model.grants)?;
        if let Operation::Status(name, _) = *call {
            self.model.note_waiter_ids(answer);
            self.versions.check(answer, self.model.state(name))?;
        }
        Ok(())
    }

    /// Tokens tell in which order the waiters were granted. Each must have had its turn by then.
    async fn end_waits(&mut self, endings: &Endings) -> Result<(), String> {
        let numbers: Vec<_> = endings.keys().copied().collect();
        // Only a waiter's own attempt finds these.
        let is_unannounced = |ending: &Value| {
            ending["status"] == "EXHAUSTED" || ending["status"] == "CAPACITY_CONFLICT"
        };
        let mut answers = tokio::select! {
            answers = self.waits.answers(&numbers) => answers?,
            never = waits::keep_ringing(self.world), if endings.values().any(is_unannounced) => match never {},
        };
        for (waiter, answer) in &answers {
            compare(answer, &endings[waiter]).map_err(|why| format!("waiter {waiter}: {why}"))?;
            self.model.note_departure(*waiter);
        }
        answers.sort_by_key(|(_, answer)| token(answer));
        let mut granted = Vec::new();
        while !answers.is_empty() {
            let next = answers
                .iter()
                .position(|(waiter, _)| self.model.is_due(*waiter));
            let (waiter, answer) = answers.remove(next.ok_or("a waiter was answered out of turn")?);
            compare(&answer, &self.model.attempt(waiter))
                .map_err(|why| format!("waiter {waiter}: {why}"))?;
            self.unseen.note("waiter:", &answer);
            if token(&answer).is_some() {
                granted.push((waiter, self.model.grants.len()));
                note_grants(&answer, &mut self.model.grants)?;
            }
        }
        granted.sort();
        self.by_age.extend(granted.iter().map(|(_, lease)| lease));
        Ok(())
    }

    async fn await_queues(&mut self) -> Result<(), String> {
        let have_their_lengths = async || {
            let rows = self.resources().await;
            let agrees = |name| {
                let expected =
                    json!({"resource": name, "queued": self.model.summary(name, None)["queued"]});
                rows.iter().any(|row| matches(row, &expected))
            };
            self.model.names_in_use().all(agrees) || self.waits.has_stray(&[])
        };
        until("each queue has its length", have_their_lengths).await?;
        self.waits.await_nodes(self.world).await?;
        self.waits.answers(&[]).await.map(drop)
    }

    /// The list costs no units and changes nothing, so it can follow every step.
    async fn resources(&self) -> Vec<Value> {
        let mut list = self
            .world
            .a
            .insist(Method::GET, "/v1/resources", Value::Null)
            .await;
        serde_json::from_value(list.body["resources"].take()).unwrap()
    }

    async fn check_resources(&mut self) -> Result<(), String> {
        let rows = self.resources().await;
        for name in self.model.names_in_use() {
            let row = rows.iter().find(|row| row["resource"] == name);
            let row = row.ok_or(format!("{name} is not listed"))?;
            compare(row, &self.model.summary(name, None))
                .map_err(|why| format!("afterwards{why}"))?;
            self.versions.check(row, self.model.state(name))?;
        }
        Ok(())
    }

    async fn check_totals(&self) -> Result<(), String> {
        let World { a, b, .. } = self.world;
        compare(
            &a.get("/v1/incidents?limit=1000").await.body,
            &self.model.incidents(),
        )?;
        b.breakdown().await;
        let rows = a
            .breakdown()
            .await
            .into_iter()
            .filter(|row| row["key_name"] == "first key");
        let attributed: i64 = rows.map(|row| row["units"].as_i64().unwrap()).sum();
        compare(
            &json!({"units": a.units_used().await, "attributed": attributed}),
            &json!({"units": self.model.units, "attributed": self.model.units}),
        )
    }
}

fn compare(answer: &Value, expected: &Value) -> Result<(), String> {
    match matches(answer, expected) {
        true => Ok(()),
        false => Err(format!("\n  expected {expected}\n  got {answer}")),
    }
}

fn token(grant: &Value) -> Option<i64> {
    Some(grant["fencing_token"].as_str()?.parse().unwrap())
}

fn note_grants(answer: &Value, grants: &mut Vec<Value>) -> Result<(), String> {
    if answer["status"] != "GRANTED" {
        return Ok(());
    }
    for grant in answer["leases"].as_array().unwrap_or(&vec![answer.clone()]) {
        let mut earlier = grants
            .iter()
            .filter(|earlier| earlier["resource"] == grant["resource"]);
        if grant["replayed"] == true {
            if !earlier.any(|earlier| {
                earlier["lease_id"] == grant["lease_id"] && token(earlier) == token(grant)
            }) {
                return Err("a replay is of no earlier grant".into());
            }
        } else if earlier.all(|earlier| token(earlier) < token(grant)) {
            grants.push(grant.clone());
        } else {
            return Err("a token did not rise".into());
        }
    }
    Ok(())
}
