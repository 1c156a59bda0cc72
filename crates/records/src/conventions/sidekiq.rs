//! A job from Sidekiq's dead set.

use std::io::{self, Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::ZlibDecoder;

use super::{Convention, RecordShape};
use crate::Field;

pub(super) const JOB: Convention = Convention {
    record: Some(RecordShape {
        marker: "/jid",
        only_without_error: false,
        read_marker: None,
        fields: &[
            (Field::Id, &["/jid"]),
            (Field::Event, &["/wrapped", "/class"]),
            (Field::TaskGroup, &["/queue"]),
            (Field::Payload, &["/args"]),
            (Field::ErrorType, &["/error_class"]),
            (Field::Stack, &["/error_backtrace"]),
            // `failed_at` is the first failure.
            (Field::DeadAt, &["/retried_at", "/failed_at"]),
        ],
    }),
    dump_markers: &["/jid", "/failed_at"],
    ..Convention::NONE
};

const LARGEST_BACKTRACE: u64 = 1 << 20;

/// Whether a stack's JSON text starts as zlib does in base64.
pub(crate) fn is_deflated(stack: &str) -> bool {
    stack.starts_with("\"eJ")
}

pub fn inflate_backtrace(base64: &str) -> Option<String> {
    let deflated = BASE64_STANDARD.decode(base64.replace('\n', "")).ok()?;
    io::read_to_string(ZlibDecoder::new(&deflated[..]).take(LARGEST_BACKTRACE)).ok()
}
