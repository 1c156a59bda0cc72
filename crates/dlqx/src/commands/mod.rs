pub mod advise;
pub mod history;
mod plan;
pub mod replay;
pub mod serve;
pub mod summary;
pub mod tasks;
pub mod triage;
