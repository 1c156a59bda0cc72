//! The real binary, driven through its command line and its API.
//!
//! Tests marked `ignore` need `scripts/services up`; `scripts/test` runs them.

mod access;
mod alerts;
mod api;
mod brokers;
mod canary;
mod cold_storage;
mod commands;
mod corrections;
mod crashes;
mod disk_cache;
mod duplicates;
mod editing;
mod errors;
mod evidence;
mod files;
mod frameworks;
mod manual;
mod operating;
mod outcomes;
mod playbook;
mod preflight;
mod questions;
mod reading;
mod releases;
mod replaying;
mod retention;
mod servers;
mod sharing;
mod sign_in;
mod sql;
mod sqs;
mod staying_up;
mod steering;
mod support;
mod transforms;
mod triage;
