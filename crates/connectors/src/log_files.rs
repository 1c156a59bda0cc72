//! Logs in a file, in a folder or on S3, as a source of errors.

use std::{
    io::{self, Read},
    num::NonZero,
    sync::Arc,
};

use async_trait::async_trait;
use bytes::{Buf, Bytes};
use chrono::TimeDelta;
use dlqx_cell::source::{ErrorSource, Findings, Object, Sought, Store};
use dlqx_logs::{Matches, Search, Zone};
use dlqx_model::{
    Error, ErrorKind, Result, TimeRange,
    format::{bytes, plural},
};
use futures::{StreamExt, stream};
use tokio::runtime::Handle;

use crate::{
    ErrorsConfig,
    archive::{Archive, ArchiveConfig},
};

/// How far from a task's own times a folder that is named after a time may hold its failure.
const FILING_MARGIN: TimeDelta = TimeDelta::days(1);
const FETCHED_AT_ONCE: u64 = 8 << 20;
const MOST_FILES_AT_ONCE: usize = 8;

pub struct LogFiles {
    config: ErrorsConfig,
    zone: Zone,
    files: Arc<Archive>,
}

impl LogFiles {
    pub fn new(config: ErrorsConfig) -> Result<Self> {
        let ErrorsConfig { url, profile, region, role_arn, endpoint, .. } = config.clone();
        let archive = ArchiveConfig { url, profile, region, role_arn, endpoint, ..ArchiveConfig::default() };
        if archive.local_path().is_none() && !archive.url.starts_with("s3://") {
            return Err(Error::invalid(
                "Errors are found in a file, a folder, s3://bucket/prefix, cloudwatch://REGION/GROUP or redis://host. \
                 Check the URL's scheme.",
            ));
        }
        Ok(Self { zone: config.zone()?, files: Archive::new(archive)?, config })
    }

    fn name_of(&self, file: &str) -> String {
        if file.is_empty() { self.label() } else { format!("{}/{file}", self.label().trim_end_matches('/')) }
    }

    async fn search_file(&self, search: Arc<Search>, object: Object) -> Result<Matches> {
        let name = self.name_of(&object.name);
        let file = FileReader {
            files: self.files.clone(),
            object,
            runtime: Handle::current(),
            fetched: 0,
            unread: Bytes::new(),
        };
        let read = tokio::task::spawn_blocking(move || {
            let mut matches = Matches::default();
            if let Err(error) = search.read_file(&name, file, &mut matches) {
                matches.problems.push(format!("{name} cannot be read to its end: {error}"));
            }
            matches
        });
        read.await.map_err(|error| Error::from_typed(ErrorKind::Unavailable, error))
    }
}

#[async_trait]
impl ErrorSource for LogFiles {
    fn label(&self) -> String {
        self.config.url.clone()
    }

    fn key(&self) -> u64 {
        self.config.key()
    }

    fn id_fields(&self) -> &[String] {
        &self.config.id_fields
    }

    async fn check(&self) -> Result<String> {
        let files = self.files.list(TimeRange::EVER).await?.objects;
        let size = bytes(files.iter().map(|file| file.size).sum());
        Ok(format!("{} has {} of {size}", self.label(), plural(files.len() as u64, "file")))
    }

    async fn search(&self, tasks: Arc<[Sought]>) -> Result<Findings> {
        let wanted = || tasks.iter().filter(|task| task.is_wanted);
        let from = wanted().map(|task| task.first_known).min().unwrap_or_default() - FILING_MARGIN;
        let to = wanted().map(|task| task.not_after).max().unwrap_or_default() + FILING_MARGIN;
        let mut listing = self.files.list(TimeRange::new(from, to).unwrap_or(TimeRange::EVER)).await?;
        listing.objects.sort_by_key(|file| file.modified);
        let mut matches = Matches::default();
        matches
            .problems
            .extend(listing.unlisted.iter().map(|part| format!("{}: {}", self.name_of(&part.name), part.cause)));
        if listing.objects.is_empty() {
            matches.problems.push(format!("{} has no log of these tasks' time.", self.label()));
        }
        let search = Arc::new(Search::new(tasks.clone(), self.id_fields(), self.zone)?);
        let reads: Vec<_> = listing.objects.into_iter().map(|file| self.search_file(search.clone(), file)).collect();
        let at_once = std::thread::available_parallelism().map_or(1, NonZero::get).min(MOST_FILES_AT_ONCE);
        let mut reads = stream::iter(reads).buffered(at_once);
        while let Some(found) = reads.next().await {
            matches.merge(found?);
        }
        Ok(matches.finish())
    }
}

/// A file as far as it was listed, fetched a part at a time. Reading it blocks.
struct FileReader {
    files: Arc<Archive>,
    object: Object,
    runtime: Handle,
    fetched: u64,
    unread: Bytes,
}

impl Read for FileReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread.is_empty() && self.fetched < self.object.size {
            let part = self.fetched..self.object.size.min(self.fetched + FETCHED_AT_ONCE);
            self.fetched = part.end;
            let fetched = self.runtime.block_on(self.files.fetch_ranges(&self.object, &[part]));
            self.unread = fetched.map_err(io::Error::other)?.pop().unwrap_or_default();
        }
        (&mut self.unread).reader().read(buffer)
    }
}
