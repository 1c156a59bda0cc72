//! The real binary, driven through its command line and its API.
//!
//! Tests marked `ignore` need `scripts/services up`; `scripts/test` runs them.

mod access;
mod api;
mod commands;
mod crashes;
mod operating;
mod reading;
mod replaying;
mod sqs;
mod support;
