//! Follows a JSON Pointer into a record. `-` is an array's last item.

use std::borrow::Cow;

use dlqx_model::json;

use super::is_spelling_of;

pub(crate) type Entry<'a> = (Cow<'a, str>, &'a str);

pub(crate) enum Reached<'a> {
    Value(&'a str),
    /// The way leads into this string of JSON, which must be unquoted first.
    Quoted(&'a str),
    Nothing,
}

#[derive(Clone, Copy)]
pub(crate) enum Spelling {
    Exact,
    /// In any case and style.
    Any,
}

/// `entries` are those of an object. Of a key that repeats, the last counts.
pub(crate) fn follow<'a>(entries: &[Entry<'a>], keys: &[impl AsRef<str>], spelling: Spelling) -> Reached<'a> {
    let Some((first, rest)) = keys.split_first() else { return Reached::Nothing };
    let is_named = |(key, _): &&Entry| match spelling {
        Spelling::Exact => key == first.as_ref(),
        Spelling::Any => is_spelling_of(first.as_ref(), key),
    };
    entries.iter().rfind(is_named).map_or(Reached::Nothing, |(_, value)| descend(value, rest, spelling))
}

pub(crate) fn descend<'a>(json: &'a str, keys: &[impl AsRef<str>], spelling: Spelling) -> Reached<'a> {
    let Some((first, rest)) = keys.split_first() else { return Reached::Value(json) };
    if json.starts_with('"') {
        return if json::children(&json::text(json)).is_some() { Reached::Quoted(json) } else { Reached::Nothing };
    }
    let children = json::children(json).unwrap_or_default();
    match children.last() {
        Some((_, last)) if first.as_ref() == "-" && json.trim_start().starts_with('[') => descend(last, rest, spelling),
        _ => follow(&children, keys, spelling),
    }
}

/// The value at one of our own pointers, whose keys may be in any case and style, unless that is null.
pub(crate) fn find<'a>(entries: &[Entry<'a>], pointer: &str) -> Option<&'a str> {
    match reach(entries, pointer) {
        Reached::Value(json) if json != "null" => Some(json),
        _ => None,
    }
}

pub(crate) fn reach<'a>(entries: &[Entry<'a>], pointer: &str) -> Reached<'a> {
    match &pointer[1..] {
        key if !key.contains('/') => follow(entries, &[key], Spelling::Any),
        keys => follow(entries, &Vec::from_iter(keys.split('/')), Spelling::Any),
    }
}

/// The text with each of these slices of it replaced.
pub(crate) fn spliced(text: &str, replacements: &[(&str, impl AsRef<str>)]) -> String {
    let mut spans: Vec<_> = replacements.iter().map(|(old, new)| (json::span_in(text, old), new.as_ref())).collect();
    spans.sort_by_key(|(span, _)| span.start);
    spans.dedup_by_key(|(span, _)| span.start);
    let mut result = String::new();
    let mut done = 0;
    for (span, new) in spans {
        result.extend([&text[done..span.start], new]);
        done = span.end;
    }
    result + &text[done..]
}
