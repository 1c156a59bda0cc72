//! What brokers and frameworks write about a task's death. Nothing else knows their names.
//!
//! A framework whose facts each lie in one place is a row of `declared/built_in.toml`. The others have a file each.

mod aws;
pub mod bullmq;
mod celery;
mod declared;
mod dumps;
mod exports;
mod facts;
mod ids;
mod json_headers;
mod kafka;
mod lambda;
mod mass_transit;
mod n_service_bus;
mod nested_error;
mod ours;
mod rabbitmq;
mod schema_registry;
mod shape;
pub(crate) mod sidekiq;
mod spring;

use std::borrow::Cow;

use dlqx_model::{Broker, BrokerMessage, Time};

use crate::{
    Field, Letter,
    decode::{Values, pointer},
};
pub(crate) use celery::compression_of;
pub use celery::{framework_id, has_spent_retries, payload_names, reset_retries};
pub use declared::Declared;
pub(crate) use exports::{ExportShape, live_state};
pub(crate) use facts::{Facts, Opened};
pub use ids::{direct_ids_of, indirect_ids_of};
pub(crate) use lambda::place_in_stream;
pub(crate) use nested_error::failure_in;
pub use ours::{OWN_ATTRIBUTES, has_lookalike_attributes, headers_of_last_replay, spare_name};
pub(crate) use rabbitmq::has_broker_death;
pub use rabbitmq::routing_key_at_death;
pub(crate) use schema_registry::SchemaFrame;
pub use schema_registry::{SchemaId, Schemas, schema_of};
use shape::RecordShape;
pub use sidekiq::inflate_backtrace;

/// Each reads a letter in this order, and a later one knows better. Of the shapes of record, the first that fits counts.
const CONVENTIONS: &[Convention] = &[
    rabbitmq::DEAD_LETTERING,
    spring::AMQP,
    aws::REDRIVE,
    aws::SNS,
    lambda::DESTINATION,
    lambda::DEAD_LETTER_QUEUE,
    aws::EVENT_BRIDGE,
    kafka::KEY,
    spring::KAFKA,
    kafka::CONNECT,
    spring::TYPE_ID,
    mass_transit::FAULT,
    n_service_bus::FAILURE,
    celery::TASK,
    sidekiq::JOB,
    nested_error::ERROR_OBJECT,
    ours::REPLAY,
];

struct Convention {
    /// The only broker whose messages it reads, if there is one.
    broker: Option<Broker>,
    /// Adds what a broker's message tells.
    read: Option<fn(&Letter, &mut Facts)>,
    /// Where a stored record of this kind keeps its fields.
    record: Option<RecordShape>,
    /// A record with a value at each of these pointers was dumped from elsewhere, so no new death will follow it.
    dump_markers: &'static [&'static str],
    /// They tell how a message died or was delivered. On a replay they would describe the wrong death, or route copies.
    /// A name that ends in `*` is a prefix.
    death_headers: &'static [&'static str],
    /// The properties that a replay leaves behind, of a message that has the header.
    death_properties: &'static [DeathProperty],
    deadline: Option<Deadline>,
}

struct DeathProperty {
    property: &'static str,
    with_header: &'static str,
}

/// A framework whose workers drop a task after the time in one of its headers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Deadline {
    pub framework: &'static str,
    pub header: &'static str,
    /// The header that shows a message to be the framework's.
    marker: &'static str,
}

impl Convention {
    const NONE: Self = Self {
        broker: None,
        read: None,
        record: None,
        dump_markers: &[],
        death_headers: &[],
        death_properties: &[],
        deadline: None,
    };
}

pub(crate) fn read_letter(letter: &Letter, own_conventions: &[Declared], facts: &mut Facts) {
    let fit = Declared::find(own_conventions, letter);
    let letter = fit.as_ref().map_or(letter, |fit| &fit.letter);
    for convention in CONVENTIONS {
        if let Some(read) = convention.read
            && convention.broker.is_none_or(|broker| broker == letter.message.broker)
        {
            read(letter, facts);
        }
    }
    if let Some(fit) = &fit {
        fit.read(facts);
    }
}

/// Fills in the fields that a record lacks, if it has a shape that we know.
pub(crate) fn fill_in_record<'a>(values: &mut Values<'a>, entries: &[(Cow<'a, str>, &'a str)]) {
    if shape::has_error(values) && shape::has(values, Field::DeadAt) {
        return;
    }
    for shape in CONVENTIONS.iter().filter_map(|convention| convention.record.as_ref()) {
        if shape.fill_in(values, entries) {
            return;
        }
    }
}

pub(crate) fn is_from_dump(entries: &[(Cow<str>, &str)]) -> bool {
    let has_all = |markers: &[&str]| markers.iter().all(|marker| pointer::find(entries, marker).is_some());
    CONVENTIONS.iter().any(|convention| !convention.dump_markers.is_empty() && has_all(convention.dump_markers))
}

pub fn describes_a_death(header: &str) -> bool {
    let mut names = CONVENTIONS.iter().flat_map(|convention| convention.death_headers);
    names.any(|name| names_header(name, header))
}

/// A `name` that ends in `*` is a prefix.
pub fn names_header(name: &str, header: &str) -> bool {
    match name.strip_suffix('*') {
        Some(prefix) => header.starts_with(prefix),
        None => header == name,
    }
}

/// The message's properties that its death has made untrue.
pub fn properties_of_death(message: &BrokerMessage) -> Vec<&'static str> {
    let all = CONVENTIONS.iter().flat_map(|convention| convention.death_properties);
    all.filter(|stale| message.header(stale.with_header).is_some()).map(|stale| stale.property).collect()
}

/// The deadline for which the message's framework would drop it now.
pub fn missed_deadline(message: &BrokerMessage, now: Time) -> Option<Deadline> {
    CONVENTIONS.iter().filter_map(|convention| convention.deadline).find(|deadline| {
        let time = message.text(deadline.header).and_then(|time| time.parse::<Time>().ok());
        message.header(deadline.marker).is_some() && time.is_some_and(|time| time < now)
    })
}

/// An integer as Java writes one into a header.
fn big_endian(bytes: &[u8]) -> Option<i64> {
    (1..=8).contains(&bytes.len()).then(|| bytes.iter().fold(0, |number, byte| number << 8 | i64::from(*byte)))
}
