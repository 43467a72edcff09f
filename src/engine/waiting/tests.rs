use super::*;
use crate::domain::answer;
use crate::engine::rooms::tests::{busy, notify, rooms, seat};

const WAIT: Duration = Duration::from_secs(30);

type Answer = Result<Decision>;

fn decision(outcome: Result<Option<answer::Answer>>) -> Answer {
    Ok(Decision {
        outcome,
        units_remaining: None,
        rate: None,
        place: Some(1),
        sent_at: Instant::now(),
    })
}

fn keep_waiting() -> Answer {
    decision(Ok(None))
}

fn decided(status: Status) -> Answer {
    decision(Err(Error::refused(status, "test")))
}

/// A fake database: it gives scripted answers, and records the attempts.
#[derive(Default)]
struct Script {
    answers: Vec<Answer>,
    /// For each release that the call follows: how long the group takes, and the follower's answer.
    releases: Vec<(Duration, Option<Answer>)>,
    /// The whole seconds that were left at each attempt that the call sent by itself.
    times: Vec<u64>,
}

impl Attempts for Script {
    async fn attempt(&mut self, time_left: Duration) -> Answer {
        self.times.push(time_left.as_secs());
        self.answers.remove(0)
    }

    async fn follow(&mut self, _: i64, woken: impl Future<Output = ()>) -> Option<Answer> {
        let Some((takes, answer)) = self.releases.pop() else {
            woken.await;
            return None;
        };
        let _ = tokio::join!(timeout(takes, woken), sleep(takes));
        answer
    }
}

async fn play(answers: Vec<Answer>, hangs_up_after: Duration) -> (Vec<u64>, Ending) {
    play_script(
        Script {
            answers,
            ..Script::default()
        },
        hangs_up_after,
    )
    .await
}

/// Runs one call, which is woken after 10 s.
async fn play_script(mut script: Script, hangs_up_after: Duration) -> (Vec<u64>, Ending) {
    let (rooms, _) = rooms(busy);
    let seat = seat(&rooms, 1);
    let give_up = CancellationToken::new();
    let outside = async {
        let wake = async {
            sleep(Duration::from_secs(10)).await;
            notify(&rooms, &[], true);
        };
        tokio::join!(wake, async {
            sleep(hangs_up_after).await;
            give_up.cancel();
        })
    };
    let (ending, _) = tokio::join!(
        attempt_until_decided(&seat, WAIT, Instant::now() + WAIT, &give_up, &mut script),
        outside
    );
    (script.times, ending)
}

#[tokio::test(start_paused = true)]
async fn a_follower_tries_for_itself_only_if_it_was_not_run_or_was_woken_meanwhile() {
    for (seconds, answer, expected) in [
        (3, Some(decided(Status::Completed)), vec![30]),
        (3, Some(keep_waiting()), vec![30, 20]),
        (3, None, vec![30, 27]),
        (12, Some(keep_waiting()), vec![30, 18]),
        (31, Some(keep_waiting()), vec![30, 0]),
    ] {
        let script = Script {
            answers: vec![keep_waiting(), decided(Status::Denied)],
            releases: vec![(Duration::from_secs(seconds), answer)],
            ..Script::default()
        };
        let (times, ending) = play_script(script, 2 * WAIT).await;
        assert_eq!(times, expected);
        assert!(ending.outcome.is_ok());
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_tries_at_once_when_woken_and_when_its_time_is_up() {
    let answers = vec![keep_waiting(), keep_waiting(), decided(Status::Denied)];
    let (times, ending) = play(answers, 2 * WAIT).await;
    assert_eq!(times, [30, 20, 0]);
    assert!(ending.outcome.is_ok() && !ending.may_hold_ticket());
}

#[tokio::test(start_paused = true)]
async fn a_call_whose_client_has_left_tries_no_more_and_gives_up_its_ticket() {
    let (times, ending) = play(vec![keep_waiting()], Duration::from_secs(5)).await;
    assert_eq!(times, [30]);
    assert!(ending.outcome.is_err() && ending.may_hold_ticket());
}

#[tokio::test(start_paused = true)]
async fn the_queue_is_left_only_if_a_ticket_may_be_there() {
    let unsent = || Err(Error::overloaded("test"));
    for (answers, may_hold_ticket) in [
        (vec![unsent()], false),
        (vec![decided(Status::Unauthorized)], false),
        (vec![Err(Error::unavailable("no answer", "test"))], true),
        (vec![keep_waiting(), unsent()], true),
        (vec![keep_waiting(), decided(Status::Unauthorized)], true),
        (
            vec![
                keep_waiting(),
                decision(Ok(Some(answer::Answer::default()))),
            ],
            false,
        ),
    ] {
        let (times, ending) = play(answers, 2 * WAIT).await;
        assert_eq!(ending.may_hold_ticket(), may_hold_ticket, "after {times:?}");
    }
}
