//! Shapes of stored record that are known by their keys. They fill in only the fields that a record lacks.

use std::borrow::Cow;

use crate::{
    Field,
    decode::{Values, pointer::find},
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
