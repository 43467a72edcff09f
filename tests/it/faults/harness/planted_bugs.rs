//! The checker catches bugs. Each test rewrites one installed SQL function in the harness's own
//! database, and runs the ordinary workload until the expected rule is reported.

use sqlx::PgConnection;

use super::Fault::*;
use super::system::{NODES, Outage};
use super::{Fault, Harness, Rule};
use crate::support::database::run;

struct Bug {
    function: &'static str,
    right: &'static str,
    wrong: &'static str,
    /// What it takes for the bug to show.
    faults: &'static [Fault],
    breaks: Rule,
}

impl Bug {
    async fn plant(&self, mut connection: PgConnection) {
        let find = "select pg_get_functiondef(oid), pronamespace::regnamespace::text from pg_proc
                    where proname = $1 and pronamespace <> 'pg_catalog'::regnamespace";
        let found = sqlx::query_as(find).bind(self.function);
        let (source, schema): (String, String) = found.fetch_one(&mut connection).await.unwrap();
        assert_eq!(
            source.matches(self.right).count(),
            1,
            "{} has changed: find the new place for this bug",
            self.function
        );
        let wrong = source.replace(self.right, self.wrong);
        let plant = format!("set search_path = {schema}, fencepost; {wrong}");
        run(&mut connection, &plant).await;
    }

    async fn is_caught(&self) {
        let mut harness = Harness::start(self.faults).await;
        let connection = match self.breaks {
            Rule::Guard => harness.system.store.database.connect().await,
            _ => harness.system.postgres.connect().await,
        };
        self.plant(connection).await;
        let faults = self.faults.len() as u64;
        harness.await_violation(self.breaks, faults).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "long: use scripts/failover-run"]
async fn failovers_forget_commits_that_did_not_wait_for_the_standby() {
    let bug = Bug {
        function: "commit_durably",
        right: "'on' end",
        wrong: "'local' end",
        faults: &[Patroni(Outage::CutOffFromPeers)],
        breaks: Rule::Durability,
    };
    bug.is_caught().await;
}

macro_rules! planted {
    ($($name:ident: $function:literal, $right:literal => $wrong:literal, [$($fault:expr),*], $rule:ident;)+) => {$(
        #[tokio::test(flavor = "multi_thread")]
        #[ignore = "run by scripts/checks/planted-bugs"]
        async fn $name() {
            let bug = Bug {
                function: $function,
                right: $right,
                wrong: $wrong,
                faults: &[$($fault),*],
                breaks: Rule::$rule,
            };
            bug.is_caught().await;
        }
    )+};
}

planted! {
    a_gentle_revoke_frees_the_slot_at_once: "revoke_locked",
        "if p_immediate then" => "if true then", [], Capacity;
    a_path_does_not_cover_what_lies_below_it: "range_of",
        "p_path || '0'" => "p_path || '/ '", [], Conflicts;
    tokens_come_from_the_clock_alone: "next_token",
        "p_last + 1," => "", [ClockBack], Tokens;
    a_reply_is_sent_before_its_group_is_durable: "run_group",
        "commit_durably()" => "set_config('synchronous_commit', 'off', true)", [CrashPostgres], Durability;
    a_replay_is_answered_from_a_commit_that_is_not_durable: "run_group",
        "is_decided(v_reply)" => "is_decided(v_reply) and to_json(v_reply)::text !~ '\"replayed\" ?: ?true'",
        [StallStandby("on")], Durability;
    renewals_leave_no_receipt: "renew",
        "write_receipt(call, request.request_id," => "write_receipt(call, null,", [], Once;
    a_replay_grants_an_ended_lease: "refuse_ended_grant",
        " or lease.end_reason is not null" => "", [], Ended;
    a_late_renewal_revives_a_lease: "renew",
        "end_reason_at(lease, v_now)" => "lease.end_reason", [PauseClients], Expiry;
    a_second_checkpoint_is_dropped: "store_checkpoint",
        "saved_at = p_now" => "saved_at = p_now where progress.checkpoint_token is distinct from lease.token",
        [], Progress;
    a_freeze_leaves_slots_free: "count_slots",
        " or is_frozen(res)" => "", [], Freezes;
    a_granted_number_supersedes_nobody: "superseding_number",
        " granted_supersede(res.project_id, res.name)," => "", [], Supersede;
    a_batch_takes_the_names_that_are_free: "decide_batch",
        "caller := charge(" => "if cardinality(v_busy) < cardinality(p_locked) then
            p_locked := array(select locked from unnest(p_locked) locked where name <> all (v_busy));
            v_busy := '{}';
        end if;
        caller := charge(", [], Batches;
    the_guard_accepts_stale_tokens: "fencepost_guard",
        "IF token < fence THEN" => "IF false THEN", [], Guard;
    replays_are_charged: "acquire_in_full",
        "perform settle(res, caller);" => "perform settle(res, caller), charge(caller, 1);", [], Units;
    the_fast_path_grants_for_nothing: "acquire",
        "add_units(call.project_id, v_now, v_cap, 1)" => "0", [], Units;
    a_revoked_key_still_works: "standing_at",
        " and revoked_at is null" => "", [], Access;
    abandoned_backends_are_taken_for_ended: "end_backends",
        "return to_json(v_survivors);" => "return '[]';", [StallStandby("on")], Backends;
    calls_trust_the_clock: "clock_lead",
        "'100 milliseconds'" => "'1 year'", [ClockAhead], Capacity;
    a_recorded_jump_keeps_no_slot: "after_jump",
        "p_due_at + p_jump" => "p_due_at", [ClockAhead], Capacity;
    a_cancelled_wait_goes_unnoticed: "commit_durably",
        "'warning'" => "'error'", [CancelCommits], Durability;
    a_restart_counts_as_a_loss: "check_in",
        "not has_marks(report.node_id, report.earlier_marks)" => "report.idle_ms > 0", [CrashPostgres], Pauses;
}

/// Each try takes a quarter of a minute, and a busy machine needs many.
mod after_a_loss {
    use super::*;

    planted! {
        nodes_do_not_look_for_their_marks: "check_in",
            "not has_marks(report.node_id, report.earlier_marks)" => "false", [PutBackSnapshot(0)], Capacity;
        groups_have_no_guard: "run_group",
            "if not passes(guard) then" => "if false then", [PutBackSnapshot(0)], Capacity;
        a_new_server_has_no_roll_call: "lock_recovery",
            "interval '5 seconds'" => "interval '0'", [PutBackSnapshot(1)], Capacity;
        a_promotion_raises_no_doubt: "lock_recovery",
            " when state.timeline <> v_timeline then 'timeline'" => "", [PromoteLaggingStandby(NODES)], Capacity;
        lost_rises_are_not_put_back: "apply_loss",
            "perform restore_rises(report.node_id, report.rises);" => "", [PromoteLaggingStandby(0)], Capacity;
    }
}
