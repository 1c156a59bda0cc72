//! What a record is shown with beyond what is stored. It is added before masking, and is never sent.

use dlqx_model::{BrokerMessage, ErrorOrigin, WITHOUT_ERROR};
use serde_json::{Value, json};

use super::{Field, Record};
use crate::{FoundError, body, conventions};

pub(super) const ERROR_FIELDS: [Field; 3] = [Field::ErrorType, Field::ErrorMessage, Field::Stack];

impl Record<'_> {
    /// False if it tells only that the task died, or a broker's reason for giving it up.
    pub fn has_error(&self) -> bool {
        !self.text(Field::ErrorType).starts_with(WITHOUT_ERROR)
            && ERROR_FIELDS.iter().any(|field| !self.text(*field).is_empty())
    }

    /// Its text with the error that was found for it, and with its compressed body as its payload.
    /// Nothing if there is neither.
    pub fn supplemented(&self, found: Option<&FoundError>) -> Option<String> {
        let mut added = Vec::new();
        if let Some(payload) = self.decompressed_body() {
            added.push((Field::Payload.name(), payload));
        }
        if let Some(found) = found {
            added.push((Field::ErrorType.name(), json!(found.error_type).to_string()));
            added.push((Field::ErrorMessage.name(), json!(found.message).to_string()));
            added.push((Field::Stack.name(), json!(found.stack).to_string()));
            added.push((ErrorOrigin::KEY, json!(found.origin).to_string()));
        }
        if added.is_empty() {
            return None;
        }
        let member = |key: &str, json: &str| format!("{}:{json}", Value::from(key));
        let kept = self.entries.iter().filter(|(key, _)| added.iter().all(|(name, _)| key != name));
        let mut members: Vec<_> = kept.map(|(key, json)| member(key, json)).collect();
        members.extend(added.iter().map(|(name, json)| member(name, json)));
        Some(format!("{{{}}}", members.join(",")))
    }

    pub fn message(&self) -> Option<BrokerMessage> {
        serde_json::from_str(self.json(Field::Message)).ok()
    }

    fn decompressed_body(&self) -> Option<String> {
        if self.json(Field::Message).is_empty() || !self.json(Field::Payload).is_empty() {
            return None;
        }
        let message = self.message()?;
        let body = body::decompressed(&message.body_bytes()?, conventions::compression_of(&message)?)?;
        Some(body::payload(&body)?.get().to_owned())
    }
}
