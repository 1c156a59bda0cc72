//! Finds the places where a text names a task.

use std::collections::{BTreeSet, HashMap};

use aho_corasick::AhoCorasick;
use dlqx_cell::source::Sought;
use dlqx_model::{Error, ErrorKind, Result};
use regex::bytes::Regex;

use crate::regex;

/// A shorter id could be in a log by chance, and a number more easily than a word.
const SHORTEST_ID: usize = 8;
const SHORTEST_NUMBER: usize = 12;

pub struct Ids {
    /// Finds the ids that count anywhere, and then the names of the fields in which any id counts.
    finder: AhoCorasick,
    /// Those that count anywhere.
    distinctive: Vec<String>,
    /// The indices of the deaths that have each id.
    holders: HashMap<String, Vec<usize>>,
}

pub struct Mention<'a> {
    pub at: usize,
    pub deaths: &'a [usize],
}

impl Ids {
    pub fn new(tasks: &[Sought], id_fields: &[String]) -> Result<Self> {
        let mut holders: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, task) in tasks.iter().enumerate() {
            for id in &task.ids {
                holders.entry(id.clone()).or_default().push(index);
            }
        }
        let is_shared = |deaths: &[usize]| deaths.iter().any(|index| tasks[*index].task != tasks[deaths[0]].task);
        let distinctive = holders.iter().filter(|(id, deaths)| !is_short(id) && !is_shared(deaths));
        let distinctive: Vec<_> = distinctive.map(|(id, _)| id.clone()).collect();
        let finder = AhoCorasick::new(distinctive.iter().chain(id_fields));
        let finder = finder.map_err(|error| Error::from_typed(ErrorKind::TooLarge, error))?;
        Ok(Self { finder, distinctive, holders })
    }

    /// The ids of these deaths that a search can go by.
    pub fn usable<'a>(&'a self, is_wanted: impl Fn(usize) -> bool + 'a) -> impl Iterator<Item = (usize, &'a str)> {
        let has_id_fields = self.finder.patterns_len() > self.distinctive.len();
        let ids: Vec<_> = if has_id_fields { self.holders.keys().collect() } else { self.distinctive.iter().collect() };
        let with_deaths =
            ids.into_iter().flat_map(|id| self.holders[id].iter().map(move |death| (*death, id.as_str())));
        with_deaths.filter(move |(death, _)| is_wanted(*death))
    }

    /// In the order of the text.
    pub fn mentions<'a>(&'a self, text: &'a [u8]) -> impl Iterator<Item = Mention<'a>> {
        self.finder.find_overlapping_iter(text).filter_map(move |found| {
            let after = &text[found.end()..];
            if ends_inside_token(&text[..found.start()]) || after.first().is_some_and(is_in_token) {
                return None;
            }
            let id = match self.distinctive.get(found.pattern().as_usize()) {
                Some(id) => id,
                None => value_of_field(after)?,
            };
            Some(Mention { at: found.start(), deaths: self.holders.get(id)? })
        })
    }

    pub fn deaths_named_in(&self, record: &str) -> BTreeSet<usize> {
        self.mentions(record.as_bytes()).flat_map(|mention| mention.deaths).copied().collect()
    }
}

fn is_short(id: &str) -> bool {
    id.len() < if id.bytes().all(|byte| byte.is_ascii_digit()) { SHORTEST_NUMBER } else { SHORTEST_ID }
}

fn is_in_token(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

/// The letter that ends an escape or a colour is no part of the token behind it.
fn ends_inside_token(before: &[u8]) -> bool {
    let escape = regex!(Regex, r"(?-u)(?:\\[nrt]|\\u00[0-9a-fA-F]{2}|\x1b\[[0-9;]*m)$");
    before.last().is_some_and(is_in_token) && !escape.is_match(&before[before.len().saturating_sub(16)..])
}

/// What follows a field's name, in JSON, in OpenTelemetry's attributes or as `name=value`.
fn value_of_field(after_name: &[u8]) -> Option<&str> {
    let value = regex!(
        Regex,
        r#"(?x-u) ^ (?: \\?["']?\ ?[:=]\ ? | ",\ ?"value":\ ?\{"\w+":\ ? )
        (?: \\?"([^"\\\n]*) | '([^'\n]*) | ([\w.@-]*\w) )"#
    );
    let found = value.captures(after_name)?;
    str::from_utf8(found.iter().skip(1).flatten().next()?.as_bytes()).ok()
}
