//! Messages that explain why a slot is blocked (by an ended lease or a pause), and how to free it.

use fencepost_client::wire::{BlockedSlot, EndReason, Pause};

use super::scope;
use crate::cli::text::{Table, Text, moment};

pub fn explanation(slot: &BlockedSlot) -> String {
    format!(
        "blocked until {}, since the lease of {} {}",
        moment(slot.available_at),
        slot.agent_id.as_deref().unwrap_or("its last holder"),
        match slot.reason {
            EndReason::Revoked => "was revoked",
            EndReason::Expired => "expired",
            _ => "was released with a minimum hold",
        },
    )
}

pub fn paused(pause: &Pause) -> String {
    let (until, cause) = (moment(pause.until), pause.cause.explanation());
    format!("paused until {until}, since {cause}")
}

pub fn remedy(slot: &BlockedSlot) -> String {
    let holder = slot.agent_id.as_deref().unwrap_or("the last holder");
    match slot.lease_id {
        Some(id) if slot.reason == EndReason::Released => {
            format!("to end the minimum hold of {holder}: fencepost revoke {id} --immediate")
        }
        Some(id) => format!(
            "if {holder} has stopped, free its slot with: fencepost revoke {id} --immediate"
        ),
        None => {
            format!("with an admin key, `fencepost status` shows how to free the slot of {holder}")
        }
    }
}

/// Adds a table of the slots, and a line for each with its remedy.
pub fn describe(text: Text, slots: &[BlockedSlot]) -> Text {
    let table = Table::of(slots)
        .optional("BLOCKED_BY", |slot| slot.agent_id.as_ref())
        .column("SLOT", |slot| slot.slot)
        .column("REASON", |slot| slot.reason)
        .column("UNTIL", |slot| moment(slot.available_at))
        .optional("LEASE", |slot| slot.lease_id)
        .if_any(
            |slot| slot.paths.is_some(),
            |table| table.column("PATHS", |slot| scope::paths(slot.paths.as_deref())),
        );
    text.table(table).notes(slots.iter().map(remedy))
}
