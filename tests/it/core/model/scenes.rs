//! Steps that chance would almost never put in a row. They say nothing of the answers, which depend on
//! what came before. They use the names that are mostly idle.

use super::operations::Operation::{self, *};
use super::operations::{Mode, Policy, Scope, Terms};

#[rustfmt::skip]
pub fn scenes() -> Vec<Vec<Operation>> {
    let plain = || Terms { ttl: 2, ..Terms::default() };
    let shared = || Terms { scope: Scope { mode: Mode::Shared, paths: None }, ..plain() };
    let folder = || Terms { scope: Scope { mode: Mode::Exclusive, paths: Some(vec!["src"]) }, ..plain() };
    let lock_delay = |lock_delay| SetPolicy("e", Policy { lock_delay, ..Policy::default() });
    let last_try = || Terms { once: true, max_attempts: Some(1), run: Some("monday"), ..plain() };
    let build = |number| Terms { supersede: Some(number), ..plain() };
    let acquire = |resource, terms| Acquire { resource, terms, request_id: None, waiter: None };
    let enqueue = |terms| Enqueue { resource: "d", terms, has_request_id: true };
    let pool = |count, terms, request_id| Batch { resources: vec!["d", "e"], count: Some(count), terms, request_id };
    let end = |outcome| Release { lease: 0, outcome, min_hold: None, request_id: None };
    let save = || Checkpoint { lease: 0, data: Some(1), sequence: None, request_id: None };
    let repeat = |priority| Repeat { waiter: 0, priority };
    let (hang_up, cancel) = (|waiter| HangUp { waiter }, || Cancel { waiter: 0, has_left: true });
    let scenes = [
        // A place is kept for a repeat, but not for one with another priority.
        vec![acquire("d", plain()), enqueue(plain()), enqueue(shared()), hang_up(1), repeat(None), hang_up(1), repeat(Some(-1)), end(None)],
        // A waiter that was granted is gone, whichever place it had.
        vec![Freeze("d", None), enqueue(plain()), hang_up(0), Unfreeze("d"), repeat(Some(1)), cancel()],
        // Readers are let in together when the writer before them is cancelled.
        vec![acquire("d", shared()), enqueue(plain()), enqueue(shared()), enqueue(shared()), Cancel { waiter: 2, has_left: false }, repeat(None)],
        // A number that waits supersedes, and so does one that was granted, until it is cleared.
        vec![
            acquire("d", plain()), enqueue(build(5)), enqueue(build(6)), acquire("d", build(5)), end(None), end(Some("failed")),
            acquire("d", build(5)), Clear("d", Some("monday")), acquire("d", build(5)), Clear("d", None), acquire("d", build(5)),
        ],
        // The last attempt fails while another waits for it.
        vec![Clear("d", Some("monday")), acquire("d", last_try()), enqueue(last_try()), end(Some("failed"))],
        // A pool is worked off.
        vec![
            Clear("d", Some("monday")), Clear("e", Some("monday")), pool(2, last_try(), None), end(Some("completed")),
            pool(1, last_try(), None), StepClock(2), pool(2, last_try(), None), Progress("d", Some("monday")), Progress("e", Some("monday")),
        ],
        // A pool's grant brings its checkpoint, and so does its replay.
        vec![
            acquire("e", Terms { run: Some("tuesday"), ..plain() }), save(), end(None),
            pool(2, Terms { run: Some("tuesday"), ..plain() }, Some(0)), pool(2, Terms { run: Some("tuesday"), ..plain() }, Some(0)),
        ],
        // Paths stay blocked after an expiry and after a revoke.
        vec![
            lock_delay(Some(1)), acquire("e", folder()), StepClock(2), acquire("e", folder()), StepClock(1), lock_delay(None),
            acquire("e", folder()), Revoke { lease: 0, immediate: false }, acquire("e", folder()), Status("e", None),
            Conflicts { resource: "e", scope: folder().scope, except_agent: None },
        ],
        // A name ranks by its latest lease, although an earlier one expired after that.
        vec![
            acquire("e", shared()), acquire("e", shared()), end(None), StepClock(1), acquire("d", plain()), end(None), StepClock(2),
            pool(1, plain(), None),
        ],
    ];
    // What was held before has run out.
    scenes.into_iter().map(|scene| [vec![StepClock(10)], scene].concat()).collect()
}
