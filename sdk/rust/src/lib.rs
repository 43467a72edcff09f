#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod call;
mod calls;
mod client;
pub mod clock;
mod error;
mod hold;
mod queue;
mod reply;
mod retries;
mod transport;
pub mod wire;

pub use calls::NewProject;
pub use client::{Client, ClientBuilder, DEFAULT_URL};
pub use error::{Error, Loss, LossReason, Result};
pub use hold::{Hold, LeaseGuard, LeaseState, LeaseWatch};
