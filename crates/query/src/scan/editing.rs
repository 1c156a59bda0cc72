//! A task's payload as it can be edited, and the body that carries an edited one.

use bytes::Bytes;
use dlqx_model::{BodyKind, Error, Locator, Result};
use dlqx_records::{Field, Mapping, Record, with_payload_replaced};

use super::lookup::changed;
use crate::{Death, Engine};

pub struct Editable<'a> {
    /// As it is shown, but unmasked. Empty if there is none.
    pub payload: String,
    carrier: Carrier<'a>,
}

/// What is sent.
enum Carrier<'a> {
    Payload,
    /// A broker's, which may wrap the payload.
    Body(Vec<u8>),
    Record(Bytes, &'a Mapping),
}

impl Editable<'_> {
    /// The bytes to send with this payload in place of the stored one.
    pub fn body_with(&self, payload: &str) -> Result<Vec<u8>> {
        match &self.carrier {
            Carrier::Payload => Ok(payload.into()),
            Carrier::Body(body) => {
                with_payload_replaced(body, &self.payload, payload).map(Into::into).ok_or_else(|| {
                    Error::invalid(
                        "This task's body is not its payload as plain JSON, so an edit would change its format.",
                    )
                })
            }
            Carrier::Record(bytes, mapping) => {
                let edited = Record::parse(bytes, mapping).ok_or_else(changed)?.with_payload(payload);
                edited.ok_or_else(|| Error::invalid("The record has no payload to edit."))
            }
        }
    }
}

impl Engine {
    /// One answer for each locator, in order.
    pub async fn editables(
        &self,
        environment: &str,
        locators: &[Locator],
        kind: BodyKind,
    ) -> Vec<Result<Editable<'_>>> {
        let stored = self.stored(environment, locators, kind).await;
        stored.into_iter().map(|found| self.editable(environment, found?, kind)).collect()
    }

    fn editable(&self, environment: &str, (death, bytes): (Death, Bytes), kind: BodyKind) -> Result<Editable<'_>> {
        let not_json = || Error::invalid("This task's body is not its payload as plain JSON, so it cannot be edited.");
        if kind == BodyKind::Payload && death.origin.message.is_none() {
            let payload = String::from_utf8(bytes.into()).map_err(|_| not_json())?;
            return Ok(Editable { payload, carrier: Carrier::Payload });
        }
        let mapping = &*self.cells.get(environment, &death.locator.cell)?.source.mapping;
        let stored = Record::parse(&bytes, mapping).ok_or_else(changed)?;
        let view = stored.view(mapping, None);
        let shown = view.as_ref().map(|view| stored.viewed(view, mapping));
        let shown = shown.as_ref().unwrap_or(&stored);
        let payload = shown.payload().into_owned();
        let carrier = match kind {
            BodyKind::Payload if payload.is_empty() => return Err(not_json()),
            BodyKind::Payload => Carrier::Body(stored.outbound(kind, mapping)?.body),
            BodyKind::Record if shown.json(Field::Payload) != stored.json(Field::Payload) => return Err(not_json()),
            BodyKind::Record => Carrier::Record(bytes.clone(), mapping),
        };
        Ok(Editable { payload, carrier })
    }
}
