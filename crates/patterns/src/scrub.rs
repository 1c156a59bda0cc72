//! What is taken out of an error's text before any built-in rule sees it.

use std::borrow::Cow;

use crate::regex;

/// What `scrub` replaces, as the regular expression that a SQL engine is given.
pub const SCRUB_EXPRESSION: &str = "(?=[0-9a-fA-F-]*[0-9])[0-9a-fA-F-]{4,}";
pub const SCRUB_REPLACEMENT: &str = "0000";

/// Replaces each run of four or more hex digits and dashes that holds a digit with `0000`.
///
/// It is simple enough for SQL, and leaves few distinct errors for the real rules to look at.
pub fn scrub(text: &str) -> String {
    let mut scrubbed = String::with_capacity(text.len());
    scrub_into(text, &mut scrubbed);
    scrubbed
}

/// The same, in place of what `scrubbed` held.
pub fn scrub_into(text: &str, scrubbed: &mut String) {
    scrubbed.clear();
    let in_run = |byte: &&u8| byte.is_ascii_hexdigit() || **byte == b'-';
    let bytes = text.as_bytes();
    let mut copied = 0;
    let mut end = 0;
    // From digit to digit, since most of a message is words.
    while let Some(digit) = bytes[end..].iter().position(u8::is_ascii_digit).map(|at| end + at) {
        let start = digit - bytes[..digit].iter().rev().take_while(in_run).count();
        end = digit + bytes[digit..].iter().take_while(in_run).count();
        if end - start >= 4 {
            scrubbed.extend([&text[copied..start], SCRUB_REPLACEMENT]);
            copied = end;
        }
    }
    scrubbed.push_str(&text[copied..]);
}

/// Scrubbed, without a terminal's colours, and with every kind of space a plain one.
pub(crate) fn plain(text: &str) -> String {
    without_colours(&scrub(text)).replace(['\u{a0}', '\u{2007}', '\u{202f}'], " ")
}

pub(crate) fn without_colours(text: &str) -> Cow<'_, str> {
    regex!(r"\x1b\[[0-9;]*m").replace_all(text, "")
}
