//! The text that a record is shown and searched as, where that is not the stored one. It is masked like any record, and
//! is never sent. Since it is made at each reading, a new convention or schema also reaches what was collected before.

use dlqx_model::{Attempt, BrokerMessage, ErrorOrigin, TaskRecord, WITHOUT_ERROR, json};
use serde_json::{Value, json};

use super::{Field, Mapping, PayloadEncoding, Record, mapping::Reading, pointer, table};
use crate::{
    FoundError, Letter, body,
    conventions::{self, Declared, Facts, Opened, SchemaFrame},
};

/// Holds what is left of a JSON body that the payload has been taken out of.
pub(crate) const ENVELOPE_KEY: &str = "dlqx_envelope";
/// Holds an `error_message` that was taken apart, all of which the masks must still see.
const STORED_ERROR_KEY: &str = "dlqx_stored_error";
/// As JSON text.
pub(crate) const PAYLOAD_WAS_HERE: &str = r#""(the payload)""#;

pub struct View {
    text: String,
    reading: Reading,
    /// Why its body could not be decoded, or may not be what it seems.
    pub notice: Option<String>,
}

#[derive(Default)]
struct Changes {
    /// Each takes the place of any stored key of its name. One without text only takes that away.
    members: Vec<(String, String)>,
    /// It stays where the stored one lies, so that pointers and masks find it. Empty for a body that is no text.
    payload: Option<String>,
    has_own_error: bool,
    has_binary_payload: bool,
    notice: Option<String>,
}

impl Record<'_> {
    /// False if it tells only that the task died, or a broker's reason for giving it up.
    pub fn has_error(&self) -> bool {
        !self.text(Field::ErrorType).starts_with(WITHOUT_ERROR)
            && Field::OF_THE_ERROR.iter().any(|field| !self.text(*field).is_empty())
    }

    pub fn message(&self) -> Option<BrokerMessage> {
        serde_json::from_str(self.json(Field::Message)).ok()
    }

    /// `found` is the error that was found for it elsewhere. Nothing if the record is shown as it is stored.
    #[inline]
    pub fn view(&self, mapping: &Mapping, found: Option<&FoundError>) -> Option<View> {
        let unquoted = self.unquoted(mapping);
        let reread = unquoted.as_ref().map(|text| self.reread(text, mapping));
        let record = reread.as_ref().unwrap_or(self);

        let notice = table::notice_of_escapes(&self.entries, self.json(Field::Payload)).map(Into::into);
        let mut changes = Changes { notice, ..Changes::default() };
        record.read_body(mapping, &mut changes);
        record.read_failure(mapping, &mut changes);
        if let Some(basis) = record.located.reading.shape.and_then(|shape| shape.stand_in_basis(record)) {
            changes.set(Field::DeadAtBasis.name(), json!(basis));
        }
        if record.json(Field::Payload).is_empty()
            && let Some(place) = conventions::place_in_stream(&record.entries)
        {
            changes.set(TaskRecord::PAYLOAD_NOTICE, json!(place));
        }
        if let Some(FoundError { error_type, message, stack, origin, .. }) = found {
            changes.set_error([error_type, message, stack]);
            changes.set(ErrorOrigin::KEY, json!(origin));
        }
        let text = if changes.has_any() { changes.applied_to(record) } else { unquoted? };
        let Changes { has_own_error, has_binary_payload, notice, .. } = changes;
        Some(View { text, reading: Reading { has_own_error, has_binary_payload, ..self.located.reading }, notice })
    }

    pub fn viewed<'b>(&self, view: &'b View, mapping: &Mapping) -> Record<'b> {
        self.reread_as(&view.text, view.reading, mapping)
    }

    /// The broker's message that it holds, as we store one or as a tool has dumped one.
    pub(crate) fn letter(&self, mapping: &Mapping) -> Option<Letter> {
        if let Some(read) = self.located.reading.shape.and_then(|shape| shape.letter) {
            return read(&self.entries, mapping.payload_encoding);
        }
        let message = self.message()?;
        let body = message.body_bytes();
        Some(Letter::new(message, body, &self.text(Field::TaskGroup)))
    }

    pub(super) fn is_dumped_letter(&self) -> bool {
        self.located.reading.shape.is_some_and(|shape| shape.letter.is_some())
    }

    #[inline]
    fn read_body(&self, mapping: &Mapping, changes: &mut Changes) {
        let message = self.json(Field::Message);
        if !self.is_dumped_letter()
            && self.encoding(mapping) == PayloadEncoding::Base64
            && self.message_head().is_none()
        {
            let body = self.body(mapping).unwrap_or_default();
            changes.payload = body::payload(&body).map(|payload| payload.get().to_owned());
            changes.has_binary_payload = changes.payload.is_none() && !body.is_empty();
            return;
        }
        if !self.is_dumped_letter() && !message.starts_with('{') {
            return;
        }
        let payload = self.json(Field::Payload);
        let may_be_declared = Declared::may_fit(&mapping.conventions, message, payload);
        let may_be_encoded = payload.is_empty() || SchemaFrame::may_be_in_headers(message);
        if (self.is_dumped_letter() || may_be_declared || may_be_encoded)
            && let Some(letter) = self.letter(mapping)
        {
            let facts = letter.facts(&mapping.conventions);
            let is_undecoded = facts.payload.is_none();
            if self.is_dumped_letter() || facts.is_declared {
                self.add_facts(facts, &letter.message, changes);
            }
            changes.decode(&letter, is_undecoded, mapping);
        }
    }

    fn add_facts(&self, mut facts: Facts, message: &BrokerMessage, changes: &mut Changes) {
        let is_dumped = self.is_dumped_letter();
        let payload = facts.payload.take().map(|payload| payload.get().to_owned()).unwrap_or_default();
        let Opened { headers, payload: inner_payload, envelope } = facts.opened.take().unwrap_or_default();
        changes.payload = inner_payload.or(is_dumped.then_some(payload));
        changes.members.extend(envelope.map(|envelope| (ENVELOPE_KEY.to_owned(), envelope)));
        if is_dumped {
            // A dump's own are those of the dead-letter topic.
            changes.set(Field::Partition.name(), "");
            changes.set(Field::Offset.name(), "");
        }
        let keeps_error = self.has_error() && facts.error_type.starts_with(WITHOUT_ERROR);
        let has_id = !facts.id.is_empty();
        let message = BrokerMessage { headers: headers.unwrap_or_else(|| message.headers.clone()), ..message.clone() };
        for (key, json) in json::children(&facts.into_record(message)).unwrap_or_default() {
            let is_taken = match Field::named(&key) {
                // A record of ours keeps these, by which the journal knows it.
                Some(Field::DeadAt) => false,
                Some(Field::DeadAtBasis) => is_dumped,
                Some(Field::Id) => is_dumped && has_id,
                Some(field) if Field::OF_THE_ERROR.contains(&field) => !keeps_error,
                _ => true,
            };
            if is_taken {
                changes.set(&key, json);
            }
        }
    }

    /// Reads an error that is more than three strings: JSON text, a list of attempts, or an object with causes.
    #[inline]
    fn read_failure(&self, mapping: &Mapping, changes: &mut Changes) {
        let Some(failure) = conventions::failure_in(self, self.located.reading.shape) else { return };
        let own = [self.text(Field::ErrorType), self.text(Field::ErrorMessage), self.stack()];
        let read = [&failure.last.error_type, &failure.last.message, &failure.last.stack];
        let mut parts = read.map(String::as_str);
        for (index, field) in Field::OF_THE_ERROR.into_iter().enumerate() {
            let is_pinned = mapping.keys(field).is_some() && !own[index].is_empty();
            if (is_pinned || parts[index].is_empty()) && !failure.is_from(self.json(field)) {
                parts[index] = &own[index];
            }
        }
        if parts != own {
            changes.set_error(parts);
            if self.entries.iter().any(|(key, json)| key == Field::ErrorMessage.name() && failure.is_from(json)) {
                changes.set(STORED_ERROR_KEY, failure.source);
            }
        }
        if !failure.earlier.is_empty() {
            let attempts = failure.earlier.iter().map(|(failure, at)| failure.as_attempt(*at));
            changes.set(Attempt::KEY, json!(Vec::from_iter(attempts)));
        }
    }
}

impl Changes {
    #[inline]
    fn has_any(&self) -> bool {
        !self.members.is_empty() || self.payload.is_some() || self.has_binary_payload || self.notice.is_some()
    }
    fn set(&mut self, key: &str, json: impl ToString) {
        self.members.retain(|(known, _)| known != key);
        self.members.push((key.to_owned(), json.to_string()));
    }

    fn set_error(&mut self, parts: [impl AsRef<str>; 3]) {
        self.has_own_error = true;
        for (field, text) in Field::OF_THE_ERROR.into_iter().zip(parts) {
            self.set(field.name(), Value::from(text.as_ref()));
        }
    }

    /// For a body that is compressed, or that a schema describes.
    fn decode(&mut self, letter: &Letter, is_undecoded: bool, mapping: &Mapping) {
        let Some(body) = &letter.body else { return };
        let compression = conventions::compression_of(&letter.message).filter(|_| is_undecoded);
        if let Some(compression) = compression {
            let payload = body::decompressed(body, compression).and_then(|body| body::payload(&body));
            self.payload = payload.map(|payload| payload.get().to_owned()).or(self.payload.take());
        } else if let Some(frame) = SchemaFrame::of(&letter.message, body) {
            match frame.to_json(mapping.schemas.as_deref()) {
                Ok(payload) => self.payload = Some(payload),
                Err(notice) => {
                    self.payload = Some(String::new());
                    self.set(TaskRecord::PAYLOAD_NOTICE, json!(notice));
                    self.notice = Some(notice);
                }
            }
        }
    }

    fn applied_to(&self, record: &Record) -> String {
        let member = |key: &str, json: &str| format!("{}:{json}", Value::from(key));
        let stored_payload = record.written(Field::Payload);
        let mut members = Vec::new();
        for (key, json) in record.entries.iter().filter(|(key, _)| self.members.iter().all(|(name, _)| key != name)) {
            let inside = stored_payload.filter(|stored| json.as_bytes().as_ptr_range().contains(&stored.as_ptr()));
            match inside.zip(self.payload.as_deref()) {
                Some((_, "")) => {}
                Some(replacement) => members.push(member(key, &pointer::spliced(json, &[replacement]))),
                None => members.push(member(key, json)),
            }
        }
        let new_payload = self.payload.as_ref().filter(|payload| stored_payload.is_none() && !payload.is_empty());
        members.extend(new_payload.map(|payload| member(Field::Payload.name(), payload)));
        members.extend(self.members.iter().filter(|(_, json)| !json.is_empty()).map(|(name, json)| member(name, json)));
        format!("{{{}}}", members.join(","))
    }
}
