//! The requests that are open while they wait, and how the test keeps in step with them.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::{Duration, Instant};

use serde_json::Value;
use tokio::time::sleep;
use tokio_util::task::AbortOnDropHandle;

use crate::support::metrics::metric;
use crate::support::{Answer, Api, World};

/// As a notification that a name is available does.
const RING_ALL: &str = "
    select pg_notify('fencepost_wake', json_build_object(
        'project_id', project_id, 'resource', name, 'waiters', json_build_array(), 'available', true, 'changed', false)::text)
    from resources";

/// The longest that the service allows.
pub const WAIT: Duration = Duration::from_secs(60);
/// It ends before a wait does, since the waiter's last attempt would hide that nobody woke it.
const PATIENCE: Duration = Duration::from_secs(35);

/// By the waiters' numbers. Dropping it hangs up on all.
#[derive(Default)]
pub struct Waits {
    calls: BTreeMap<usize, AbortOnDropHandle<Answer>>,
    sent_at: BTreeMap<usize, Instant>,
}

impl Waits {
    pub fn start(&mut self, waiter: usize, api: &Api, path: &str, body: Value) {
        self.sent_at.insert(waiter, Instant::now());
        self.calls
            .insert(waiter, AbortOnDropHandle::new(api.start(path, body)));
    }

    /// Whether a wait is too near its end for another step.
    pub fn may_run_out(&self) -> bool {
        (self.calls.keys()).any(|waiter| self.sent_at[waiter].elapsed() + PATIENCE > WAIT)
    }

    pub fn hang_up(&mut self, waiter: usize) {
        self.calls.remove(&waiter);
    }

    /// The answers to these waiters, while no other gets one.
    pub async fn answers(&mut self, waiters: &[usize]) -> Result<Vec<(usize, Value)>, String> {
        let is_over = async || {
            self.has_stray(waiters)
                || waiters
                    .iter()
                    .all(|waiter| self.calls[waiter].is_finished())
        };
        until(&format!("the waiters {waiters:?} are answered"), is_over).await?;
        let is_stray = |(waiter, call): &(&usize, &mut AbortOnDropHandle<_>)| {
            call.is_finished() && !waiters.contains(waiter)
        };
        if let Some((waiter, call)) = self.calls.iter_mut().find(is_stray) {
            return Err(format!(
                "waiter {waiter} should wait on, but got {}",
                call.await.unwrap().body
            ));
        }
        let mut answers = Vec::new();
        for waiter in waiters {
            answers.push((
                *waiter,
                self.calls.remove(waiter).unwrap().await.unwrap().body,
            ));
        }
        Ok(answers)
    }

    /// Whether any but these has been answered.
    pub fn has_stray(&self, waiters: &[usize]) -> bool {
        (self.calls.iter()).any(|(waiter, call)| call.is_finished() && !waiters.contains(waiter))
    }

    /// A node gives up a call's place after the call has ended, and counts it until then.
    pub async fn await_nodes(&self, world: &World) -> Result<(), String> {
        let agree = async || {
            let mut open = 0.0;
            for node in &world.nodes {
                open += metric(node, "fencepost_waiting_calls").await.unwrap_or(0.0);
            }
            open == self.calls.len() as f64 || self.has_stray(&[])
        };
        until("the nodes have only the calls that still wait", agree).await
    }
}

/// Has every waiter try again, as the nodes' timers would a little later.
pub async fn ring_all(world: &World) {
    world.db.run(RING_ALL).await;
}

pub async fn keep_ringing(world: &World) -> Infallible {
    loop {
        ring_all(world).await;
        sleep(Duration::from_millis(100)).await;
    }
}

/// No place is given up, and no node is taken for dead, because of the real time that the test takes.
pub async fn stop_queue_time(world: &World) {
    let lies_ahead = world.db.function("lies_ahead").await;
    let replace = format!(
        "create or replace function {lies_ahead}(p_time timestamptz, p_within interval default null)
         returns boolean language sql as $$ select p_time > '-infinity' $$"
    );
    world.db.run(&replace).await;
}

/// For when nobody waits.
pub async fn let_places_lapse(world: &World) {
    world
        .db
        .run("update tickets set kept_until = '-infinity'")
        .await;
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) -> Result<(), String> {
    let began = Instant::now();
    while !holds().await {
        if began.elapsed() > PATIENCE {
            return Err(format!("timed out waiting until {what}"));
        }
        sleep(Duration::from_millis(1) + began.elapsed() / 10).await;
    }
    Ok(())
}
