//! A dead set as a store. Its objects are spans of time, such as `2026-12-01T10:00:00.128Z+4096ms`, that hold the jobs
//! which are dead and those which we have retried. So a retry changes no object.

use std::{
    collections::BTreeMap,
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

use async_trait::async_trait;
use bytes::Bytes;
use chrono::{SecondsFormat, Utc};
use dlqx_cell::{
    destination::DeathId,
    source::{Fate, Listing, Object, ReportDeadSet, Store, Unlisted},
};
use dlqx_model::{DeadSetState, Error, Result, Time, TimeRange, time::from_micros};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{DeadSet, Entry, Job, index::Index, kept::Kept};

/// A span is halved until it has no more.
const JOBS_IN_AN_OBJECT: usize = 512;
/// In microseconds: a power of two of milliseconds, which reaches past the year 9999.
const ALL_TIME: Range<i64> = 0..1000 << 48;
pub(super) const JOBS_A_REQUEST: usize = 128;
const FATES_A_REQUEST: usize = 500;
/// A guess, by which objects are admitted to be decoded.
const BYTES_A_JOB: u64 = 4096;
/// Of the newest records, so that one new death does not fetch its object's other jobs again.
const BYTES_REMEMBERED: usize = 4 << 20;
/// For looking up a task that was listed before.
pub(super) const RECENT: Duration = Duration::from_secs(1);

/// Its time in microseconds, and its job's id.
pub(super) type Death = (i64, Arc<str>);

pub(super) struct DeadSetStore {
    pub set: Arc<dyn DeadSet>,
    pub kept: Option<Kept>,
    /// With when its last refresh began.
    index: tokio::sync::Mutex<(Option<Instant>, Index)>,
    newest: Mutex<Newest>,
}

#[derive(Default)]
struct Newest {
    records: BTreeMap<Death, Bytes>,
    bytes: usize,
}

impl Entry {
    pub(super) fn death(&self) -> Death {
        (self.dead_at, self.id.clone())
    }
}

impl DeadSetStore {
    pub fn new(set: Arc<dyn DeadSet>, kept: Option<Kept>) -> Self {
        Self { set, kept, index: Default::default(), newest: Mutex::default() }
    }

    /// As of no longer ago than `max_age`.
    pub async fn index(&self, max_age: Duration) -> Result<Index> {
        let asked_at = Instant::now();
        let mut known = self.index.lock().await;
        if known.0.is_none_or(|began| began + max_age < asked_at) {
            let began = Instant::now();
            let index = known.1.refreshed(&*self.set).await?;
            // Second, since a job is kept before it leaves the set.
            if let Some(kept) = &self.kept {
                kept.refresh().await?;
            }
            *known = (Some(began), index);
        }
        Ok(known.1.clone())
    }

    pub async fn read(&self, entries: &[Entry]) -> Result<Vec<Option<Job>>> {
        let mut jobs = Vec::with_capacity(entries.len());
        for entries in entries.chunks(JOBS_A_REQUEST) {
            jobs.extend(self.set.read(entries).await?);
        }
        Ok(jobs)
    }

    /// In order.
    fn deaths(&self, index: &Index, micros: Range<i64>) -> Vec<Death> {
        let entries = index.entries();
        let [start, end] =
            [micros.start, micros.end].map(|bound| entries.partition_point(|entry| entry.dead_at < bound));
        let mut deaths: Vec<_> = entries[start..end].iter().map(Entry::death).collect();
        deaths.extend(self.kept.iter().flat_map(|kept| kept.deaths(micros.clone())));
        deaths.sort();
        deaths.dedup();
        deaths
    }

    fn newest(&self) -> MutexGuard<'_, Newest> {
        self.newest.lock().expect("nothing panics under this lock")
    }
}

impl Newest {
    fn add(&mut self, death: Death, record: Bytes) {
        self.bytes += record.len();
        self.bytes -= self.records.insert(death, record).map_or(0, |replaced| replaced.len());
        while self.bytes > BYTES_REMEMBERED
            && let Some((_, oldest)) = self.records.pop_first()
        {
            self.bytes -= oldest.len();
        }
    }
}

#[async_trait]
impl Store for DeadSetStore {
    async fn list(&self, range: TimeRange) -> Result<Listing> {
        let made_at = Utc::now();
        let deaths = self.deaths(&self.index(Duration::ZERO).await?, ALL_TIME);
        let mut objects = Vec::new();
        split(ALL_TIME, &deaths, &range.micros(), &mut objects);
        let damaged = self.kept.iter().flat_map(Kept::damaged);
        let cause = "It is damaged, so some jobs that were retried are missing. Remove it.";
        Ok(Listing::new(objects, damaged.map(|name| Unlisted { name, cause: cause.to_owned() }).collect(), made_at))
    }

    async fn find(&self, name: &str) -> Result<Object> {
        let span = span_of(name)?;
        Ok(object(&span, &self.deaths(&self.index(RECENT).await?, span.clone())))
    }

    async fn fetch(&self, object: &Object) -> Result<Bytes> {
        let index = self.index(Duration::from_secs(3600)).await?;
        let deaths = self.deaths(&index, span_of(&object.name)?);
        let remembered = |death: &Death| Some((death.clone(), self.newest().records.get(death)?.clone()));
        let mut records: BTreeMap<_, _> = deaths.iter().filter_map(remembered).collect();
        let missing = |records: &BTreeMap<_, _>| {
            Vec::from_iter(deaths.iter().filter(|death| !records.contains_key(*death)).cloned())
        };

        let entries: Vec<_> = missing(&records).iter().filter_map(|(at, id)| index.find(*at, id)).cloned().collect();
        for (entry, job) in entries.iter().zip(self.read(&entries).await?) {
            if let Some(job) = job {
                self.newest().add(entry.death(), job.record.clone());
                records.insert(entry.death(), job.record);
            }
        }
        if let Some(kept) = &self.kept {
            records.extend(kept.records(&missing(&records)));
            if records.len() < deaths.len() {
                // Another process may have retried them just now.
                kept.refresh().await?;
                records.extend(kept.records(&missing(&records)));
            }
        }
        Ok(Vec::from_iter(records.into_values()).join(&b'\n').into())
    }

    async fn nearest_outside(&self, range: TimeRange) -> Option<Time> {
        let deaths = self.deaths(&self.index(RECENT).await.ok()?, ALL_TIME);
        let outside = deaths.into_iter().filter(|(at, _)| !range.micros().contains(at));
        outside.map(|(at, _)| from_micros(at)).min_by_key(|time| range.distance_to(*time))
    }
}

#[async_trait]
impl ReportDeadSet for DeadSetStore {
    async fn state(&self) -> Result<DeadSetState> {
        let index = self.index(Duration::ZERO).await?;
        let entries = index.entries();
        let retention = self.set.retention(entries.last()).await?;
        let oldest = entries.first().map(|entry| from_micros(entry.dead_at));
        Ok(DeadSetState {
            depth: entries.len() as u64,
            oldest,
            expires_at: oldest.zip(retention.max_age).and_then(|(time, age)| time.checked_add_signed(age)),
            retention: retention.in_words,
        })
    }

    async fn fates(&self, deaths: &[DeathId]) -> Result<Vec<Fate>> {
        let mut fates = Vec::with_capacity(deaths.len());
        for deaths in deaths.chunks(FATES_A_REQUEST) {
            fates.extend(self.set.fates(deaths).await?);
        }
        Ok(fates)
    }
}

/// `deaths` are those of the span.
fn split(span: Range<i64>, deaths: &[Death], wanted: &Range<i64>, objects: &mut Vec<Object>) {
    let (Some((first, _)), Some((last, _))) = (deaths.first(), deaths.last()) else { return };
    if *last < wanted.start || *first >= wanted.end {
        return;
    }
    // No object is much longer than a day, so that the last hour can be read without the last year.
    let length = span.end - span.start;
    if length <= 1000 || (deaths.len() <= JOBS_IN_AN_OBJECT && length <= 1000 << 27) {
        return objects.push(object(&span, deaths));
    }
    let middle = span.start + length / 2;
    let (early, late) = deaths.split_at(deaths.partition_point(|(at, _)| *at < middle));
    split(span.start..middle, early, wanted, objects);
    split(middle..span.end, late, wanted, objects);
}

fn object(span: &Range<i64>, deaths: &[Death]) -> Object {
    let start = from_micros(span.start).to_rfc3339_opts(SecondsFormat::Millis, true);
    let version = deaths.iter().fold(0, |hash, (at, id)| xxh3_64_with_seed(id.as_bytes(), hash ^ *at as u64));
    Object {
        name: format!("{start}+{}ms", (span.end - span.start) / 1000).into(),
        version: format!("{version:016x}").into(),
        size: deaths.len() as u64 * BYTES_A_JOB,
        is_size_guessed: true,
        modified: from_micros(deaths.last().map_or(span.start, |(at, _)| *at)),
    }
}

fn span_of(name: &str) -> Result<Range<i64>> {
    let parse = || {
        let (start, length) = name.strip_suffix("ms")?.rsplit_once('+')?;
        let start = start.parse::<Time>().ok()?.timestamp_micros();
        let length = length.parse::<u32>().ok().filter(|length| *length <= 1 << 27)?;
        Some(start..start + i64::from(length) * 1000)
    };
    parse().ok_or_else(|| Error::not_found(format!("{name:?} is not an object of this store.")))
}
