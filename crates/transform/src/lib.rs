//! Runs a jq program on payloads.
//!
//! A program cannot be interrupted, and may overflow the stack or take all memory. So it runs in a second process of
//! the same executable, which has limits and no environment. Every `main` that can replay calls `serve_if_asked` first.

mod child;
mod parent;
mod program;
mod rewriting;

use serde::{Deserialize, Serialize};

pub use child::serve_if_asked;
pub use parent::{Stopped, run};

/// The first argument of the second process.
const ARGUMENT: &str = "--run-transform";
/// Of the processor, for one call of `run`.
const MOST_SECONDS: u64 = 10;
const MOST_MEMORY_MIB: u64 = 512;

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Outcome {
    Changed(String),
    Unchanged,
    Failed(String),
}

/// A line of the second process's output. Its input is the program and then each payload, as JSON strings, one a line.
#[derive(Serialize, Deserialize)]
enum Answer {
    Done(Outcome),
    /// The last line. The result is this many bytes.
    Swelled(usize),
    /// The only line.
    NotAProgram(String),
}
