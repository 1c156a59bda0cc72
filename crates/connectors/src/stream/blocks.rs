//! A stream as a store whose objects are blocks of offsets, such as `dead-0/4096`, written out as records.

use std::{collections::HashMap, ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::Utc;
use dlqx_cell::{
    on_cpu,
    source::{Listing, Object, ReportPartitions, Store, Unlisted},
};
use dlqx_model::{Error, PartitionState, Result, Time, TimeRange};
use dlqx_records::Mapping;
use futures::future::{join_all, try_join_all};
use tokio::sync::Mutex;

use super::{Bounds, End, Start, Stream};

pub const BLOCK: u64 = 4096;
/// A guess, by which blocks are admitted to be decoded.
const BYTES_A_MESSAGE: u64 = 256;

pub struct Blocks {
    stream: Arc<dyn Stream>,
    start: Start,
    mapping: Arc<Mapping>,
    /// By partition, as of the first look, so that `last` does not move on.
    starts: Mutex<HashMap<String, u64>>,
    /// Each partition's unfinished block, so that only its new offsets are fetched.
    tails: Mutex<HashMap<String, Tail>>,
}

#[derive(Clone)]
struct Tail {
    offsets: Range<u64>,
    text: Bytes,
}

struct Lines {
    text: Vec<u8>,
    first_death: Option<Time>,
}

impl Blocks {
    pub(super) fn new(stream: Arc<dyn Stream>, start: Start, mapping: Arc<Mapping>) -> Self {
        Self { stream, start, mapping, starts: Mutex::default(), tails: Mutex::default() }
    }

    /// Appends the records of these offsets to `text`.
    async fn lines(&self, partition: &str, offsets: Range<u64>, mut text: Vec<u8>) -> Result<Lines> {
        let letters = self.stream.read(partition, offsets).await?;
        let mapping = self.mapping.clone();
        let write = move || {
            let mut first_death = None;
            for letter in letters {
                first_death.get_or_insert(letter.write_record(Time::default(), &mapping.conventions, &mut text));
            }
            Lines { text, first_death }
        };
        Ok(on_cpu(write).await)
    }

    /// The partition's bounds from the configured start on.
    async fn readable(&self, partition: &str, since: Option<Time>) -> Result<Bounds> {
        let bounds = self.stream.bounds(partition, since).await?;
        let pinned = self.starts.lock().await.get(partition).copied();
        let start = match (pinned, self.start) {
            (Some(offset), _) | (_, Start::Offset(offset)) => offset,
            (_, Start::Unset | Start::End(End::First)) => 0,
            (_, Start::End(End::Last)) => bounds.offsets.end.saturating_sub(1),
            (_, Start::Time(time)) => self.stream.bounds(partition, Some(time)).await?.since,
        };
        self.starts.lock().await.insert(partition.to_owned(), start);
        Ok(Bounds { offsets: start.max(bounds.offsets.start)..bounds.offsets.end, since: bounds.since })
    }

    async fn has_partition(&self, partition: &str) -> Result<bool> {
        let is_known = self.starts.lock().await.contains_key(partition);
        Ok(is_known || self.stream.partitions().await?.iter().any(|own| own == partition))
    }

    async fn state_of(&self, name: String) -> Result<PartitionState> {
        let offsets = self.stream.bounds(&name, None).await?.offsets;
        let retention = self.stream.retention(&name).await;
        let mut oldest = None;
        // Compaction and aborted transactions leave offsets without a message.
        for length in [1, BLOCK] {
            if oldest.is_none() && !offsets.is_empty() {
                oldest = self
                    .lines(&name, offsets.start..offsets.end.min(offsets.start + length), Vec::new())
                    .await?
                    .first_death;
            }
        }
        Ok(PartitionState {
            name,
            first_offset: offsets.start,
            next_offset: offsets.end,
            oldest,
            expires_at: oldest.zip(retention.max_age).and_then(|(time, age)| time.checked_add_signed(age)),
            retention: retention.in_words,
        })
    }
}

#[async_trait]
impl Store for Blocks {
    /// A message may die long before it arrives, but not after, so only the start can be pruned.
    async fn list(&self, range: TimeRange) -> Result<Listing> {
        let made_at = Utc::now();
        let partitions = self.stream.partitions().await?;
        let requests: Vec<_> =
            partitions.iter().map(|partition| self.readable(partition, Some(range.from()))).collect();
        let answers = join_all(requests).await;
        if let Some(Err(error)) = answers.first()
            && answers.iter().all(Result::is_err)
        {
            return Err(error.clone());
        }
        let revision = self.stream.revision().await;
        let mut objects = Vec::new();
        let mut unlisted = Vec::new();
        for (partition, answer) in partitions.into_iter().zip(answers) {
            match answer {
                Ok(Bounds { offsets, since }) => {
                    // From one message earlier, which tells an empty range where the nearest data is.
                    let first = since.saturating_sub(1).max(offsets.start);
                    let blocks = first / BLOCK..offsets.end.div_ceil(BLOCK);
                    objects.extend(blocks.filter_map(|block| object(&partition, block * BLOCK, &offsets, revision)));
                }
                Err(error) => unlisted.push(Unlisted { name: partition, cause: error.message }),
            }
        }
        Ok(Listing::new(objects, unlisted, made_at))
    }

    async fn find(&self, name: &str) -> Result<Object> {
        let gone = || Error::not_found(format!("{name} is no longer in the archive."));
        let (partition, block) = name.rsplit_once('/').ok_or_else(gone)?;
        let block: u64 = block.parse().map_err(|_| gone())?;
        if !block.is_multiple_of(BLOCK) || !self.has_partition(partition).await? {
            return Err(gone());
        }
        let offsets = self.readable(partition, None).await?.offsets;
        object(partition, block, &offsets, self.stream.revision().await).ok_or_else(gone)
    }

    async fn fetch(&self, object: &Object) -> Result<Bytes> {
        let (partition, offsets) = place_of(object).expect("the object is a block");
        let tail = self.tails.lock().await.get(partition).cloned();
        let known = match tail {
            Some(tail) if tail.offsets.start == offsets.start && tail.offsets.end <= offsets.end => tail,
            _ => Tail { offsets: offsets.start..offsets.start, text: Bytes::new() },
        };
        let missing = known.offsets.end..offsets.end;
        let text = if missing.is_empty() {
            known.text
        } else {
            self.lines(partition, missing, known.text.to_vec()).await?.text.into()
        };
        if !offsets.end.is_multiple_of(BLOCK) {
            self.tails.lock().await.insert(partition.to_owned(), Tail { offsets, text: text.clone() });
        }
        Ok(text)
    }
}

#[async_trait]
impl ReportPartitions for Blocks {
    async fn partitions(&self) -> Result<Vec<PartitionState>> {
        let states: Vec<_> = self.stream.partitions().await?.into_iter().map(|name| self.state_of(name)).collect();
        try_join_all(states).await
    }
}

/// The block that starts at this offset, if any of it is there. Its version starts with the offsets that it holds.
fn object(partition: &str, block: u64, offsets: &Range<u64>, revision: u64) -> Option<Object> {
    let start = block.max(offsets.start);
    let end = block.saturating_add(BLOCK).min(offsets.end);
    (start < end).then(|| Object {
        name: format!("{partition}/{block}").into(),
        version: format!("{start}..{end} {revision}").into(),
        size: (end - start) * BYTES_A_MESSAGE,
        is_size_guessed: true,
        modified: Utc::now(),
    })
}

/// The partition and the offsets of what `object` made.
fn place_of(object: &Object) -> Option<(&str, Range<u64>)> {
    let (partition, _) = object.name.rsplit_once('/')?;
    let (start, end) = object.version.split(' ').next()?.split_once("..")?;
    Some((partition, start.parse().ok()?..end.parse().ok()?))
}
