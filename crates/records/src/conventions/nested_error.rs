//! A record that keeps its error under one key, as an object or as text.

use dlqx_model::json;

use super::{Convention, ExportShape, RecordShape, lambda};
use crate::{
    Field, Record,
    decode::{Values, pointer::find},
    failure::{Failure, Failures},
};

/// The places of a record that may hold its whole error.
const HOLDERS: [&str; 5] = ["/error", "/errors", "/exception", "/last_error", lambda::ERROR];

pub(super) const ERROR_OBJECT: Convention = Convention {
    record: Some(RecordShape {
        marker: "/error",
        only_without_error: true,
        read_marker: Some(take_text_for_message),
        fields: &[
            (Field::ErrorType, &["/error/type", "/error/name", "/error/class", "/error/error_type"]),
            (Field::ErrorMessage, &["/error/message", "/error/error_message"]),
            (Field::Stack, &["/error/stack", "/error/stack_trace", "/error/backtrace", "/error/traceback"]),
        ],
    }),
    ..Convention::NONE
};

fn take_text_for_message<'a>(error: &'a str, values: &mut Values<'a>) {
    values[Field::ErrorMessage as usize] = error.starts_with('"').then_some(error);
}

/// The record's error, if there may be more to it than the three strings that its fields have.
#[inline]
pub(crate) fn failure_in<'a>(record: &Record<'a>, shape: Option<&ExportShape>) -> Option<Failures<'a>> {
    if let Some(read) = shape.and_then(|shape| shape.failures) {
        return read(&record.entries);
    }
    let unless_empty = |field| Some(record.json(field)).filter(|json| *json != r#""""#).unwrap_or_default();
    let error_type = unless_empty(Field::ErrorType);
    let message = unless_empty(Field::ErrorMessage);
    if message.starts_with(['{', '[']) {
        return Failures::read(message).filter(|failures| !failures.last.message.is_empty());
    }
    let is_top_level = |json: &str| record.entries.iter().any(|(_, own)| std::ptr::eq(*own, json));
    if !error_type.is_empty() && is_top_level(error_type) {
        return None;
    }
    let has_none = error_type.is_empty() && message.is_empty();
    let is_json_text = message.starts_with("\"{") || message.starts_with("\"[");
    let holds_error = |holder: &&str| {
        // Outside an export, plain text under `error` is all message.
        let is_message = std::ptr::eq(*holder, message) && (is_json_text || shape.is_some());
        has_none || is_message || record.has_field_inside(holder)
    };
    let places = HOLDERS.iter().chain(shape.map_or(&[][..], |shape| shape.error));
    let mut holders = places.filter_map(|pointer| find(&record.entries, pointer)).filter(holds_error);
    // Without a stack, a message that is JSON is more likely a service's answer, all of which matters.
    let in_message = || Failures::read(message).filter(|failures| !failures.last.stack.is_empty());
    // An object in which nothing is known still tells more than no error.
    let whole_object = || {
        let source = find(&record.entries, HOLDERS[0]).filter(|json| has_none && json.starts_with('{'))?;
        let last = Failure { message: source.to_owned(), ..Failure::default() };
        (!json::children(source)?.is_empty()).then(|| Failures { last, earlier: Vec::new(), source })
    };
    let in_stack = || {
        let stack = record.stack();
        let last = Failure { stack: stack.to_string(), ..Failure::printed(&stack) };
        // Frames alone have no heading.
        (!last.error_type.is_empty() || stack.starts_with("panic: ")).then(|| Failures { last, ..Failures::default() })
    };
    let found = holders.find_map(Failures::read).or_else(whole_object).or_else(|| has_none.then(in_stack)?);
    found.or_else(|| (is_json_text && error_type.is_empty()).then(in_message)?)
}
