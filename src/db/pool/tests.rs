//! The pool against a scripted server, in paused time. `tests/it` has the same cases on Postgres.

use std::time::Duration;

use futures_util::future::join_all;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::*;
use crate::domain::Fault;
use crate::domain::names::ResourceTag;

const QUICK: Duration = Duration::from_millis(10);
const FOREVER: Duration = Duration::from_secs(3_600);

#[derive(Default)]
struct Server(Mutex<ServerState>);

#[derive(Default)]
struct ServerState {
    last_pid: i32,
    backends: Vec<i32>,
    limit: Option<usize>,
    is_down: bool,
    statements: usize,
    /// If set, a group ends after this many calls.
    cut_off: Option<usize>,
}

impl Server {
    fn state(&self) -> MutexGuard<'_, ServerState> {
        self.0.lock().unwrap()
    }
}

impl Driver for Server {
    type Connection = i32;
    /// How long it takes.
    type Query = Duration;
    /// How long it waits for a lock.
    type Call = Duration;
    type Row = ();

    async fn connect(&self) -> std::result::Result<i32, ConnectFailure> {
        sleep(Duration::from_millis(1)).await;
        let mut state = self.state();
        let server_is_full = state
            .limit
            .is_some_and(|limit| state.backends.len() >= limit);
        if state.is_down || server_is_full {
            let error = database_error("refused");
            return Err(ConnectFailure {
                error,
                server_is_full,
            });
        }
        state.last_pid += 1;
        let pid = state.last_pid;
        state.backends.push(pid);
        Ok(pid)
    }

    async fn ping(&self, pid: &mut i32) -> bool {
        self.state().backends.contains(pid)
    }

    async fn query(&self, pid: &mut i32, takes: Duration) -> std::result::Result<(), SendFailure> {
        assert!(self.ping(pid).await, "sent on a dead connection");
        self.state().statements += 1;
        sleep(takes).await;
        Ok(())
    }

    async fn run_group(
        &self,
        pid: &mut i32,
        calls: &[&Duration],
        is_alone: bool,
    ) -> std::result::Result<Vec<GroupReply<()>>, SendFailure> {
        let waits = if is_alone { *calls[0] } else { Duration::ZERO };
        self.query(pid, QUICK + waits).await?;
        let calls = &calls[..calls.len().min(self.state().cut_off.unwrap_or(usize::MAX))];
        let done = calls
            .iter()
            .take_while(|wait| is_alone || wait.is_zero())
            .count();
        let blocked = (done < calls.len()).then_some(GroupReply::Blocked);
        Ok((0..done)
            .map(|_| GroupReply::Done(()))
            .chain(blocked)
            .collect())
    }

    async fn close(&self, pid: i32) {
        self.state().backends.retain(|other| *other != pid);
    }

    fn is_current(&self, _: &i32) -> bool {
        true
    }

    fn backend(&self, &pid: &i32) -> Backend {
        Backend { pid, started_at: 0 }
    }
}

type TestPool = Arc<Pool<Server>>;

fn pool(connections: usize) -> TestPool {
    Pool::new(Server::default(), connections)
}

fn within(time: Duration) -> Deadline {
    Deadline::new(Instant::now() + time)
}

fn lane_of_a_new_project(priority: Priority) -> Lane {
    Lane {
        tenant: Tenant::Project(Uuid::new_v4()),
        priority,
        targets: Vec::new(),
        is_grouped: false,
        takes_follower: false,
    }
}

async fn call_as(
    pool: &TestPool,
    priority: Priority,
    deadline: Deadline,
    takes: Duration,
) -> Option<Fault> {
    let lane = lane_of_a_new_project(priority);
    match pool.execute(lane, deadline, Statement::Query(takes)).await {
        Ok(_) => None,
        Err(Error::Unavailable { fault, .. }) => Some(fault),
        Err(error) => panic!("{error}"),
    }
}

async fn call(pool: &TestPool, takes: Duration) -> Option<Fault> {
    call_as(pool, Priority::Ordinary, within(CALL_DEADLINE), takes).await
}

async fn calls(pool: &TestPool, count: usize, takes: Duration) -> Vec<Option<Fault>> {
    join_all((0..count).map(|_| call(pool, takes))).await
}

fn backends(pool: &TestPool) -> usize {
    pool.connector.state().backends.len()
}

#[tokio::test(start_paused = true)]
async fn abandoned_backends_count_until_they_have_ended() {
    let pool = pool(6);
    for _ in 0..10 {
        let began = Instant::now();
        assert_eq!(calls(&pool, 60, FOREVER).await, [Some(Fault::Database); 60]);
        assert!(began.elapsed() <= CALL_DEADLINE);
        assert!(backends(&pool) <= 6);
    }
    assert_eq!(pool.abandoned().len(), 6);

    pool.connector.state().backends.clear();
    let confirm = async { pool.confirm_ended(|_| true) };
    assert_eq!(tokio::join!(call(&pool, QUICK), confirm).0, None);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_is_shed_blames_a_stalled_database_and_not_the_load() {
    let lane = lane_of_a_new_project(Priority::Ordinary);
    let slow = Duration::from_millis(500);
    for (takes, expected) in [(FOREVER, Fault::Database), (slow, Fault::Overload)] {
        let pool = pool(6);
        let call = || pool.execute(lane.clone(), within(CALL_DEADLINE), Statement::Query(takes));
        let late = async {
            sleep(Duration::from_secs(3)).await;
            timeout(QUICK, call()).await.expect("it is shed at once")
        };
        let (_, shed) = tokio::join!(join_all((0..200).map(|_| call())), late);
        assert!(matches!(shed, Err(Error::Unavailable { fault, .. }) if fault == expected));
    }
}

#[tokio::test(start_paused = true)]
async fn a_statement_that_outlasts_its_caller_costs_no_connection() {
    let pool = pool(6);
    let hurried = within(Duration::from_secs(1));
    let outcome = call_as(&pool, Priority::Ordinary, hurried, Duration::from_secs(4)).await;
    assert_eq!(outcome, Some(Fault::Database));
    sleep(CALL_DEADLINE).await;
    assert_eq!(call(&pool, QUICK).await, None);
    assert_eq!((backends(&pool), pool.abandoned().len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn calls_wait_for_the_connections_that_work_and_holders_keep_one() {
    let pool = pool(20);
    pool.connector.state().limit = Some(4);
    assert_eq!(calls(&pool, 300, QUICK).await, [None; 300]);
    assert!(pool.is_scarce());

    let holder = async {
        sleep(QUICK).await;
        call_as(
            &pool,
            Priority::Holder,
            within(Duration::from_secs(1)),
            QUICK,
        )
        .await
    };
    let (_, renewal) = tokio::join!(calls(&pool, 20, Duration::from_secs(3)), holder);
    assert_eq!(renewal, None);

    pool.connector.state().limit = None;
    calls(&pool, 1_000, Duration::from_millis(50)).await;
    assert_eq!(backends(&pool), 14, "it grows again once it may");
}

#[tokio::test(start_paused = true)]
async fn a_full_server_is_waited_for_and_one_that_is_down_is_not() {
    let pool = pool(20);
    pool.connector.state().is_down = true;
    let began = Instant::now();
    assert_eq!(call(&pool, QUICK).await, Some(Fault::Database));
    assert!(began.elapsed() < QUICK);

    *pool.connector.state() = ServerState {
        limit: Some(0),
        ..ServerState::default()
    };
    let make_room = async {
        sleep(Duration::from_secs(3)).await;
        pool.connector.state().limit = Some(1);
    };
    assert_eq!(tokio::join!(call(&pool, QUICK), make_room).0, None);
}

#[tokio::test(start_paused = true)]
async fn a_restart_while_idle_costs_no_call() {
    let pool = pool(20);
    calls(&pool, 5, QUICK).await;
    pool.connector.state().backends.clear();
    sleep(Duration::from_secs(1)).await;
    assert_eq!(calls(&pool, 5, QUICK).await, [None; 5]);
}

#[tokio::test(start_paused = true)]
async fn idle_connections_close_but_for_one() {
    let pool = pool(20);
    calls(&pool, 10, Duration::from_secs(1)).await;
    for (seconds, left) in [(9, 10), (2, 1), (100, 1)] {
        sleep(Duration::from_secs(seconds)).await;
        pool.close_idle();
        sleep(QUICK).await;
        assert_eq!(backends(&pool), left);
    }
}

#[tokio::test(start_paused = true)]
async fn a_statement_whose_caller_has_left_is_not_sent() {
    let pool = pool(1);
    let withdrawn = CancellationToken::new();
    let waiter = || {
        let deadline = Deadline {
            cancel: Some(withdrawn.clone()),
            ..within(FOREVER)
        };
        call_as(&pool, Priority::Waiter, deadline, Duration::from_secs(1))
    };
    let hang_up = async {
        assert!(timeout(QUICK, call(&pool, QUICK)).await.is_err());
        withdrawn.cancel();
    };
    let (sent, queued, ()) = tokio::join!(biased; waiter(), waiter(), hang_up);
    assert_eq!((sent, queued), (None, Some(Fault::Overload)));
    sleep(FOREVER).await;
    assert_eq!(pool.connector.state().statements, 1);
}

#[tokio::test(start_paused = true)]
async fn waiters_sit_out_overload_but_not_a_stalled_database() {
    let pool = pool(1);
    let waiters = |count, takes| {
        let minute = within(Duration::from_secs(60));
        let pool = &pool;
        join_all((0..count).map(move |_| call_as(pool, Priority::Waiter, minute.clone(), takes)))
    };
    assert_eq!(waiters(3_000, QUICK).await, [None; 3_000]);
    let shed = calls(&pool, 3_000, QUICK).await;
    assert!(shed.contains(&Some(Fault::Overload)) && !shed.contains(&Some(Fault::Database)));

    let began = Instant::now();
    assert_eq!(waiters(10, FOREVER).await, [Some(Fault::Database); 10]);
    assert!(began.elapsed() < Duration::from_secs(5));
}

/// Returns how long the call took.
async fn call_in_group(pool: &TestPool, resource: u128, lock_wait: Duration) -> Duration {
    let lane = Lane {
        tenant: Tenant::Project(Uuid::nil()),
        priority: Priority::Ordinary,
        targets: vec![Target::Resource(ResourceTag::of_lease(Uuid::from_u128(
            resource,
        )))],
        is_grouped: true,
        takes_follower: false,
    };
    let began = Instant::now();
    let outcome = pool
        .execute(lane, within(CALL_DEADLINE), Statement::Call(lock_wait))
        .await;
    assert!(outcome.is_ok());
    began.elapsed()
}

#[tokio::test(start_paused = true)]
async fn calls_in_line_share_statements() {
    let pool = pool(20);
    join_all((0..64).map(|resource| call_in_group(&pool, resource, Duration::ZERO))).await;
    assert_eq!(pool.connector.state().statements, 4);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_waits_for_a_lock_leaves_its_group_and_delays_no_other() {
    let (pool, stall) = (pool(20), Duration::from_secs(3));
    let call = |resource| {
        call_in_group(
            &pool,
            resource,
            if resource == 5 { stall } else { Duration::ZERO },
        )
    };
    let mut times = join_all((0..16).map(call)).await;
    assert!(times.remove(5) > stall);
    assert!(times.iter().all(|time| *time < 10 * QUICK), "{times:?}");
}

#[tokio::test(start_paused = true)]
async fn the_rest_of_a_group_that_ran_long_go_together_again() {
    let pool = pool(20);
    pool.connector.state().cut_off = Some(8);
    join_all((0..16).map(|resource| call_in_group(&pool, resource, Duration::ZERO))).await;
    assert!(pool.connector.state().statements < 5);
}
