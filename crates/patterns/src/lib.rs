//! Turns an error into its chain of causes, its pattern and its class.
//!
//! A pattern depends on one record and a team's corrections alone, so links to it hold in any range. This crate does no I/O.

mod class;
mod codes;
mod corrections;
mod id;
mod key;
mod likeness;
mod message;
mod p1;
mod rules;
mod scrub;
mod shape;
mod site;
mod stack;
mod variables;

pub use corrections::{Corrections, Formers, Placement, Signature, SplitValues};
pub use id::{PatternId, PatternKey};
pub use key::Explanation;
pub use likeness::{difference, fits, lookalikes, shared_template};
pub use message::template;
pub use rules::{Rules, Ruling};
pub use scrub::{SCRUB_EXPRESSION, SCRUB_REPLACEMENT, scrub, scrub_into};
pub use shape::Shape;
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
