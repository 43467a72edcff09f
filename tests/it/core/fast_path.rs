//! Acquire's fast path leaves the same replies and rows as the full function would.

use serde_json::{Value, json};
use sqlx::Connection;
use uuid::Uuid;

use crate::support::database::run;
use crate::support::{Database, setting};

const CALLS: u128 = 1_200;
const NODE: Uuid = Uuid::max();

/// All that the calls store, but for the queue's times, the counts of slots and the backend's stripe of the usage.
const ROWS: &str = "select json_build_array(
    (select json_agg(to_jsonb(stored) - '{queued_until, watched_until, unpinned_at, taken_slots, slots_counted_until}'::text[]
                     order by name) from resources stored),
    (select json_agg(stored order by id) from leases stored),
    (select json_agg(stored order by request_id) from receipts stored),
    (select json_agg(stored order by resource) from progress stored),
    (select json_agg(json_build_array(resource, place, claim, seat_id, supersede) order by seat_id) from tickets),
    (select json_build_array(sum(units), sum(reserve_units)) from usage))";

/// They are random otherwise, and a cancel names one in both databases.
const SAME_WAITER_IDS: &str = "
    create function public.name_waiter() returns trigger language plpgsql as $$
    begin
        new.waiter_id := new.seat_id;
        return new;
    end $$;
    create trigger name_waiter before insert on tickets for each row execute function public.name_waiter()";

/// What the fast path must leave to the full function, as it shows in a reply to an acquire.
const REFUSALS: [&str; 4] = [
    "is frozen",
    r#""reason":"released""#,
    "SUPERSEDED",
    "CANCELLED",
];

/// Picks each call from the replies so far, so that most releases and retries hit something.
struct History {
    random: fastrand::Rng,
    project: Value,
    key: Value,
    held: Vec<Value>,
    waiting: Vec<Value>,
    sent: Vec<Value>,
    frozen: Vec<String>,
}

impl History {
    fn next_on_locks(&mut self, number: u128) -> Value {
        let random = &mut self.random;
        let (id, resource) = (
            Uuid::from_u128(number),
            format!("{}", number / 60 * 10 + random.u128(..3)),
        );
        let call = match random.u8(..22) {
            0..7 if !self.held.is_empty() => json!({
                "operation": "release", "lease_id": self.held.swap_remove(random.usize(..self.held.len())),
                "min_hold_seconds": (random.u8(..6) == 0).then(|| random.u8(1..40)),
            }),
            7..11 if !self.waiting.is_empty() => {
                let mut repeat = self.waiting.remove(0);
                if random.u8(..4) == 0 {
                    repeat["priority"] = json!(-1);
                }
                return repeat;
            }
            11 if !self.sent.is_empty() => return random.choice(&self.sent).unwrap().clone(),
            12 if !self.held.is_empty() => json!({
                "operation": "save_checkpoint", "lease_id": random.choice(&self.held), "data": number.to_string(),
            }),
            13 if random.u8(..8) == 0 => json!({
                "operation": "set_policy", "resource": resource, "max_hold_seconds": random.bool().then_some(50),
            }),
            20 if !self.frozen.is_empty() => {
                json!({"operation": "unfreeze_resource", "resource": self.frozen.pop()})
            }
            20 if random.bool() => {
                self.frozen.push(resource.clone());
                json!({"operation": "freeze_resource", "resource": resource, "reason": "an incident"})
            }
            21 if !self.waiting.is_empty() => {
                let waiter = random.choice(&self.waiting).unwrap();
                json!({"operation": "cancel_waiter", "resource": waiter["resource"], "waiter_id": waiter["seat_id"]})
            }
            kind => json!({
                "operation": "acquire", "resource": resource, "new_lease_ids": [id], "ttl_seconds": random.u8(1..200),
                "mode": if kind == 14 { "semaphore" } else { "exclusive" }, "capacity": if kind == 14 { 2 } else { 1 },
                "agent_id": "worker", "metadata": "{}", "process_session_id": id, "unless_completed": false,
                "seat_id": id, "node_id": NODE, "wait_ms": if matches!(kind, 15 | 16) { 60_000 } else { 0 },
                "priority": (random.u8(..8) == 0).then(|| random.choice([-1, 1])),
                "supersede": (kind != 14 && random.u8(..6) == 0).then(|| random.u8(..4)),
            }),
        };
        self.sign(call, id)
    }

    /// Calls on a few semaphores, which free their slots in every way that there is.
    fn next_on_semaphores(&mut self, number: u128) -> Value {
        let random = &mut self.random;
        let (id, resource) = (Uuid::from_u128(number), (number / 100).to_string());
        let kind = random.u8(..40);
        let call = match kind {
            0..15 if !self.held.is_empty() => {
                let recent = self.held.len().saturating_sub(6)..self.held.len();
                let lease_id = self.held.remove(random.usize(recent));
                match kind {
                    0 | 1 => json!({"operation": "release_many", "lease_ids": [lease_id]}),
                    2 | 3 => {
                        json!({"operation": "revoke_lease", "lease_id": lease_id, "immediate": kind == 2})
                    }
                    4..8 => {
                        json!({"operation": "release", "lease_id": lease_id, "min_hold_seconds": 1})
                    }
                    _ => json!({"operation": "release", "lease_id": lease_id}),
                }
            }
            15..19 if !self.waiting.is_empty() => return self.waiting.remove(0),
            19 if !self.sent.is_empty() => return random.choice(&self.sent).unwrap().clone(),
            20 if !self.held.is_empty() => {
                json!({"operation": "renew", "lease_id": self.held.last()})
            }
            21 if random.bool() => json!({
                "operation": "set_policy", "resource": resource, "capacity": random.bool().then(|| random.u8(2..8)),
                "lock_delay_seconds": (random.u8(..5) == 0).then_some(1),
                "max_hold_seconds": (random.u8(..5) == 0).then_some(1),
            }),
            32.. if !self.frozen.is_empty() => {
                json!({"operation": "unfreeze_resource", "resource": self.frozen.pop()})
            }
            22 => {
                self.frozen.push(resource.clone());
                json!({"operation": "freeze_resource", "resource": resource})
            }
            _ => json!({
                "operation": "acquire", "resource": resource, "new_lease_ids": [id], "ttl_seconds": random.u8(1..4),
                "mode": if kind == 23 { "exclusive" } else { "semaphore" }, "unless_completed": false,
                "capacity": match kind { 23 => Some(1), 24 => None, 25 => Some(3), _ => Some(5) },
                "priority": (kind == 26).then_some(1),
                "seat_id": id, "node_id": NODE, "wait_ms": if kind == 27 { 60_000 } else { 0 },
            }),
        };
        self.sign(call, id)
    }

    fn sign(&mut self, mut call: Value, id: Uuid) -> Value {
        call["project_id"] = self.project.clone();
        call["key_id"] = self.key.clone();
        if self.random.bool() {
            (call["request_id"], call["fingerprint"]) = (json!(id), json!("same"));
            self.sent.push(call.clone());
        }
        call
    }

    fn note(&mut self, call: Value, reply: &Value) {
        if let Some(grant) = reply["granted"].get(0) {
            self.held.push(grant["lease_id"].clone());
        } else if call["operation"] == "acquire" && reply["body"].is_null() {
            self.waiting.push(call);
        }
    }
}

#[tokio::test]
async fn locks_are_left_the_same_with_and_without_it() {
    compare(History::next_on_locks, "1 second", &REFUSALS).await;
}

/// Many calls come within the second for which a count of slots holds.
#[tokio::test]
async fn semaphores_are_left_the_same_with_and_without_it() {
    let refusals = ["DENIED", "CAPACITY_CONFLICT", "is frozen"];
    compare(History::next_on_semaphores, "70 milliseconds", &refusals).await;
}

async fn compare(next: fn(&mut History, u128) -> Value, step: &str, refusals: &[&str]) {
    let fast = Database::new().await;
    fast.admin(&["plan", "set", "capped", "--units", &(CALLS / 2).to_string()]);
    fast.project("main", "capped");
    fast.freeze_clock().await;
    let (acquire, lies_ahead) = (
        fast.function("acquire").await,
        fast.function("lies_ahead").await,
    );
    // No ticket lapses with the real time that the test takes.
    fast.run(&format!(
        "insert into nodes values ('{NODE}', 'infinity');
         create or replace function {lies_ahead}(p_time timestamptz, p_within interval default null)
         returns boolean language sql as $$ select p_time > '-infinity' $$;
         {SAME_WAITER_IDS}"
    ))
    .await;
    let full = Database::create(&format!("template {}", fast.name)).await;
    let source = full
        .value(&format!("select pg_get_functiondef('{acquire}'::regproc)"))
        .await;
    let source =
        source
            .as_str()
            .unwrap()
            .replacen("exit fast_path when", "exit fast_path when true or", 1);
    full.run(&format!("set check_function_bodies = off; {source}"))
        .await;

    let seed = setting("FAULT_SEED").unwrap_or(1);
    let mut history = History {
        random: fastrand::Rng::with_seed(seed),
        project: fast.value("select id from projects").await,
        key: fast.value("select id from api_keys").await,
        held: Vec::new(),
        waiting: Vec::new(),
        sent: Vec::new(),
        frozen: Vec::new(),
    };
    let mut sessions = [fast.connect().await, full.connect().await];
    for session in &mut sessions {
        run(session, "set track_functions = 'pl'").await;
    }
    let mut unseen = refusals.to_vec();
    let tick = format!("update test_clock set shift = shift + '{step}'");
    for number in 1..=CALLS {
        let (call, mut replies) = (next(&mut history, number), Vec::new());
        for session in &mut sessions {
            run(session, &tick).await;
            replies.push(fast.run_group(session, &json!([call]), false).await[0].take());
        }
        assert_eq!(replies[0], replies[1], "call {number}: {call}");
        assert!(replies[0]["refused"].is_boolean(), "{call}: {}", replies[0]);
        if call["operation"] == "acquire" {
            unseen.retain(|words| !replies[0]["body"].to_string().contains(words));
        }
        history.note(call, &replies[0]);
    }
    assert!(unseen.is_empty(), "no acquire met {unseen:?}");
    assert_eq!(fast.value(ROWS).await, full.value(ROWS).await);

    for mut session in sessions {
        run(&mut session, "select pg_stat_force_next_flush()").await;
        session.close().await.unwrap();
    }
    let taken = "select sum(calls) filter (where funcname = 'acquire') - sum(calls) filter (where funcname = 'acquire_in_full')
        from pg_stat_user_functions";
    assert_eq!(full.value(taken).await, 0);
    let taken = fast.value(taken).await;
    assert!(
        taken.as_u64() > Some(50),
        "the fast path was taken {taken} times"
    );
}
