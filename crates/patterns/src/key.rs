//! What makes two errors the same pattern.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use dlqx_model::{Class, ErrorLink};
use xxhash_rust::xxh3::xxh3_64;

use crate::{ErrorText, class::classify, codes::Codes, message, parse_errors, regex, stack::application_frames};

/// Part of every id. Raise it when a change to the rules gives old records new ids.
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PatternId(u64);

impl fmt::Display for PatternId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{VERSION}-{:012x}", self.0)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct PatternKey {
    pub id: PatternId,
    pub class: Class,
}

impl PatternKey {
    /// Errors that are equal after `scrub` get equal keys, so callers may work out each only once.
    pub fn of(error: ErrorText) -> Self {
        let (message, stack) = (scrub(error.message), scrub(error.stack));
        let chain = parse_errors(ErrorText { error_type: error.error_type, message: &message, stack: &stack });
        let codes = Codes::find(&chain, &stack);
        let class = classify(&chain, &codes);

        // The class is part of the id, so that a pattern never has two.
        let mut parts = vec![class.key().to_owned(), codes.to_string()];
        parts.extend(chain.iter().map(|link| link.error_type.clone()));
        let root = &chain[chain.len() - 1];
        let site = site(&chain);
        parts.push(if site.is_empty() { message::words(&root.message) } else { message::lead(&root.message) });
        parts.extend(site);
        Self { id: PatternId(xxh3_64(parts.join("\n").as_bytes()) >> 16), class }
    }
}

/// Replaces each run of four or more hex digits and dashes that holds a digit with `0000`.
///
/// It is simple enough for SQL, and leaves few distinct errors for the real rules to look at.
pub fn scrub(text: &str) -> Cow<'_, str> {
    let in_run = |byte: &u8| byte.is_ascii_hexdigit() || *byte == b'-';
    let (mut scrubbed, mut copied, mut at) = (String::new(), 0, 0);
    while at < text.len() {
        let rest = &text.as_bytes()[at..];
        let run = &rest[..rest.iter().take_while(|byte| in_run(byte)).count()];
        if run.len() >= 4 && run.iter().any(u8::is_ascii_digit) {
            scrubbed.extend([&text[copied..at], "0000"]);
            copied = at + run.len();
        }
        at += run.len() + 1;
    }
    if copied == 0 { text.into() } else { (scrubbed + &text[copied..]).into() }
}

/// Where the application failed: its two innermost functions, since the first may be a shared helper.
fn site(chain: &[ErrorLink]) -> Vec<String> {
    let mut functions: Vec<_> = application_frames(chain).map(|frame| stable_name(&frame.function)).collect();
    // A stack overflows at any point of its cycle, so the cycle is what identifies it.
    if chain.iter().any(is_overflow) {
        let repeats = |name: &&String| functions.iter().filter(|other| other == name).nth(2).is_some();
        let cycle: BTreeSet<_> = functions.iter().take(64).filter(repeats).cloned().collect();
        if !cycle.is_empty() {
            return cycle.into_iter().collect();
        }
    }
    // Recursion of any depth counts once.
    functions.dedup();
    functions.truncate(2);
    functions
}

fn is_overflow(link: &ErrorLink) -> bool {
    let overflow = regex!(r"StackOverflow|RecursionError|SystemStackError|call stack size|stack overflow");
    overflow.is_match(&link.error_type) || overflow.is_match(&link.message)
}

/// Without the counters and hashes that compilers add to lambdas, proxies and symbols.
fn stable_name(function: &str) -> String {
    regex!(r"[$_]+[0-9]+|::h0000$|\[0000\]|/0x0000|^Object\.").replace_all(function, "").into_owned()
}
