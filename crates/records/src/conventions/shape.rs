//! Shapes of stored record that are known by their keys. They fill in only the fields that a record lacks.

use std::borrow::Cow;

use dlqx_model::json;

use crate::{
    Field,
    decode::{Values, is_spelling_of},
};

pub(super) struct RecordShape {
    /// A record has this shape if it has a value at this pointer.
    pub marker: &'static str,
    /// Leaves a record alone that has an error in our own fields.
    pub only_without_error: bool,
    /// Takes what it can from the marker's own JSON text.
    pub read_marker: Option<for<'a> fn(&'a str, &mut Values<'a>)>,
    /// Each field's pointers, of which the first with a value counts.
    pub fields: &'static [(Field, &'static [&'static str])],
}

impl RecordShape {
    /// Returns whether the record has this shape.
    pub fn fill_in<'a>(&self, values: &mut Values<'a>, entries: &[(Cow<'a, str>, &'a str)]) -> bool {
        if self.only_without_error && has_error(values) {
            return false;
        }
        let Some(marker) = find(entries, self.marker) else { return false };
        if let Some(read_marker) = self.read_marker {
            read_marker(marker, values);
        }
        for (field, pointers) in self.fields {
            if !has(values, *field) {
                values[*field as usize] = pointers.iter().find_map(|pointer| find(entries, pointer));
            }
        }
        true
    }

    pub fn pointers(&self, field: Field) -> &'static [&'static str] {
        self.fields.iter().find(|(known, _)| *known == field).map_or(&[], |(_, pointers)| pointers)
    }
}

pub(super) fn has(values: &Values, field: Field) -> bool {
    values[field as usize].is_some_and(|json| json != "null")
}

pub(super) fn has_error(values: &Values) -> bool {
    has(values, Field::ErrorType) || has(values, Field::ErrorMessage)
}

/// The value at a pointer whose keys may be in any case and style, unless that is null.
pub(super) fn find<'a>(entries: &[(Cow<'a, str>, &'a str)], pointer: &str) -> Option<&'a str> {
    let path = &pointer[1..];
    let (key, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
    let (_, value) = entries.iter().rfind(|(own, _)| is_spelling_of(key, own))?;
    if rest.is_empty() { (*value != "null").then_some(value) } else { find(&json::children(value)?, rest) }
}
