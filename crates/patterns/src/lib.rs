//! Turns an error into its chain of causes, its pattern and its class.
//!
//! A pattern depends on one record alone, so links to it hold in any range. This crate does no I/O.

mod class;
mod codes;
mod key;
mod message;
mod rules;
mod stack;
mod values;
mod variables;

pub use key::{Explanation, PatternId, PatternKey, SCRUB_EXPRESSION, SCRUB_REPLACEMENT, scrub};
pub use message::template;
pub use rules::{Rules, Ruling};
pub use stack::application_frame;
pub use variables::variables;

/// The error fields of one dead task. Any of them may be empty.
#[derive(Clone, Copy, Debug)]
pub struct ErrorText<'a> {
    pub error_type: &'a str,
    pub message: &'a str,
    pub stack: &'a str,
}

/// A regular expression that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {{
        static REGEX: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($pattern).expect("the expression is a valid constant"));
        &*REGEX
    }};
}
pub(crate) use regex;
