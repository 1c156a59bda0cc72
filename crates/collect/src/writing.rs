//! Writes a batch's records into the archive: an object for each hour, or more where they are large.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::Write,
};

use chrono::NaiveDate;
use dlqx_model::{Result, Time};
use flate2::{Compression, write::GzEncoder};

use crate::Pass;

/// A small body may inflate to a large record, and an object is read whole.
const MOST_TEXT: usize = 64 << 20;

#[derive(Default)]
pub(crate) struct Unwritten {
    by_hour: BTreeMap<String, Vec<u8>>,
    days: BTreeSet<NaiveDate>,
}

impl Unwritten {
    pub fn add(&mut self, dead_at: Time, line: &[u8]) {
        self.by_hour.entry(dead_at.format("dt=%F/hour=%H").to_string()).or_default().extend(line);
        self.days.insert(dead_at.date_naive());
    }

    pub fn is_full(&self) -> bool {
        self.by_hour.values().map(Vec::len).sum::<usize>() >= MOST_TEXT
    }
}

impl Pass<'_> {
    pub(crate) async fn write(&self, unwritten: Unwritten) -> Result<()> {
        let now = self.collector.clock.now();
        self.checkpoints().add_days(&Vec::from_iter(unwritten.days.iter().map(|day| (*day, now)))).await?;
        for (hour, lines) in unwritten.by_hour {
            let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
            let bytes = gzip.write_all(&lines).and_then(|()| gzip.finish()).expect("writing to memory cannot fail");
            self.collect.archive.put(&format!("{hour}/{}.jsonl.gz", self.new_name()), bytes).await?;
        }
        Ok(())
    }
}
