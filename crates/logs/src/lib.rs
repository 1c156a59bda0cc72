//! Finds the failures of given tasks in workers' logs.
//!
//! One pass looks for the tasks' ids in the bytes, and only the records around them are parsed.

mod failure;
mod framing;
mod ids;
mod json;
mod search;
mod text;
mod zone;

pub use search::{Matches, Search};
pub use zone::Zone;

/// A regular expression that is compiled on first use.
macro_rules! regex {
    ($pattern:expr) => {
        $crate::regex!(regex::Regex, $pattern)
    };
    ($kind:ty, $pattern:expr) => {{
        static REGEX: std::sync::LazyLock<$kind> =
            std::sync::LazyLock::new(|| <$kind>::new($pattern).expect("the expression is a valid constant"));
        &*REGEX
    }};
}
pub(crate) use regex;
