//! A message beside the declared convention that it follows.

use dlqx_model::{Broker, Error, Header, MessageOrigin, Result, json};

use super::{BodyEncoding, Declared, Fact, Place, PlaceList};
use crate::{
    Failure, Letter, Outbound, PayloadEncoding, body,
    conventions::{Facts, Opened, big_endian, json_headers, names_header, spring},
    decode::{
        PAYLOAD_WAS_HERE,
        pointer::{self, Reached, Spelling},
        time,
    },
};

pub(crate) struct Fit<'a> {
    convention: &'a Declared,
    /// With the headers and properties of its envelope beside its own.
    pub letter: Letter,
    /// As JSON.
    body: Option<String>,
}

impl<'a> Fit<'a> {
    pub(super) fn new(convention: &'a Declared, letter: &Letter, body: Option<String>) -> Option<Self> {
        if convention.when.0.iter().any(|place| place.value(letter, body.as_deref()).is_none()) {
            return None;
        }
        let mut fit = Self { convention, letter: letter.clone(), body };
        let headers = fit.inner_headers();
        let properties = fit.value(&convention.properties).map(|object| json_headers::amqp_properties(&object));
        fit.letter.message.headers.extend(headers);
        fit.letter.message.properties.extend(properties.unwrap_or_default());
        Some(fit)
    }

    fn value(&self, places: &Option<PlaceList>) -> Option<String> {
        places.as_ref()?.value(&self.letter, self.body.as_deref())
    }

    fn inner_headers(&self) -> Vec<Header> {
        self.value(&self.convention.headers)
            .map(|object| json_headers::of_amqp(&json::text(&object)))
            .unwrap_or_default()
    }

    fn inner_body(&self) -> Option<Vec<u8>> {
        self.convention.payload_encoding.unwrap_or(PayloadEncoding::Text).body(&self.value(&self.convention.payload)?)
    }

    pub fn read(&self, facts: &mut Facts) {
        facts.is_declared = true;
        facts.opened = Some(self.opened());
        let brokers_time = (facts.dead_at, facts.dead_at_basis);
        if self.convention.republished && self.letter.message.broker == Broker::Rabbitmq {
            // What `x-death` holds happened on the way to a retry.
            facts.origin = MessageOrigin::default();
            facts.reason = None;
            facts.attempts = None;
            facts.dead_at = None;
            facts.dead_at_basis = None;
        }
        for (fact, places) in &self.convention.fields {
            if let Some(value) = places.value(&self.letter, self.body.as_deref()) {
                self.add(*fact, places, &value, facts);
            }
        }
        // A stream is read anew each time, and the journal knows its tasks by their time. A new convention must not move it.
        if self.letter.position.is_some() && self.convention.is_built_in() {
            (facts.dead_at, facts.dead_at_basis) = brokers_time;
        }
    }

    fn opened(&self) -> Opened {
        let inner_body = self.inner_body();
        let compression = crate::conventions::compression_of(&self.letter.message);
        let shown = |bytes: Vec<u8>| {
            let bytes = compression.and_then(|compression| body::decompressed(&bytes, compression)).unwrap_or(bytes);
            body::payload(&bytes).map(|payload| payload.get().to_owned()).unwrap_or_default()
        };
        let envelope = inner_body.as_ref().and_then(|_| self.envelope());
        Opened { headers: Some(self.letter.message.headers.clone()), payload: inner_body.map(shown), envelope }
    }

    /// A body that is JSON, less its payload. Pointers and masks that were written for the whole body go by it.
    fn envelope(&self) -> Option<String> {
        let body = self.body.as_deref().filter(|_| self.convention.body_encoding == BodyEncoding::Json)?;
        self.convention.payload.as_ref()?.0.iter().find_map(|place| {
            let Place::Body(keys) = place else { return None };
            match pointer::descend(body, keys, Spelling::Exact) {
                Reached::Value("null") | Reached::Nothing => None,
                Reached::Value(payload) | Reached::Quoted(payload) => {
                    Some(pointer::spliced(body, &[(payload, PAYLOAD_WAS_HERE)]))
                }
            }
        })
    }

    /// `value` is JSON text.
    fn add(&self, fact: Fact, places: &PlaceList, value: &str, facts: &mut Facts) {
        let text = json::text(value).into_owned();
        let count = || u64::try_from(self.number(places, &text)?).ok();
        match fact {
            Fact::Error => facts.set_failure(self.failure(value, &text)),
            Fact::ErrorType => facts.error_type = text,
            Fact::ErrorMessage => facts.error_message = text,
            Fact::Stack => facts.stack = text,
            // .NET names a type with its assembly.
            Fact::Event => facts.event = text.split(", ").next().map(Into::into),
            Fact::TaskGroup => facts.task_group = Some(text),
            Fact::WorkspaceId => facts.workspace_id = Some(text),
            Fact::Attempts => facts.attempts = count(),
            Fact::Retries => facts.attempts = count().map(|retries| retries.saturating_add(1)),
            Fact::EnqueuedAt => {
                let number = self.number(places, &text).map(|number| number.to_string());
                facts.enqueued_at = time::from_json(number.as_deref().unwrap_or(value));
            }
            Fact::DeadAt => facts.set_death(time::from_json(value)),
            Fact::Queue => facts.origin.queue = Some(text),
            Fact::Exchange => facts.origin.exchange = Some(text),
            Fact::RoutingKey => facts.origin.routing_key = Some(text).filter(|key| !key.is_empty()),
            Fact::Topic => facts.origin.topic = Some(text),
            Fact::Partition => {
                facts.partition = count().and_then(|partition| partition.try_into().ok());
                facts.origin.partition = facts.partition;
            }
            Fact::Offset => facts.offset = count().and_then(|offset| offset.try_into().ok()),
        }
    }

    fn number(&self, places: &PlaceList, text: &str) -> Option<i64> {
        match &places.0[0] {
            Place::Header { name, .. } if self.convention.binary_numbers => {
                big_endian(&self.letter.message.header(name)?.bytes()?)
            }
            _ => text.parse().ok(),
        }
    }

    fn failure(&self, value: &str, text: &str) -> Failure {
        if json::children(text).is_some() {
            return Failure::read(value, 0).unwrap_or_else(|| Failure::printed(text));
        }
        let last_start = self.convention.attempt_start.as_ref().and_then(|start| start.0.find_iter(text).last());
        Failure::printed(spring::unwrapped(&text[last_start.map_or(0, |start| start.end())..]))
    }

    /// `outbound` is the message as it lay in its broker.
    pub fn prepare_replay(&self, outbound: &mut Outbound) -> Result<()> {
        let Declared { name, send_payload, republished, strip_headers, warning, .. } = self.convention;
        let Some(message) = &mut outbound.message else { return Ok(()) };
        if *send_payload {
            let lacking = || Error::invalid(format!("This error report of {name} does not hold the message."));
            outbound.body = self.inner_body().ok_or_else(lacking)?;
            message.headers = self.inner_headers();
            if let Some(properties) = self.value(&self.convention.properties) {
                message.properties = json_headers::amqp_properties(&properties);
            }
        }
        let is_stale = |header: &mut Header| {
            // Its routing key is that of a retry's waiting queue, which the replay must not take over.
            (*republished && header.name == "x-death")
                || strip_headers.iter().any(|name| names_header(name, &header.name))
        };
        outbound.removed_headers = message.headers.extract_if(.., is_stale).map(|header| header.name.into()).collect();
        outbound.warning = warning.clone();
        Ok(())
    }
}
