#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod addresses;
mod call;
mod calls;
mod client;
pub mod clock;
mod echo;
mod error;
mod hold;
mod observation;
mod period;
mod probe;
mod queue;
mod reply;
mod retries;
mod transport;
mod wait_events;
mod zone;

pub use calls::NewProject;
pub use client::{Client, ClientBuilder, DEFAULT_URL};
pub use error::{Error, Loss, LossReason, Result};
#[doc(inline)]
pub use fencepost_wire as wire;
pub use hold::{
    Campaign, GroupWatch, Hold, LeaseGroup, LeaseGuard, LeaseState, LeaseWatch, One, Several,
};
pub use observation::Observation;
pub use period::Period;
pub use wait_events::WaitEvent;
