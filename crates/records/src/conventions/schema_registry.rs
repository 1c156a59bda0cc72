//! The Schema Registry's wire format: a value that names its schema in a prefix, or in a header.

use std::fmt;

use dlqx_model::{Broker, BrokerMessage};

use crate::body;

const HEADER: &str = "__value_schema_id";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SchemaId {
    Number(u32),
    Guid(u128),
}

/// The schemas that have been fetched. Nothing here waits for a registry.
pub trait Schemas: fmt::Debug + Send + Sync {
    /// `indexes` is what follows the id in a header, where Protobuf names its message. Without a header that starts the datum.
    /// Fails with why the datum cannot be shown.
    fn to_json(&self, id: SchemaId, indexes: Option<&[u8]>, datum: &[u8]) -> Result<String, String>;
}

pub(crate) struct SchemaFrame<'a> {
    id: SchemaId,
    indexes: Option<Vec<u8>>,
    datum: &'a [u8],
}

/// The schema that it takes to show the body.
pub fn schema_of(message: &BrokerMessage, body: &[u8]) -> Option<SchemaId> {
    SchemaFrame::of(message, body).filter(|frame| frame.plain_json().is_none()).map(|frame| frame.id)
}

impl<'a> SchemaFrame<'a> {
    /// `message` is JSON text.
    pub fn may_be_in_headers(message: &str) -> bool {
        message.contains(HEADER)
    }

    pub fn of(message: &BrokerMessage, body: &'a [u8]) -> Option<Self> {
        if message.broker != Broker::Kafka {
            return None;
        }
        if let Some(header) = message.header(HEADER).and_then(|header| header.bytes())
            && let Some((id, indexes)) = split_id(&header)
        {
            return Some(Self { id, indexes: Some(indexes.to_vec()), datum: body });
        }
        let (id, datum) = split_id(body).filter(|(id, _)| matches!(id, SchemaId::Number(1..)))?;
        Some(Self { id, indexes: None, datum })
    }

    /// That of a JSON Schema needs no registry.
    fn plain_json(&self) -> Option<String> {
        let payload = body::payload(self.datum)?;
        payload.get().starts_with(['{', '[']).then(|| payload.get().to_owned())
    }

    /// Fails with a notice that names no value.
    pub fn to_json(&self, schemas: Option<&dyn Schemas>) -> Result<String, String> {
        let decoded = match (self.plain_json(), schemas) {
            (Some(json), _) => Ok(json),
            (None, Some(schemas)) => schemas.to_json(self.id, self.indexes.as_deref(), self.datum),
            (None, None) => Err("they seem to have a schema, and the source names no `schema_registry`".to_owned()),
        };
        decoded.map_err(|why| format!("Some bodies are shown as hex, and cannot be searched: {why}"))
    }
}

fn split_id(bytes: &[u8]) -> Option<(SchemaId, &[u8])> {
    match bytes.split_first()? {
        (0, rest) => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Number(u32::from_be_bytes(*id)), rest)),
        (1, rest) => rest.split_first_chunk().map(|(id, rest)| (SchemaId::Guid(u128::from_be_bytes(*id)), rest)),
        _ => None,
    }
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => write!(f, "{number}"),
            Self::Guid(guid) => {
                let hex = format!("{guid:032x}");
                write!(f, "{}-{}-{}-{}-{}", &hex[..8], &hex[8..12], &hex[12..16], &hex[16..20], &hex[20..])
            }
        }
    }
}
