//! Fetches and decodes each version of an object once, within a memory budget.

use std::{hash::Hash, sync::Arc};

use bytes::Bytes;
use dlqx_cell::{Cell, CellId, on_cpu, source::Object};
use dlqx_model::{Error, ErrorKind, Result};
use dlqx_records::{LARGEST_TEXT, text_up_to};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::Cache, sync::DefaultLifecycle};
use tokio::sync::Semaphore;

use super::{
    builder::Reader,
    segment::{Depth, Segment},
};
use crate::Engine;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    cell: CellId,
    object: Arc<str>,
    version: Arc<str>,
    size: u64,
    /// The reader's.
    revision: u64,
}

fn key(cell: &Cell, object: &Object, revision: u64) -> Key {
    Key { cell: cell.id(), object: object.name.clone(), version: object.version.clone(), size: object.size, revision }
}

pub(crate) struct ObjectCache {
    segments: Cache<Key, Arc<Segment>, Memory>,
    /// The text of the last few objects that whole records were read from.
    texts: Cache<Key, Bytes, Memory>,
    /// In KiB, for the objects that are being fetched and decoded.
    decode_room: Arc<Semaphore>,
    decode_budget: u32,
}

#[derive(Clone)]
struct Memory;

impl Weighter<Key, Arc<Segment>> for Memory {
    fn weight(&self, _: &Key, segment: &Arc<Segment>) -> u64 {
        segment.weight
    }
}

impl Weighter<Key, Bytes> for Memory {
    fn weight(&self, _: &Key, text: &Bytes) -> u64 {
        text.len() as u64 + 256
    }
}

impl Engine {
    /// The decoded object. Callers that ask for the same one at once share one fetch.
    pub(crate) async fn segment(&self, cell: &Cell, object: &Object, depth: Depth) -> Result<Arc<Segment>> {
        self.join.read_kept(cell, None).await;
        let reader = self.reader(cell, depth);
        let key = key(cell, object, reader.revision(&object.name));
        loop {
            let (reader, name) = (reader.clone(), object.name.clone());
            let load = self.objects.load(cell, object, move |stored| Arc::new(reader.segment(&name, stored)));
            let segment = self.objects.segments.get_or_insert_async(&key, load).await?;
            if segment.depth >= depth {
                return Ok(segment);
            }
            self.objects.segments.remove_if(&key, |kept| kept.depth < depth);
        }
    }
}

impl ObjectCache {
    pub fn new(budget: u64) -> Self {
        let decode_budget = (budget / 32 / 1024).clamp(1, u32::MAX.into()) as u32;
        Self {
            segments: bounded(budget / 4 * 3, Memory),
            texts: bounded(budget / 16, Memory),
            decode_room: Arc::new(Semaphore::new(decode_budget as usize)),
            decode_budget,
        }
    }

    pub fn cached(&self, cell: &Cell, object: &Object, reader: &Reader) -> Option<Arc<Segment>> {
        self.segments
            .get(&key(cell, object, reader.revision(&object.name)))
            .filter(|segment| segment.depth >= reader.depth)
    }

    pub async fn text(&self, cell: &Cell, object: &Object, length: u64) -> Result<Bytes> {
        let load = self.load(cell, object, move |stored| text_up_to(stored, length).into());
        self.texts.get_or_insert_async(&key(cell, object, 0), load).await
    }

    pub async fn load<T: Send + 'static>(
        &self,
        cell: &Cell,
        object: &Object,
        decode: impl FnOnce(&[u8]) -> T + Send + 'static,
    ) -> Result<T> {
        if object.size > LARGEST_TEXT {
            return Err(Error::new(ErrorKind::TooLarge, "It is over the limit of 2 GiB for one object. Split it."));
        }
        // An object that needs more than the whole room is decoded alone.
        let needed = (object.size / 1024).clamp(1, self.decode_budget.into()) as u32;
        let room = self.decode_room.clone().acquire_many_owned(needed).await;
        let room = room.map_err(|error| Error::unavailable(error.to_string()))?;
        let stored = cell.source.store.fetch(object).await?;
        Ok(on_cpu(move || {
            let _room = room;
            decode(&stored)
        })
        .await)
    }
}

pub(crate) fn bounded<K: Eq + Hash, T: Clone, W: Weighter<K, T> + Clone>(bytes: u64, weighter: W) -> Cache<K, T, W> {
    // One shard, because an item larger than its shard is never kept and one object may be most of the budget.
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(10_000).weight_capacity(bytes).build();
    let options = options.expect("both capacities are set");
    Cache::with_options(options, weighter, DefaultHashBuilder::default(), DefaultLifecycle::default())
}
