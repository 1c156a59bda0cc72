//! A row's value of any field, as it is shown.

use std::borrow::Cow;

use dlqx_model::{
    OwnField, TaskField, json,
    time::{from_micros, rfc3339},
};
use serde_json::Value;

use super::{counting_part::Row, json_path::value_at, part::Part, segment::UNKNOWN_TIME};

#[derive(Debug)]
pub(crate) enum FieldValue<'a> {
    Missing,
    Json(Cow<'a, str>),
    /// Of one of the task's own fields, where empty text stands for none.
    Text(Cow<'a, str>),
    /// In microseconds.
    Time(i64),
}

impl FieldValue<'_> {
    /// Strings that read alike are spelt alike.
    #[inline]
    pub fn json(&self) -> Option<Cow<'_, str>> {
        let quoted = |text: &str| Some(Value::from(text).to_string().into());
        match self {
            Self::Missing => None,
            Self::Json(string) if string.starts_with('"') && string.contains('\\') => quoted(&json::text(string)),
            Self::Json(json) => Some(Cow::Borrowed(json)),
            Self::Text(text) if text.is_empty() => None,
            Self::Text(text) => quoted(text),
            Self::Time(micros) => quoted(&rfc3339(from_micros(*micros))),
        }
    }
}

impl Part {
    #[inline]
    pub fn field(&self, row: &Row, field: &TaskField) -> FieldValue<'_> {
        if let TaskField::Own(own) = field {
            return self.own_field(row, *own);
        }
        let found = value_at(self.segment.json_holding(row, field), field.keys());
        found.map_or(FieldValue::Missing, |json| FieldValue::Json(json.into()))
    }

    fn own_field(&self, row: &Row, field: OwnField) -> FieldValue<'_> {
        let segment = &*self.segment;
        match field {
            OwnField::Facet(facet) => FieldValue::Text(self.value(row, facet)),
            OwnField::Id => FieldValue::Text(self.ids(row).next().unwrap_or_default().into()),
            OwnField::MessageGroupId => FieldValue::Text(segment.message_group(row).into()),
            OwnField::ErrorMessage => FieldValue::Text(segment.message(row).into()),
            OwnField::Stack => FieldValue::Text(segment.stack(row).with(segment.message(row)).into()),
            OwnField::Attempts => {
                let attempts = segment.origin(row).attempts;
                attempts.map_or(FieldValue::Missing, |attempts| FieldValue::Json(attempts.to_string().into()))
            }
            OwnField::DeadAt => FieldValue::Time(row.dead_at),
            OwnField::EnqueuedAt => match segment.details(row).enqueued_at {
                _ if segment.origin(row).stand_ins.hides_enqueued_at => FieldValue::Missing,
                UNKNOWN_TIME => FieldValue::Missing,
                micros => FieldValue::Time(micros),
            },
        }
    }
}
