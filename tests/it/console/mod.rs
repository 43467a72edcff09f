//! Sign-up, the console and billing.
