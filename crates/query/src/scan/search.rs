//! Case-insensitive search for the user's text, which is never read as an expression.

use std::{cell::OnceCell, ops::Range};

use dlqx_model::{Error, Result, json};
use regex::{Regex, RegexBuilder};

use super::{counting_part::Row, errors::Stack, part::Part};
use crate::columns::Column;

const LONGEST: usize = 1000;

pub(crate) struct Search {
    text: String,
    literal: Regex,
    /// No match is longer than this many bytes, whatever its case.
    reach: usize,
    /// Matches any one of the text's characters.
    character: Regex,
}

impl Search {
    pub fn new(text: &str) -> Result<Self> {
        let too_long = || Error::invalid(format!("The search text is over {LONGEST} characters. Use a part of it."));
        let length = text.chars().count();
        if length > LONGEST {
            return Err(too_long());
        }
        let literal = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build().map_err(|_| too_long())?;
        let characters = Vec::from_iter(text.chars().map(|one| regex::escape(one.encode_utf8(&mut [0; 4])))).join("|");
        let character = RegexBuilder::new(&characters).case_insensitive(true).build().map_err(|_| too_long())?;
        Ok(Self { text: text.trim().to_owned(), literal, reach: length * 4, character })
    }

    pub fn finds(&self, text: &str) -> bool {
        self.literal.is_match(text)
    }

    /// Where it occurs in many tasks' joined texts, in order. One search of them all is far quicker than one for each.
    /// `None` if that is more than `most` places.
    fn places_in(&self, joined: &str, most: usize) -> Option<Vec<Range<u32>>> {
        let places =
            self.literal.find_iter(joined).take(most + 1).map(|found| found.start() as u32..found.end() as u32);
        let places: Vec<_> = places.collect();
        (places.len() <= most).then_some(places)
    }

    /// Whether a match could lie across an edge of the message in this stack.
    fn may_cross(&self, stack: &Stack) -> bool {
        let Some(after) = &stack.after else { return false };
        let mut edges = stack.before.chars().next_back().into_iter().chain(after.chars().next());
        edges.any(|edge| self.character.is_match(edge.encode_utf8(&mut [0; 4])))
    }

    /// In the stack's own text, without any task's message.
    fn finds_in_stack(&self, stack: &Stack) -> bool {
        self.finds(&stack.before) || stack.after.as_ref().is_some_and(|after| self.finds(after))
    }

    /// In the message, or across its edges, as in "TypeError: fetch".
    fn finds_around(&self, message: &str, stack: &Stack, buffer: &mut String) -> bool {
        let Some(after) = &stack.after else { return self.finds(message) };
        let before = &stack.before[stack.before.floor_char_boundary(stack.before.len().saturating_sub(self.reach))..];
        buffer.clear();
        buffer.extend([before, message, &after[..after.floor_char_boundary(self.reach)]]);
        self.finds(buffer)
    }

    /// In the JSON as stored, or in its strings as they read: many writers store "é" as `\u00e9`.
    fn finds_in_json(&self, json: &str) -> bool {
        self.finds(json) || (json.contains('\\') && strings(json).any(|string| self.finds(&json::text(string))))
    }
}

/// A search of one segment, with what is known so far.
pub(crate) struct Searching<'a> {
    search: &'a Search,
    part: &'a Part,
    /// Whether each stack holds the text, and whether the text may cross its message's edges.
    stacks: Vec<Option<(bool, bool)>>,
    /// Whether each name holds it.
    names: Vec<Option<bool>>,
    places: OnceCell<Option<Vec<Range<u32>>>>,
    buffer: String,
}

impl<'a> Searching<'a> {
    pub fn new(search: &'a Search, part: &'a Part) -> Self {
        let stacks = vec![None; part.segment.stacks.len()];
        let names = vec![None; part.segment.names.len()];
        Self { search, part, stacks, names, places: OnceCell::new(), buffer: String::new() }
    }

    pub fn finds_in(&mut self, row: &Row) -> bool {
        let search = self.search;
        let segment = &*self.part.segment;
        // Only a whole id counts: a part of one is in too many others.
        if self.part.has_id(row, |id| id.eq_ignore_ascii_case(&search.text)) {
            return true;
        }
        let error_type = segment.kind(row).names[Column::ERROR_TYPE.index] as usize;
        let stack = || segment.stack(row);
        let (is_in_stack, may_cross) = *self.stacks[segment.details(row).stack as usize]
            .get_or_insert_with(|| (search.finds_in_stack(stack()), search.may_cross(stack())));
        if is_in_stack || *self.names[error_type].get_or_insert_with(|| search.finds(&segment.names[error_type].text)) {
            return true;
        }
        // A match may hide behind an earlier one that overlaps it, so touching the row's texts is enough.
        let Range { start, end } = segment.details(row).bounds.searched();
        let is_touched = self
            .places
            .get_or_init(|| search.places_in(&segment.arena, segment.rows.len()))
            .as_ref()
            .is_none_or(|places| {
                places.get(places.partition_point(|place| place.end <= start)).is_some_and(|place| place.start < end)
            });
        ((is_touched || may_cross) && search.finds_around(segment.message(row), stack(), &mut self.buffer))
            || ((is_touched || segment.has_escaped_payload) && search.finds_in_json(segment.payload(row)))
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
