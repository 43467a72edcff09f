//! The client commands, `run` and `demo`.
