//! A cell, and the interfaces of its source and its destinations.
//!
//! The engine, the planner and the collector know a connector only through these. Nothing here names a kind of source,
//! and nothing here makes a request of its own.

mod cell;
mod cells;
mod cpu;
pub mod destination;
mod event_rules;
mod routes;
pub mod source;
pub mod sql;

pub use cell::{Cell, CellId, CellPolicy};
pub use cells::Cells;
pub use cpu::{in_place, on_cpu};
pub use event_rules::{EventRule, EventRules};
pub use routes::{Routes, Target, TargetOptions};
