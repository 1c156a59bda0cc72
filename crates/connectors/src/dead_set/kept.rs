//! The records of the jobs that we have retried. A retry takes the dead record away, and its history must outlive that.
//!
//! They lie in the archive's `_retried` folder as gzipped JSON lines, a file for each batch.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    io::{self, Write},
    ops::Range,
    sync::{Arc, Mutex, MutexGuard},
};

use bytes::Bytes;
use chrono::Utc;
use dlqx_cell::{on_cpu, source::CollectedArchive};
use dlqx_model::{Error, Result, Time};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde::Deserialize;

use super::store::Death;

const FOLDER: &str = "_retried";

pub(super) struct Kept {
    archive: Arc<dyn CollectedArchive>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    names: HashSet<Arc<str>>,
    /// Still compressed.
    files: Vec<Bytes>,
    /// Each with the index of its file and of its line.
    deaths: BTreeMap<Death, (usize, usize)>,
    damaged: Vec<Arc<str>>,
}

#[derive(Deserialize)]
struct Head {
    id: Arc<str>,
    dead_at: Time,
}

impl Kept {
    pub fn new(archive: Arc<dyn CollectedArchive>) -> Self {
        Self { archive, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("nothing panics under this lock")
    }

    /// Reads what any process has kept since.
    pub async fn refresh(&self) -> Result<()> {
        let known = self.state().names.clone();
        let files = self.archive.read_new(FOLDER, &known).await?;
        let read = move || Vec::from_iter(files.into_iter().map(|(name, file)| (name, deaths_in(&file), file)));
        for (name, deaths, file) in on_cpu(read).await {
            self.state().add(name, file, deaths);
        }
        Ok(())
    }

    /// When this returns, the records survive a power cut.
    pub async fn keep(&self, records: &[(Death, Bytes)]) -> Result<()> {
        let file = compress(records).map_err(|error| Error::unavailable(error.to_string()))?;
        let name = format!("{}-{:016x}.jsonl.gz", Utc::now().format("%Y%m%dT%H%M%S%.3f"), rand::random::<u64>());
        self.archive.put(&format!("{FOLDER}/{name}"), file.clone()).await?;
        let deaths = records.iter().map(|(death, _)| death.clone()).collect();
        self.state().add(name.into(), file.into(), Some(deaths));
        Ok(())
    }

    pub fn deaths(&self, micros: Range<i64>) -> Vec<Death> {
        let state = self.state();
        state.deaths.range((micros.start, "".into())..(micros.end, "".into())).map(|(death, _)| death.clone()).collect()
    }

    /// The files that could not be read.
    pub fn damaged(&self) -> Vec<String> {
        self.state().damaged.iter().map(|name| format!("{}/{FOLDER}/{name}", self.archive.label())).collect()
    }

    /// Those of these deaths that are kept.
    pub fn records(&self, deaths: &[Death]) -> Vec<(Death, Bytes)> {
        let mut texts = HashMap::new();
        let mut records = Vec::new();
        for death in deaths {
            let state = self.state();
            let Some(&(index, line)) = state.deaths.get(death) else { continue };
            let file = state.files[index].clone();
            drop(state);
            let lines: &Vec<Bytes> = texts.entry(index).or_insert_with(|| lines_of(&file).unwrap_or_default());
            records.extend(lines.get(line).map(|record| (death.clone(), record.clone())));
        }
        records
    }
}

impl State {
    fn add(&mut self, name: Arc<str>, file: Bytes, deaths: Option<Vec<Death>>) {
        if !self.names.insert(name.clone()) {
            return;
        }
        let Some(deaths) = deaths else { return self.damaged.push(name) };
        let index = self.files.len();
        self.files.push(file);
        self.deaths.extend(deaths.into_iter().enumerate().map(|(line, death)| (death, (index, line))));
    }
}

fn compress(records: &[(Death, Bytes)]) -> io::Result<Vec<u8>> {
    let mut file = GzEncoder::new(Vec::new(), Compression::new(2));
    for (_, record) in records {
        file.write_all(record)?;
        file.write_all(b"\n")?;
    }
    file.finish()
}

fn lines_of(file: &[u8]) -> Option<Vec<Bytes>> {
    let text = io::read_to_string(GzDecoder::new(file)).ok()?;
    Some(text.lines().map(|line| Bytes::copy_from_slice(line.as_bytes())).collect())
}

fn deaths_in(file: &[u8]) -> Option<Vec<Death>> {
    let death =
        |line: &Bytes| serde_json::from_slice(line).ok().map(|Head { id, dead_at }| (dead_at.timestamp_micros(), id));
    lines_of(file)?.iter().map(death).collect()
}
