//! A Schema Registry's schemas, fetched as records name them and kept for good, since an id never changes its meaning.

mod avro;
mod client;
mod protobuf;

use std::{
    collections::HashMap,
    fmt,
    sync::{Arc, RwLock},
    time::{Duration, Instant},
};

use dlqx_model::{Error, ErrorKind, Result};
use dlqx_records::conventions::{SchemaId, Schemas};
use url::Url;

use crate::tls::TlsConfig;
use avro::AvroSchema;
use client::{Client, Document};
use protobuf::ProtobufSchema;

/// Between two tries to fetch what could not be.
const REST: Duration = Duration::from_secs(5);
/// Bodies that only look as if they named a schema could each name another.
const MOST_FAILURES: usize = 50;

pub struct Registry {
    client: Client,
    known: RwLock<Known>,
    /// One fetch at a time, so that each schema is asked for once.
    turn: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct Known {
    schemas: HashMap<SchemaId, Arc<Schema>>,
    failures: HashMap<SchemaId, Error>,
    /// The last failure, while the registry as a whole cannot be asked.
    outage: Option<Error>,
    failed_at: Option<Instant>,
    /// How many schemas were fetched only at a later try.
    recoveries: u64,
}

enum Schema {
    Avro(Box<AvroSchema>),
    Protobuf(ProtobufSchema),
    Json,
}

impl Registry {
    pub fn new(url: &Url, tls: Option<&TlsConfig>) -> Result<Self> {
        Ok(Self { client: Client::new(url, tls)?, known: RwLock::default(), turn: Default::default() })
    }

    fn with_known<T>(&self, work: impl FnOnce(&mut Known) -> T) -> T {
        work(&mut self.known.write().expect("nothing panics under this lock"))
    }

    /// Fetches those that have not been asked for. A failure is kept for `to_json` to tell.
    pub async fn learn(&self, ids: impl IntoIterator<Item = SchemaId>) {
        let _turn = self.turn.lock().await;
        for id in ids {
            let is_new = |known: &mut Known| {
                !known.schemas.contains_key(&id)
                    && !known.failures.contains_key(&id)
                    && known.failures.len() < MOST_FAILURES
            };
            if self.with_known(is_new) {
                self.fetch(id).await;
            }
        }
    }

    /// Tries again for those that failed. The number that it returns changes when any has been fetched.
    pub async fn recover(&self) -> u64 {
        let _turn = self.turn.lock().await;
        let due = self.with_known(|known| {
            if known.failed_at.is_none_or(|at| at.elapsed() < REST) {
                return Vec::new();
            }
            known.outage = None;
            known.failures.keys().copied().collect()
        });
        for id in due {
            self.fetch(id).await;
        }
        self.with_known(|known| known.recoveries)
    }

    async fn fetch(&self, id: SchemaId) {
        let fetched = match self.with_known(|known| known.outage.clone()) {
            Some(outage) => Err(outage),
            None => self.client.documents(id).await.and_then(|documents| Schema::parse(id, documents)),
        };
        self.with_known(|known| match fetched {
            Ok(schema) => {
                known.recoveries += u64::from(known.failures.remove(&id).is_some());
                known.schemas.insert(id, Arc::new(schema));
            }
            Err(error) => {
                known.failed_at = Some(Instant::now());
                known.outage = Some(error.clone()).filter(|error| error.kind == ErrorKind::Unavailable);
                known.failures.insert(id, error);
            }
        });
    }
}

impl Schema {
    /// `documents` are its references, each after its own, and then itself.
    fn parse(id: SchemaId, documents: Vec<Document>) -> Result<Self> {
        let parsed = match documents.last().and_then(|own| own.schema_type.as_deref()) {
            None | Some("AVRO") => AvroSchema::parse(&documents).map(|schema| Self::Avro(Box::new(schema))),
            Some("PROTOBUF") => ProtobufSchema::parse(documents).map(Self::Protobuf),
            Some("JSON") => Ok(Self::Json),
            Some(other) => Err(format!("its type, {other}, is not known")),
        };
        parsed.map_err(|why| Error::invalid(format!("schema {id} cannot be used: {why}")))
    }
}

impl Schemas for Registry {
    fn to_json(&self, id: SchemaId, indexes: Option<&[u8]>, datum: &[u8]) -> Result<String, String> {
        let schema = {
            let known = self.known.read().expect("nothing panics under this lock");
            let failure =
                || known.failures.get(&id).map_or("too many of their schemas are unknown", |error| &error.message);
            known.schemas.get(&id).cloned().ok_or_else(|| failure().to_owned())?
        };
        let json = match &*schema {
            Schema::Avro(schema) => schema.to_json(datum),
            Schema::Protobuf(schema) => schema.to_json(indexes, datum),
            Schema::Json => serde_json::from_slice::<&serde_json::value::RawValue>(datum).ok().map(ToString::to_string),
        };
        // A decoder's own message may quote a value that masking hides.
        json.ok_or_else(|| format!("they name schema {id}, and do not follow it"))
    }
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.client.label)
    }
}
