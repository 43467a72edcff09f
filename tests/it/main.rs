//! The integration tests, in one binary. They run the real `fencepost` against a real Postgres,
//! which they start themselves. Each test has a database of its own.

mod client;
mod console;
mod core;
mod faults;
mod manual;
mod support;
