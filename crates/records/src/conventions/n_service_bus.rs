//! NServiceBus's error queue, on any broker.

use chrono::NaiveDateTime;

use super::{Convention, Facts, Letter};

pub(super) const FAILURE: Convention = Convention {
    read: Some(read),
    death_headers: &[
        "NServiceBus.ExceptionInfo.*",
        "NServiceBus.FailedQ",
        "NServiceBus.TimeOfFailure",
        "NServiceBus.Retries*",
    ],
    ..Convention::NONE
};

/// A colon comes before the fraction: `2026-12-01 10:00:00:123456 Z`.
const TIME_FORMAT: &str = "%F %T:%6f Z";

fn read(letter: &Letter, facts: &mut Facts) {
    let header = |name: &str| letter.text(&format!("NServiceBus.{name}"));
    let Some(queue) = header("FailedQ") else { return };
    let time = |name| NaiveDateTime::parse_from_str(&header(name)?, TIME_FORMAT).ok().map(|time| time.and_utc());
    facts.set_error(
        header("ExceptionInfo.ExceptionType"),
        header("ExceptionInfo.Message"),
        header("ExceptionInfo.StackTrace"),
    );
    facts.set_death(time("TimeOfFailure"));
    facts.enqueued_at = time("TimeSent").or(facts.enqueued_at);
    let first_type = header("EnclosedMessageTypes").and_then(|types| Some(types.split([',', ';']).next()?.to_owned()));
    facts.event = first_type.or(facts.event.take());
    facts.attempts = letter.attempts("NServiceBus.Retries");
    facts.origin.queue = Some(queue);
}
