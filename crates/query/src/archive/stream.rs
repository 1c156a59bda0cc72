//! A stream as an archive whose objects are blocks of offsets, such as `dead-0/4096`.

use std::{collections::HashMap, ops::Range, sync::Arc};

use bytes::Bytes;
use chrono::Utc;
use dlqx_connectors::Stream;
use dlqx_model::{Error, PartitionState, Result, Time};
use futures::future::{join_all, try_join_all};
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Object, listing::Children};
use crate::scan::on_cpu;

pub(crate) const BLOCK: u64 = 4096;
/// A guess, by which blocks are admitted to be decoded.
const BYTES_A_MESSAGE: u64 = 256;

/// Where reading begins in each partition.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(untagged, expecting = "\"first\", \"last\", an offset, or a time in quotes such as \"2026-12-01T10:00:00Z\"")]
pub enum Start {
    #[default]
    #[serde(skip)]
    Unset,
    Offset(u64),
    End(End),
    Time(Time),
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum End {
    First,
    Last,
}

pub(super) struct Blocks {
    pub stream: Arc<dyn Stream>,
    start: Start,
    /// By partition, as of the first look, so that `last` does not move on.
    starts: Mutex<HashMap<String, u64>>,
    /// The text of each partition's unfinished block, so that only its new offsets are fetched.
    tails: Mutex<HashMap<String, (Range<u64>, Bytes)>>,
}

impl Blocks {
    pub fn new(stream: Arc<dyn Stream>, start: Start) -> Self {
        Self { stream, start, starts: Mutex::default(), tails: Mutex::default() }
    }

    /// A message may die long before it arrives, but not after, so only the start can be pruned.
    pub async fn list(&self, since: Time) -> Result<Children> {
        let (partitions, mut children) = (self.stream.partitions().await?, Children::default());
        let answers =
            join_all(Vec::from_iter(partitions.iter().map(|partition| self.readable(partition, Some(since))))).await;
        if let Some(Err(error)) = answers.first().filter(|_| answers.iter().all(Result::is_err)) {
            return Err(error.clone());
        }
        for (partition, answer) in partitions.into_iter().zip(answers) {
            match answer {
                // From one message earlier, which tells an empty range where the nearest data is.
                Ok((offsets, since)) => children.objects.extend(
                    (since.saturating_sub(1).max(offsets.start) / BLOCK..offsets.end.div_ceil(BLOCK))
                        .filter_map(|block| object(&partition, block * BLOCK, &offsets)),
                ),
                Err(error) => children.problems.push((partition, error.message)),
            }
        }
        Ok(children)
    }

    /// `name` may come from a client, which must not reach another stream by it.
    pub async fn find(&self, name: &str) -> Result<Option<Object>> {
        let Some((partition, Ok(block))) =
            name.rsplit_once('/').map(|(partition, block)| (partition, block.parse::<u64>()))
        else {
            return Ok(None);
        };
        let is_known = self.starts.lock().await.contains_key(partition);
        if block % BLOCK != 0 || !(is_known || self.stream.partitions().await?.iter().any(|own| own == partition)) {
            return Ok(None);
        }
        Ok(object(partition, block, &self.readable(partition, None).await?.0))
    }

    pub async fn fetch(&self, object: &Object) -> Result<Bytes> {
        let ends = object.version.split_once("..").and_then(|(start, end)| start.parse().ok().zip(end.parse().ok()));
        let ((partition, _), (start, end)) = object.name.rsplit_once('/').zip(ends).expect("the object is a block");
        let known = self
            .tails
            .lock()
            .await
            .get(partition)
            .filter(|(known, _)| known.start == start && known.end <= end)
            .cloned();
        let (from, known) = known.map_or((start, Bytes::new()), |(known, text)| (known.end, text));
        let text = if from < end { self.lines(partition, from..end, known.to_vec()).await?.0.into() } else { known };
        if end % BLOCK != 0 {
            self.tails.lock().await.insert(partition.to_owned(), (start..end, Bytes::clone(&text)));
        }
        Ok(text)
    }

    pub async fn states(&self) -> Result<Vec<PartitionState>> {
        let state = async |name: String| {
            let (offsets, retention) =
                (self.stream.bounds(&name, None).await?.offsets, self.stream.retention(&name).await);
            let first = offsets.start..offsets.start + 1;
            let oldest = if offsets.is_empty() { None } else { self.lines(&name, first, Vec::new()).await?.1 };
            let expires_at = oldest.zip(retention.max_age).and_then(|(time, age)| time.checked_add_signed(age));
            let (first_offset, next_offset, retention) = (offsets.start, offsets.end, retention.in_words);
            Ok::<_, Error>(PartitionState { name, first_offset, next_offset, oldest, expires_at, retention })
        };
        try_join_all(Vec::from_iter(self.stream.partitions().await?.into_iter().map(state))).await
    }

    /// Appends to `text`. Also returns when the first of them died.
    async fn lines(&self, partition: &str, offsets: Range<u64>, mut text: Vec<u8>) -> Result<(Vec<u8>, Option<Time>)> {
        let letters = self.stream.read(partition, offsets).await?;
        Ok(on_cpu(move || {
            let times =
                Vec::from_iter(letters.into_iter().map(|letter| letter.write_record(Time::default(), &mut text)));
            (text, times.first().copied())
        })
        .await)
    }

    /// The offsets from the configured start on, and the first that may have arrived since then.
    async fn readable(&self, partition: &str, since: Option<Time>) -> Result<(Range<u64>, u64)> {
        let bounds = self.stream.bounds(partition, since).await?;
        let pinned = self.starts.lock().await.get(partition).copied();
        let start = match (pinned, self.start) {
            (Some(offset), _) | (_, Start::Offset(offset)) => offset,
            (_, Start::Unset | Start::End(End::First)) => 0,
            (_, Start::End(End::Last)) => bounds.offsets.end.saturating_sub(1),
            (_, Start::Time(time)) => self.stream.bounds(partition, Some(time)).await?.since,
        };
        self.starts.lock().await.insert(partition.to_owned(), start);
        Ok((start.max(bounds.offsets.start)..bounds.offsets.end, bounds.since))
    }
}

fn object(partition: &str, block: u64, offsets: &Range<u64>) -> Option<Object> {
    let (start, end) = (block.max(offsets.start), block.saturating_add(BLOCK).min(offsets.end));
    (start < end).then(|| Object {
        name: format!("{partition}/{block}").into(),
        version: format!("{start}..{end}").into(),
        size: (end - start) * BYTES_A_MESSAGE,
        modified: Utc::now(),
    })
}
