use futures_util::FutureExt;
use tokio::time::sleep;

use super::*;
use crate::domain::Error;

/// Rooms whose polls get this answer, and the number of polls so far.
pub fn rooms(answer: fn() -> Result<Peek>) -> (Rooms, Arc<Mutex<u32>>) {
    let polls = Arc::<Mutex<u32>>::default();
    let counted = polls.clone();
    let rooms = Rooms {
        peek_queue: Arc::new(move |_| {
            *counted.lock().unwrap() += 1;
            Box::pin(async move { answer() })
        }),
        peek_status: Arc::new(|_, _| Box::pin(std::future::pending())),
        state: Arc::default(),
    };
    (rooms, polls)
}

pub fn busy() -> Result<Peek> {
    Ok(Peek {
        waiters: Vec::new(),
        available: false,
        room_in_ms: Some(60_000),
    })
}

pub fn seat(rooms: &Rooms, project: u128) -> Seat {
    rooms.take_seat(Uuid::from_u128(project), "job")
}

pub fn notify(rooms: &Rooms, waiters: &[Uuid], available: bool) {
    rooms.deliver(Notification {
        project_id: Uuid::from_u128(1),
        resource: "job".to_owned(),
        waiters: waiters.to_vec(),
        available,
        changed: false,
    });
}

fn is_woken(seat: &Seat) -> bool {
    seat.woken().now_or_never().is_some()
}

#[tokio::test(start_paused = true)]
async fn a_notification_wakes_the_waiters_it_names_even_before_they_sleep() {
    let (rooms, _) = rooms(busy);
    let seats = [1, 1, 2].map(|project| seat(&rooms, project));
    notify(&rooms, &[seats[1].seat_id, seats[2].seat_id], false);
    assert_eq!(seats.each_ref().map(is_woken), [false, true, false]);
    notify(&rooms, &[], true);
    assert_eq!(seats.each_ref().map(is_woken), [true, true, false]);
}

#[tokio::test(start_paused = true)]
async fn one_poll_serves_a_room_and_ends_with_it() {
    let (rooms, polls) = rooms(busy);
    let seats: Vec<_> = (0..100).map(|_| seat(&rooms, 1)).collect();
    assert!(!seats.iter().any(is_woken));
    sleep(Duration::from_millis(9_500)).await;
    drop(seats);
    assert!(rooms.used_within(Duration::from_secs(1)));
    sleep(Duration::from_secs(60)).await;
    assert_eq!(*polls.lock().unwrap(), 10);
    assert!(rooms.state().rooms.is_empty() && !rooms.used_within(Duration::from_secs(1)));
}

#[tokio::test(start_paused = true)]
async fn a_poll_comes_at_the_next_expiry_and_soon_after_a_failure() {
    let expiring = || {
        Ok(Peek {
            room_in_ms: Some(200),
            ..busy()?
        })
    };
    let failing = || Err(Error::overloaded("test"));
    for (answer, expected) in [(expiring as fn() -> _, 5), (failing, 2)] {
        let (rooms, polls) = rooms(answer);
        let seat = seat(&rooms, 1);
        assert!(!is_woken(&seat));
        sleep(Duration::from_millis(900)).await;
        assert_eq!(*polls.lock().unwrap(), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn only_a_projects_own_rooms_stretch_its_slow_poll() {
    let (mut rooms, _) = rooms(busy);
    let polls = Arc::<Mutex<HashMap<RoomKey, u32>>>::default();
    let counted = polls.clone();
    rooms.peek_queue = Arc::new(move |key| {
        *counted.lock().unwrap().entry(key).or_default() += 1;
        Box::pin(async { busy() })
    });
    let keys = (0..=2_000).map(|room| (Uuid::from_u128(room.min(1)), room.to_string()));
    let seats: Vec<_> = keys.map(|key| rooms.take_seat(key.0, &key.1)).collect();
    assert!(!seats.iter().any(is_woken));
    sleep(Duration::from_millis(9_500)).await;
    let polls_of = |room: usize| polls.lock().unwrap()[&seats[room].key];
    assert_eq!((polls_of(0), polls_of(2_000)), (10, 1));
    drop(seats);
    sleep(Duration::from_millis(1)).await;
    assert!(rooms.state().polls.is_empty());
}
