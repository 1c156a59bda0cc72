//! Reading a source: its records come in objects, each of which is listed under a name and a version.
//!
//! A store whose contents change gives an object a new version whenever its text would differ, and addresses by task id.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_model::{Result, Time, TimeRange};

/// Reading changes nothing in the store.
#[async_trait]
pub trait Store: Send + Sync {
    /// Every object that is filed under a time in the range. Listing more than that costs only time.
    async fn list(&self, range: TimeRange) -> Result<Listing>;

    /// The current version of an object. `name` may come from a client, and must not reach outside the source.
    async fn find(&self, name: &str) -> Result<Object>;

    /// The object's records as JSON text, which may be compressed. One in cold storage fails as a `Conflict`.
    async fn fetch(&self, object: &Object) -> Result<Bytes>;

    /// Parts of an object. A part that lies past its end comes back empty.
    async fn fetch_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let whole = self.fetch(object).await?;
        let part = |range: &Range<u64>| whole.get(range.start as usize..range.end as usize).unwrap_or_default();
        Ok(ranges.iter().map(|range| whole.slice_ref(part(range))).collect())
    }

    /// Whether `fetch_ranges` fetches no more than it is asked for, so that a large object can be read in parts.
    fn has_ranges(&self) -> bool {
        false
    }

    /// Names the store for every process and for good, if an object's version always stands for the same bytes.
    /// Only then may what was decoded of it be kept on disk.
    fn lasting_name(&self) -> Option<String> {
        None
    }

    /// The closest time that has data which a listing of the range leaves out, if the store can tell without a fetch.
    async fn nearest_outside(&self, _range: TimeRange) -> Option<Time> {
        None
    }
}

pub struct Listing {
    /// Late objects first, which lets a page of the newest tasks pass over the rest quickly.
    pub objects: Vec<Object>,
    pub unlisted: Vec<Unlisted>,
    /// When the listing began.
    pub made_at: Time,
    /// The store has nothing else, so there is no need to look outside the range.
    pub is_whole: bool,
}

impl Listing {
    /// Names must sort in the order of time, as far as they tell one.
    pub fn new(mut objects: Vec<Object>, unlisted: Vec<Unlisted>, made_at: Time) -> Self {
        objects.sort_by(|a, b| b.name.cmp(&a.name));
        Self { objects, unlisted, made_at, is_whole: false }
    }
}

/// A part of the source that could not be listed.
pub struct Unlisted {
    pub name: String,
    pub cause: String,
}

/// One version of one object.
#[derive(Clone, Debug)]
pub struct Object {
    /// Relative to the source; empty when the source is this one file.
    pub name: Arc<str>,
    /// Opaque to all but the store.
    pub version: Arc<str>,
    /// In bytes, as fetched. Objects are admitted to be decoded by it.
    pub size: u64,
    pub is_size_guessed: bool,
    pub modified: Time,
}

/// What the offset in a task's locator is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Addressing {
    /// Where its record starts in the object's text.
    TextOffset,
    /// Its `stream_offset` within a block of so many. That stays when retention takes the start of the block.
    StreamOffset { block: u64 },
    /// A hash of its id and its time of death. That stays whatever becomes of the object's other records.
    TaskId,
}
