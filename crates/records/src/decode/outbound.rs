//! What a replay sends of a stored record.

use dlqx_model::{BodyKind, BrokerMessage, Error, Result};

use super::{Field, Mapping, Record};
use crate::conventions::Declared;

#[derive(Default)]
pub struct Outbound {
    pub body: Vec<u8>,
    /// For a task that came from a broker.
    pub message: Option<BrokerMessage>,
    /// The headers that its convention has taken out.
    pub removed_headers: Vec<String>,
    /// What its convention says about replaying it. It follows "3 tasks".
    pub warning: Option<String>,
}

impl Record<'_> {
    /// Of a stored record. A broker's message is sent in preference to the payload.
    pub fn outbound(&self, kind: BodyKind, mapping: &Mapping) -> Result<Outbound> {
        if !self.is_dumped_letter() && self.message_head().is_none() {
            let body = if kind == BodyKind::Record { self.bytes.to_vec() } else { self.plain_body(mapping) };
            return Ok(Outbound { body, ..Outbound::default() });
        }
        let damaged = |cause: &str| Error::invalid(format!("The record's `message` is damaged: {cause}."));
        let letter = self.letter(mapping).ok_or_else(|| damaged("it is not as we write one"))?;
        if letter.body.is_none() && letter.message.body.is_some() && kind == BodyKind::Payload {
            return Err(damaged("its body is not base64"));
        }
        let mut message = letter.message.clone();
        let fit = Declared::find(&mapping.conventions, &letter);
        let mut wrapped_task = message.wraps_task.then(|| self.payload().into_owned());
        if self.is_dumped_letter() || fit.is_some() {
            let facts = letter.facts(&mapping.conventions);
            message.origin = facts.origin;
            message.wraps_task = facts.wraps_task;
            wrapped_task = facts.wraps_task.then(|| facts.payload.map(|task| task.get().into()).unwrap_or_default());
        }
        if kind == BodyKind::Record {
            // The record holds them all.
            message.headers.clear();
            message.properties.clear();
            return Ok(Outbound { body: self.bytes.to_vec(), message: Some(message), ..Outbound::default() });
        }
        let body = wrapped_task.map(Into::into).or(letter.body.clone()).unwrap_or_default();
        let mut outbound = Outbound { body, message: Some(message), ..Outbound::default() };
        if let Some(fit) = fit {
            fit.prepare_replay(&mut outbound)?;
        }
        Ok(outbound)
    }

    /// The bytes that the payload of a record without a broker's message stands for.
    pub fn plain_body(&self, mapping: &Mapping) -> Vec<u8> {
        let unquoted = self.written(Field::Payload).is_none().then(|| self.unquoted(mapping)).flatten();
        let reread = unquoted.as_ref().map(|text| self.reread(text, mapping));
        reread.as_ref().unwrap_or(self).body(mapping).unwrap_or_default()
    }

    /// Whether its payload, as it is shown, is what a replay sends.
    #[inline]
    pub fn is_sent_as_shown(&self, mapping: &Mapping) -> bool {
        self.encoding(mapping) == super::PayloadEncoding::Json && self.located.quoted.is_empty()
    }
}
