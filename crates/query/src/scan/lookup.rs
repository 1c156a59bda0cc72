//! Reads tasks by locator, from the source as it is now.

use std::{collections::BTreeMap, ops::Range, sync::Arc};

use bytes::Bytes;
use dlqx_cell::{
    Cell, on_cpu,
    source::{Addressing, Object},
};
use dlqx_model::{BodyKind, BrokerMessage, Error, Locator, Result, TaskDetail, TaskRecord};
use dlqx_patterns::ErrorText;
use dlqx_records::{Mapping, Outbound, Record, Records, conventions, text_in, text_up_to};
use foldhash::{HashMap, HashSet};
use futures::{StreamExt, stream};
use xxhash_rust::xxh64::xxh64;

use super::{Fold, cache::Key, counting_part::CountedObject, part::Part};
use crate::{Death, Engine, bloom_filter};

const CONCURRENT_OBJECTS: usize = 16;
/// The text of a larger object is not kept for the next task that is looked up in it.
const LARGEST_KEPT_TEXT: u64 = 16 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exposure {
    Masked,
    AsStored,
}

/// A task as it would be sent.
pub struct Parcel {
    /// Its status is not looked up.
    pub death: Death,
    pub body: Bytes,
    /// For a task that came from a broker.
    pub original: Option<BrokerMessage>,
    /// Those that its convention has taken out.
    pub removed_headers: Vec<String>,
    /// What its convention says about replaying it. It follows "3 tasks".
    pub warning: Option<String>,
}

impl Engine {
    pub async fn detail(&self, environment: &str, locator: &Locator, exposure: Exposure) -> Result<TaskDetail> {
        let found = self.records(environment, std::slice::from_ref(locator), exposure).await?.pop();
        let (death, record) = found.ok_or_else(changed)?;
        let error = ErrorText { error_type: &death.error_type, message: &record.error_message, stack: &record.stack };
        let names = record.message().map_or(&[][..], |message| conventions::payload_names(&message));
        let payload_names = names.iter().map(ToString::to_string).collect();
        Ok(TaskDetail { errors: self.rules.parse(error), row: death.into(), record, links: Vec::new(), payload_names })
    }

    /// Each locator's task and record, in order.
    pub async fn records(
        &self,
        environment: &str,
        locators: &[Locator],
        exposure: Exposure,
    ) -> Result<Vec<(Death, TaskRecord)>> {
        self.corrections(environment).await;
        let stored: Vec<_> =
            self.stored(environment, locators, BodyKind::Record).await.into_iter().collect::<Result<_>>()?;
        // Which replays bear on a task is known only once its time of death is.
        let Some(earliest) = stored.iter().map(|(death, _)| death.dead_at).min() else { return Ok(Vec::new()) };
        let statuses = self.statuses.since(environment, earliest).await?;
        let mut records = Vec::with_capacity(stored.len());
        for (mut death, bytes) in stored {
            death.status = statuses.of(&death.locator.cell).status(
                bloom_filter::hash(&death.id),
                death.dead_at.timestamp_micros(),
                death.origin.replay,
            );
            let cell = self.cells.get(environment, &death.locator.cell)?;
            let mapping = &cell.source.mapping;
            let stored = Record::parse(&bytes, mapping).ok_or_else(changed)?;
            let view = self.join.found(cell).view(&stored, mapping);
            let record = view.as_ref().map(|view| stored.viewed(view, mapping)).unwrap_or(stored);
            let masked = if exposure == Exposure::Masked { self.masks.record(&record) } else { None };
            records.push(match masked {
                Some(masked) => {
                    let masked = record.reread(&masked, mapping);
                    (death.with_values_of(&masked), TaskRecord { masked: true, ..masked.to_task_record() })
                }
                None => (death, record.to_task_record()),
            });
        }
        Ok(records)
    }

    /// One answer for each locator, in order. A broker's message is sent in preference to the payload.
    pub async fn parcels(&self, environment: &str, locators: &[Locator], kind: BodyKind) -> Vec<Result<Parcel>> {
        let unpack = |found: Result<(Death, Bytes)>| {
            let (death, bytes) = found?;
            if death.origin.message.is_none() {
                return Ok(Parcel { death, body: bytes, original: None, removed_headers: Vec::new(), warning: None });
            }
            let mapping = self.mapping(environment, &death.locator)?;
            let Outbound { body, message, removed_headers, warning } =
                Record::parse(&bytes, mapping).ok_or_else(changed)?.outbound(kind, mapping)?;
            Ok(Parcel { death, body: body.into(), original: message, removed_headers, warning })
        };
        self.stored(environment, locators, kind).await.into_iter().map(unpack).collect()
    }

    /// Each locator's message as its broker held it, in order.
    pub async fn messages(&self, environment: &str, locators: &[Locator]) -> Result<Vec<BrokerMessage>> {
        let message = |found: Result<(Death, Bytes)>| {
            let (death, bytes) = found?;
            let record = Record::parse(&bytes, self.mapping(environment, &death.locator)?).ok_or_else(changed)?;
            let is_whole = |message: &BrokerMessage| message.body.is_none() || message.body_bytes().is_some();
            record.message().filter(is_whole).ok_or_else(|| Error::invalid("A record's `message` is lost or damaged."))
        };
        self.stored(environment, locators, BodyKind::Record).await.into_iter().map(message).collect()
    }

    fn mapping(&self, environment: &str, locator: &Locator) -> Result<&Mapping> {
        Ok(&self.cells.get(environment, &locator.cell)?.source.mapping)
    }

    /// The original bytes and unmasked fields for each locator, in order. A task from a broker yields its whole record.
    pub(super) async fn stored(
        &self,
        environment: &str,
        locators: &[Locator],
        kind: BodyKind,
    ) -> Vec<Result<(Death, Bytes)>> {
        let mut by_object: BTreeMap<_, HashSet<(u32, u64)>> = BTreeMap::new();
        for locator in locators {
            by_object
                .entry((locator.cell.as_str(), locator.object.as_str()))
                .or_default()
                .insert((locator.offset, locator.digest));
        }
        let reads = by_object.iter().map(|(&(cell, object), places)| async move {
            ((cell, object), self.read(environment, cell, object, places, kind).await)
        });
        let reads = stream::iter(reads.collect::<Vec<_>>()).buffer_unordered(CONCURRENT_OBJECTS);
        let objects: HashMap<_, _> = reads.collect().await;
        let pick = |locator: &Locator| {
            let found = objects[&(locator.cell.as_str(), locator.object.as_str())].as_ref().map_err(Error::clone)?;
            found.get(&(locator.offset, locator.digest)).cloned().ok_or_else(changed)
        };
        locators.iter().map(pick).collect()
    }

    async fn read(
        &self,
        environment: &str,
        cell: &str,
        object: &str,
        places: &HashSet<(u32, u64)>,
        kind: BodyKind,
    ) -> Result<HashMap<(u32, u64), (Death, Bytes)>> {
        let cell = self.cells.get(environment, cell)?;
        let object = cell.source.store.find(object).await?;
        let digests = Arc::new(places.iter().map(|(_, digest)| *digest).collect());
        let takes_payloads = kind == BodyKind::Payload && self.masks.is_empty();
        let blank = Wanted { places: Arc::new(places.clone()), digests, takes_payloads, found: Vec::new() };
        let (Wanted { found, .. }, counted) = self.fold_object(cell, &object, blank).await?;
        let place_of = |death: &Death| (death.locator.offset, death.locator.digest);
        let mut bodies = HashMap::default();
        let mut unread = Vec::new();
        for (death, payload) in found {
            match payload {
                Some(payload) => _ = bodies.insert(place_of(&death), (death, payload)),
                None => unread.push(death),
            }
        }
        if unread.is_empty() {
            return Ok(bodies);
        }
        let records = self.whole_records(cell, &object, &unread, &counted).await?;
        let mapping = &cell.source.mapping;
        let errors = self.join.found(cell);
        for (death, bytes) in unread.into_iter().zip(records) {
            let stored = Record::parse(&bytes, mapping).ok_or_else(changed)?;
            let is_whole = kind == BodyKind::Record || death.origin.message.is_some();
            let body = if is_whole { bytes.clone() } else { stored.plain_body(mapping).into() };
            let view = errors.view(&stored, mapping);
            let record = view.as_ref().map(|view| stored.viewed(view, mapping)).unwrap_or(stored);
            bodies.insert(place_of(&death), (death.with_values_of(&record), body));
        }
        Ok(bodies)
    }

    async fn whole_records(
        &self,
        cell: &Cell,
        object: &Object,
        deaths: &[Death],
        counted: &CountedObject,
    ) -> Result<Vec<Bytes>> {
        let range = |death: &Death| {
            u64::from(death.locator.offset)..u64::from(death.locator.offset) + death.record_bytes as u64
        };
        let ranges: Vec<_> = deaths.iter().map(range).collect();
        let records = if counted.stored_as_is {
            cell.source.store.fetch_ranges(object, &ranges).await?
        } else if cell.source.addressing != Addressing::TextOffset {
            let text = self.raw_text(cell, object, counted).await?;
            let mapping = cell.source.mapping.clone();
            let digests = Vec::from_iter(deaths.iter().map(|death| death.locator.digest));
            on_cpu(move || {
                let records = Records::new(&text, &mapping).flatten();
                let all: HashMap<_, _> = records.map(|(_, record)| (record.digest(), record.bytes)).collect();
                digests
                    .iter()
                    .map(|digest| Bytes::copy_from_slice(all.get(digest).copied().unwrap_or_default()))
                    .collect()
            })
            .await
        } else if counted.text_bytes > LARGEST_KEPT_TEXT {
            let parts = self.fetcher.decode(cell, object, move |stored| text_in(stored, &ranges)).await?;
            parts.into_iter().map(Into::into).collect()
        } else {
            let text = self.raw_text(cell, object, counted).await?;
            let copy =
                |range: &Range<u64>| text.get(range.start as usize..range.end as usize).map(Bytes::copy_from_slice);
            ranges.iter().map(|range| copy(range).unwrap_or_default()).collect()
        };
        // The object may have been replaced since it was decoded.
        let is_intact = deaths.iter().zip(&records).all(|(death, bytes)| xxh64(bytes, 0) == death.locator.digest);
        if is_intact { Ok(records) } else { Err(changed()) }
    }

    async fn raw_text(&self, cell: &Cell, object: &Object, counted: &CountedObject) -> Result<Bytes> {
        let length = counted.text_bytes;
        let load = self.fetcher.decode(cell, object, move |stored| text_up_to(stored, length).into());
        self.objects.raw.get_or_insert_async(&Key::new(cell, object, 0), load).await
    }
}

/// The tasks of one object that are looked up.
#[derive(Clone)]
struct Wanted {
    /// Offsets with their digests.
    places: Arc<HashSet<(u32, u64)>>,
    digests: Arc<HashSet<u64>>,
    takes_payloads: bool,
    /// Each with its payload, where that is all that is sent and a segment holds it as it is stored.
    found: Vec<(Death, Option<Bytes>)>,
}

impl Fold for Wanted {
    fn needs_texts(&self, part: &Part) -> bool {
        part.segment.rows.iter().any(|row| self.digests.contains(&row.digest))
    }

    fn visit(&mut self, part: &Part) {
        let segment = &*part.segment;
        for (row, details) in segment.rows.iter().zip(&segment.details) {
            if self.places.contains(&(details.offset, row.digest)) {
                let is_body =
                    self.takes_payloads && !segment.has_encoded_payloads && segment.origin(row).message.is_none();
                self.found
                    .push((part.death(row), is_body.then(|| Bytes::copy_from_slice(segment.payload(row).as_bytes()))));
            }
        }
    }

    fn merge(&mut self, other: Self) {
        self.found.extend(other.found);
    }
}

pub(super) fn changed() -> Error {
    Error::not_found("The task's object has changed since it was listed. Look the task up again.")
}
