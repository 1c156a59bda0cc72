//! A record that keeps its error under one key, as an object or as text.

use super::{Convention, RecordShape};
use crate::{Field, decode::Values};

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
