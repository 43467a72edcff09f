use std::future::ready;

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
        sent_at: Instant::now(),
    })
}

fn keep_waiting() -> Answer {
    decision(Ok(None))
}

fn decided(status: Status) -> Answer {
    decision(Err(Error::refused(status, "test")))
}

/// Plays one call whose attempts get these answers. It is rung after 10 s, and its client hangs up
/// after `patience`. Returns the whole seconds that were left at each attempt.
async fn play(answers: Vec<Answer>, patience: Duration) -> (Vec<u64>, Ending) {
    let (rooms, _) = rooms(busy);
    let seat = seat(&rooms, 1);
    let (give_up, mut answers, mut times) =
        (CancellationToken::new(), answers.into_iter(), Vec::new());
    let attempt = |time_left: Duration| {
        times.push(time_left.as_secs());
        ready(answers.next().expect("no further attempt"))
    };
    let outside = async {
        let ring = async {
            sleep(Duration::from_secs(10)).await;
            notify(&rooms, &[], true);
        };
        tokio::join!(ring, async {
            sleep(patience).await;
            give_up.cancel();
        })
    };
    let (ending, _) = tokio::join!(
        attempt_until_decided(&seat, WAIT, Instant::now() + WAIT, &give_up, attempt),
        outside
    );
    (times, ending)
}

#[tokio::test(start_paused = true)]
async fn a_call_tries_at_once_when_rung_and_when_its_time_is_up() {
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
