//! Shapes of record that are known by their keys. They fill in only the fields that a record lacks.

use std::borrow::Cow;

use dlqx_model::json;

use super::{Field, mapping::Values};

/// Each field's pointers, of which the first with a value counts.
type Preset = &'static [(Field, &'static [&'static str])];

const LAMBDA: Preset = &[
    (Field::Id, &["/requestContext/requestId"]),
    (Field::Payload, &["/requestPayload"]),
    (Field::ErrorType, &["/responsePayload/errorType", "/requestContext/condition"]),
    (Field::ErrorMessage, &["/responsePayload/errorMessage"]),
    (Field::Stack, &["/responsePayload/stackTrace", "/responsePayload/trace"]),
    (Field::Attempts, &["/requestContext/approximateInvokeCount"]),
    (Field::DeadAt, &["/timestamp"]),
];

const SIDEKIQ: Preset = &[
    (Field::Id, &["/jid"]),
    (Field::Event, &["/wrapped", "/class"]),
    (Field::TaskGroup, &["/queue"]),
    (Field::Payload, &["/args"]),
    (Field::ErrorType, &["/error_class"]),
    (Field::Stack, &["/error_backtrace"]),
    // `failed_at` is the first failure.
    (Field::DeadAt, &["/retried_at", "/failed_at"]),
];

const NESTED_ERROR: Preset = &[
    (Field::ErrorType, &["/error/type", "/error/name", "/error/class", "/error/error_type"]),
    (Field::ErrorMessage, &["/error/message", "/error/error_message"]),
    (Field::Stack, &["/error/stack", "/error/stack_trace", "/error/backtrace", "/error/traceback"]),
];

pub(super) fn fill_in<'a>(values: &mut Values<'a>, entries: &[(Cow<'a, str>, &'a str)]) {
    let lacks = |values: &Values, field: Field| values[field as usize].is_none_or(|json| json == "null");
    let lacks_error = lacks(values, Field::ErrorType) && lacks(values, Field::ErrorMessage);
    if !lacks_error && !lacks(values, Field::DeadAt) {
        return;
    }
    let at = |pointer: &str| find(entries, pointer);
    let preset = if let Some(function) = at("/requestContext/functionArn") {
        let name = function.trim_end_matches('"').split(':').nth(6);
        values[Field::Event as usize] = values[Field::Event as usize].or(name);
        LAMBDA
    } else if at("/jid").is_some() {
        SIDEKIQ
    } else if let Some(error) = at("/error").filter(|_| lacks_error) {
        values[Field::ErrorMessage as usize] = Some(error).filter(|json| json.starts_with('"'));
        NESTED_ERROR
    } else {
        return;
    };
    for (field, pointers) in preset {
        if lacks(values, *field) {
            values[*field as usize] = pointers.iter().find_map(|pointer| at(pointer));
        }
    }
}

/// The keys may be in any case and style. Nothing for null.
fn find<'a>(entries: &[(Cow<'a, str>, &'a str)], pointer: &str) -> Option<&'a str> {
    let (key, rest) = pointer[1..].find('/').map_or((&pointer[1..], ""), |at| pointer[1..].split_at(at));
    let (_, value) = entries.iter().rfind(|(own, _)| super::mapping::is_spelling_of(key, own))?;
    if rest.is_empty() { Some(*value).filter(|json| *json != "null") } else { find(&json::children(value)?, rest) }
}
