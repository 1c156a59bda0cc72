//! Case-insensitive search for the user's text, which is never read as an expression.

use dlqx_model::{Error, Result, json};
use regex::{Regex, RegexBuilder};

use super::errors::Stack;

const LONGEST: usize = 1000;

pub(crate) struct Search {
    literal: Regex,
    /// No match is longer than this many bytes, whatever its case.
    reach: usize,
}

impl Search {
    pub fn new(text: &str) -> Result<Self> {
        let too_long = || Error::invalid(format!("The search text is over {LONGEST} characters. Use a part of it."));
        let reach = Some(text.chars().count()).filter(|count| *count <= LONGEST).ok_or_else(too_long)? * 4;
        let literal = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map_err(|_| too_long())?;
        Ok(Self { literal, reach })
    }

    pub fn finds(&self, text: &str) -> bool {
        self.literal.is_match(text)
    }

    /// In the stack's own text, without any task's message.
    pub fn finds_in_stack(&self, stack: &Stack) -> bool {
        self.finds(&stack.before) || stack.after.as_ref().is_some_and(|after| self.finds(after))
    }

    /// In the message, or across its edges, as in "TypeError: fetch".
    pub fn finds_around(&self, message: &str, stack: &Stack, buffer: &mut String) -> bool {
        let Some(after) = &stack.after else { return self.finds(message) };
        let before = &stack.before[stack.before.floor_char_boundary(stack.before.len().saturating_sub(self.reach))..];
        buffer.clear();
        buffer.extend([before, message, &after[..after.floor_char_boundary(self.reach)]]);
        self.finds(buffer)
    }

    /// In the JSON as stored, or in its strings as they read: many writers store "é" as `\u00e9`.
    pub fn finds_in_json(&self, json: &str) -> bool {
        self.finds(json) || (json.contains('\\') && strings(json).any(|string| self.finds(&json::text(string))))
    }
}

/// The string tokens of valid JSON, with their quotes.
fn strings(json: &str) -> impl Iterator<Item = &str> {
    let mut rest = json;
    std::iter::from_fn(move || {
        rest = &rest[rest.find('"')?..];
        let mut escaped = true;
        let end = rest.bytes().position(|byte| {
            let closes = byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            closes
        })?;
        let string;
        (string, rest) = rest.split_at(end + 1);
        Some(string)
    })
}
