//! What makes two errors the same pattern.

use std::{borrow::Cow, collections::BTreeSet, fmt};

use dlqx_model::{Class, ErrorLink, Ground, WITHOUT_ERROR};
use xxhash_rust::xxh3::xxh3_64;

use crate::{
    ErrorText, Rules, Ruling,
    class::{Finding, classify, fault_in},
    codes::Codes,
    message, regex,
    stack::application_frames,
};

/// Part of every id. Raise it when a change to the rules gives old records new ids.
const VERSION: u32 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct PatternId(u64);

impl PatternId {
    /// `None` unless the text is exactly how an id of this version is written.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(u64::from_str_radix(text.split_once('-')?.1, 16).ok()?)).filter(|id| id.to_string() == text)
    }
}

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

/// A key, and what it was made of.
pub struct Explanation {
    pub key: PatternKey,
    pub grouped_by: Vec<Ground>,
    pub class_evidence: String,
}

impl Rules {
    pub fn explain(&self, error: ErrorText) -> Explanation {
        self.explain_with(error, self.ruling(error.error_type, error.message, || error.stack.to_owned()))
    }

    /// Errors with equal rulings that are equal after `scrub` get equal keys, so callers may work out each only once.
    pub fn explain_with(&self, error: ErrorText, ruling: Ruling) -> Explanation {
        let message = plain(&scrub(error.message));
        let stack = plain(&scrub(error.stack));
        let chain = self.parse(ErrorText { error_type: error.error_type, message: &message, stack: &stack });
        let site = site(&chain);
        let chain = down_to_timeout(&chain);
        let codes = Codes::find(chain, &stack);
        let has_no_error = error.error_type.starts_with(WITHOUT_ERROR);
        let Finding { class, evidence } = match ruling.class {
            Some((class, number)) => Finding { class, evidence: format!("Rule {number} of the configuration") },
            None if has_no_error => Finding { class: Class::Unknown, evidence: "The message carries no error".into() },
            None => classify(chain, &codes),
        };
        let mut grounds = match ruling.group {
            Some(name) => vec![("Configured group", name.to_owned())],
            None if has_no_error => {
                vec![("Reason", error.error_type.to_owned()), ("Origin and payload shape", message.to_string())]
            }
            None => grounds(chain, &site, &codes),
        };
        grounds.extend(ruling.split.map(|value| ("Configured split", value)));
        grounds.retain(|(_, value)| !value.is_empty());

        // The class is part of the id, so that a pattern never has two.
        let text: String = grounds.iter().map(|(_, value)| format!("\n{value}")).collect();
        let key = PatternKey { id: PatternId(xxh3_64(format!("{}{text}", class.key()).as_bytes()) >> 16), class };
        let grouped_by = grounds.into_iter().map(|(what, value)| Ground { what: what.to_owned(), value }).collect();
        Explanation { key, grouped_by, class_evidence: evidence }
    }
}

/// Without a terminal's colours, and with every kind of space a plain one.
fn plain(text: &str) -> String {
    regex!(r"\x1b\[[0-9;]*m").replace_all(text, "").replace(['\u{a0}', '\u{2007}', '\u{202f}'], " ")
}

/// A timeout cancels its work, and how that then fails depends on the moment.
fn down_to_timeout(chain: &[ErrorLink]) -> &[ErrorLink] {
    let cancels = |pair: &[ErrorLink]| pair[0].error_type.contains("Timeout") && pair[1].error_type.contains("Cancel");
    chain.windows(2).position(cancels).map_or(chain, |at| &chain[..=at])
}

fn grounds(chain: &[ErrorLink], site: &[String], codes: &Codes) -> Vec<(&'static str, String)> {
    let root = &chain[chain.len() - 1];
    let mut types: Vec<_> = chain.iter().map(|link| link.error_type.as_str()).filter(|name| !name.is_empty()).collect();
    // A wrapper that is added at each level of a recursion, or at each retry, counts once.
    types.dedup();
    let mut grounds = vec![("Type and causes", types.join(" ← ")), ("Codes", codes.to_string())];
    if site.is_empty() {
        grounds.push(("Wording", message::words(&root.message)));
    } else {
        grounds.push(("Leading words", message::lead(&root.message)));
        // Go and many wrappers put the cause at the end of the message, where the leading words do not reach.
        grounds.extend(fault_in(&root.message).map(|(name, ..)| ("Fault", name.to_owned())));
        grounds.push(("Application functions", site.join(" ← ")));
    }
    grounds
}

/// What `scrub` replaces, as the regular expression that a SQL engine is given.
pub const SCRUB_EXPRESSION: &str = "(?=[0-9a-fA-F-]*[0-9])[0-9a-fA-F-]{4,}";
pub const SCRUB_REPLACEMENT: &str = "0000";

/// Replaces each run of four or more hex digits and dashes that holds a digit with `0000`.
///
/// It is simple enough for SQL, and leaves few distinct errors for the real rules to look at.
pub fn scrub(text: &str) -> Cow<'_, str> {
    let in_run = |byte: &&u8| byte.is_ascii_hexdigit() || **byte == b'-';
    let bytes = text.as_bytes();
    let mut scrubbed = String::new();
    let mut copied = 0;
    let mut end = 0;
    // From digit to digit, since most of a message is words.
    while let Some(digit) = bytes[end..].iter().position(u8::is_ascii_digit).map(|at| end + at) {
        let start = digit - bytes[..digit].iter().rev().take_while(in_run).count();
        end = digit + bytes[digit..].iter().take_while(in_run).count();
        if end - start >= 4 {
            scrubbed.reserve(text.len() - copied);
            scrubbed.extend([&text[copied..start], SCRUB_REPLACEMENT]);
            copied = end;
        }
    }
    if copied == 0 { text.into() } else { (scrubbed + &text[copied..]).into() }
}

/// Where the application failed: its two innermost functions, since the first may be a shared helper.
fn site(chain: &[ErrorLink]) -> Vec<String> {
    let mut functions: Vec<_> = application_frames(chain).map(|frame| stable_name(&frame.function)).collect();
    // Comprehensions and callbacks come and go with the runtime's version, and say nothing.
    if functions.iter().any(|name| !name.starts_with('<') || name.contains("::")) {
        functions.retain(|name| !name.starts_with('<') || name.contains("::"));
    }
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
    regex!(r"[$_]+[0-9]+|::h0000$|\[0000\]|/0x0000|^Object\.|\.(?:func|gowrap)[0-9.]+|^(?:block|rescue|ensure) (?:\([0-9]+ levels\) )?in |::\{\{closure\}\}").replace_all(function, "").into_owned()
}
