//! Keeps decoded objects within a memory budget: their counting parts first, and their texts in the room that is left.

use std::{
    hash::Hash,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
};

use bytes::Bytes;
use dlqx_cell::{Cell, CellId, source::Object};
use quick_cache::{DefaultHashBuilder, OptionsBuilder, Weighter, sync::Cache, sync::DefaultLifecycle};

use super::{
    counting_part::CountedObject,
    segment::{Depth, Segment},
};

/// Of the budget, in hundredths. The rest is for objects on their way in, and for answers.
const DECODED_SHARE: u64 = 75;
const MOST_COUNTING_SHARE: u64 = 68;
const RAW_SHARE: u64 = 6;
/// A command asks a few questions and ends, so texts that none of them needs would only take memory.
const READ_AHEAD_OF_A_COMMAND: u64 = 64 << 20;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Key {
    pub cell: CellId,
    pub object: Arc<str>,
    pub version: Arc<str>,
    pub size: u64,
    /// The reader's.
    pub revision: u64,
}

impl Key {
    pub fn new(cell: &Cell, object: &Object, revision: u64) -> Self {
        Self {
            cell: cell.id(),
            object: object.name.clone(),
            version: object.version.clone(),
            size: object.size,
            revision,
        }
    }
}

pub(crate) struct ObjectCache {
    counted: Cache<Key, Arc<CountedObject>, Memory>,
    /// By their place in the object.
    pieces: Cache<(Key, usize), Arc<Segment>, Memory>,
    /// The text of the last few objects that whole records were read from.
    pub raw: Cache<Key, Bytes, Memory>,
    /// For the counting parts and the texts together.
    room: u64,
    /// So many bytes of texts are kept that no question has asked for yet.
    read_ahead: AtomicU64,
}

#[derive(Clone)]
pub(crate) struct Memory;

/// With its key.
const ENTRY_BYTES: u64 = 256;

impl Weighter<Key, Arc<CountedObject>> for Memory {
    fn weight(&self, _: &Key, object: &Arc<CountedObject>) -> u64 {
        object.weight + ENTRY_BYTES
    }
}

impl Weighter<(Key, usize), Arc<Segment>> for Memory {
    fn weight(&self, _: &(Key, usize), segment: &Arc<Segment>) -> u64 {
        segment.text_weight + ENTRY_BYTES
    }
}

impl Weighter<Key, Bytes> for Memory {
    fn weight(&self, _: &Key, text: &Bytes) -> u64 {
        text.len() as u64 + ENTRY_BYTES
    }
}

impl ObjectCache {
    pub fn new(budget: u64) -> Self {
        let share = |hundredths| budget / 100 * hundredths;
        Self {
            counted: bounded(share(MOST_COUNTING_SHARE), Memory),
            pieces: bounded(share(DECODED_SHARE), Memory),
            raw: bounded(share(RAW_SHARE), Memory),
            room: share(DECODED_SHARE),
            read_ahead: READ_AHEAD_OF_A_COMMAND.into(),
        }
    }

    pub fn read_ahead_while_there_is_room(&self) {
        self.read_ahead.store(u64::MAX, Relaxed);
    }

    pub fn counted(&self, key: &Key) -> Option<Arc<CountedObject>> {
        self.counted.get(key)
    }

    pub fn keep_counted(&self, key: Key, object: Arc<CountedObject>) {
        self.counted.insert(key, object);
        self.pieces.set_capacity(self.room.saturating_sub(self.counted.weight()));
    }

    pub fn piece(&self, key: &Key, place: usize, depth: Depth) -> Option<Arc<Segment>> {
        self.pieces.get(&(key.clone(), place)).filter(|segment| segment.depth >= depth)
    }

    /// One that was not asked for pushes no other out.
    pub fn keep_piece(&self, key: &Key, place: usize, segment: &Arc<Segment>, is_asked_for: bool) {
        let room = self.pieces.capacity().min(self.read_ahead.load(Relaxed));
        if is_asked_for || self.pieces.weight() + segment.text_weight <= room {
            self.pieces.insert((key.clone(), place), segment.clone());
        }
    }

    pub fn has_texts(&self, key: &Key) -> bool {
        let has_piece = |place| self.pieces.contains_key(&(key.clone(), place));
        self.counted.peek(key).is_some_and(|object| (0..object.pieces.len()).all(has_piece))
    }
}

pub(crate) fn bounded<K: Eq + Hash, T: Clone, W: Weighter<K, T> + Clone>(bytes: u64, weighter: W) -> Cache<K, T, W> {
    // One shard, because an item larger than its shard is never kept and one object may be most of the budget.
    let options = OptionsBuilder::new().shards(1).estimated_items_capacity(10_000).weight_capacity(bytes).build();
    let options = options.expect("both capacities are set");
    Cache::with_options(options, weighter, DefaultHashBuilder::default(), DefaultLifecycle::default())
}
