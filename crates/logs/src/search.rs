//! Gives each task the latest of the failures that name it.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    io::{self, Read},
    sync::Arc,
};

use dlqx_cell::source::{Findings, Sought};
use dlqx_model::{ErrorOrigin, Result, Time, format::plural};
use dlqx_records::FoundError;
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::memchr_iter;

use crate::{
    Zone,
    failure::{Failure, name_error},
    framing,
    ids::Ids,
    zone::LogTime,
};

/// A log is read so much at a time, so its size does not decide the memory.
const WINDOW: u64 = 1 << 20;

pub struct Search {
    tasks: Arc<[Sought]>,
    ids: Ids,
    zone: Zone,
}

/// What has been found so far, by the index of the task.
#[derive(Default)]
pub struct Matches {
    best: HashMap<usize, Arc<FoundError>>,
    /// Those with a failure that does not fit their death, if its time is read in the zone that was assumed.
    out_of_time: HashSet<usize>,
    pub problems: Vec<String>,
}

impl Search {
    pub fn new(tasks: Arc<[Sought]>, id_fields: &[String], zone: Zone) -> Result<Self> {
        Ok(Self { ids: Ids::new(&tasks, id_fields)?, tasks, zone })
    }

    /// What to ask a store for that can filter by itself, with the ids of the latest deaths first.
    pub fn wanted_ids(&self) -> Vec<(&Sought, &str)> {
        let ids = self.ids.usable(|death| self.tasks[death].is_wanted);
        let mut ids: Vec<_> = ids.map(|(death, id)| (&self.tasks[death], id)).collect();
        ids.sort_by(|(a, a_id), (b, b_id)| (b.not_after, &b.task, b_id).cmp(&(a.not_after, &a.task, a_id)));
        ids
    }

    /// Reads a file, which may be compressed. What was found before it failed stays among the matches.
    pub fn read_file(&self, name: &str, stored: impl Read, matches: &mut Matches) -> io::Result<()> {
        let inflated = match niffler::get_reader(Box::new(stored)) {
            Ok((inflated, _)) => inflated,
            Err(niffler::Error::FileTooShort) => return Ok(()),
            Err(niffler::Error::IOError(error)) => return Err(error),
            Err(_) => return Err(io::Error::other("its compression is not supported. Use gzip, zstd or none")),
        };
        let mut reader = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(inflated);
        let mut window = Vec::new();
        let mut line = 1;
        loop {
            let read = reader.by_ref().take(WINDOW).read_to_end(&mut window);
            if line == 1 && framing::is_json_document(&window) {
                matches
                    .problems
                    .push(format!("{name} is one JSON document. Write a record a line, as `jq -c '.[]'` does."));
            }
            let goes_on = read.as_ref().is_ok_and(|bytes| *bytes as u64 == WINDOW);
            let whole = if goes_on { framing::whole_records(&window) } else { window.len() };
            line = self.read_records(name, line, &window[..whole], matches);
            if !goes_on {
                return read.map(drop);
            }
            window.drain(..whole);
        }
    }

    /// Reads one record whose time its store knows.
    pub fn read_event(&self, place: &str, at: Time, record: &str, matches: &mut Matches) {
        for failure in Failure::all_in(record.as_bytes(), self.zone) {
            self.offer(Failure { time: Some(LogTime::certain(at)), ..failure }, place.to_owned(), matches);
        }
    }

    /// Takes the number of the text's first line, and returns that of the line after it.
    fn read_records(&self, name: &str, mut line: usize, text: &[u8], matches: &mut Matches) -> usize {
        let mut counted = 0;
        let mut done = 0;
        for mention in self.ids.mentions(text) {
            if mention.at < done || !mention.deaths.iter().any(|death| self.tasks[*death].is_wanted) {
                continue;
            }
            let record = framing::record_around(text, mention.at);
            let start = record.start.max(done);
            line += memchr_iter(b'\n', &text[counted..start]).count();
            counted = start;
            done = record.end;
            for failure in Failure::all_in(&text[start..done], self.zone) {
                self.offer(failure, format!("{name}, line {line}"), matches);
            }
        }
        line + memchr_iter(b'\n', &text[counted..]).count()
    }

    fn offer(&self, failure: Failure, place: String, matches: &mut Matches) {
        let Failure { record, time, error_type, message, stack } = failure;
        let deaths = self.ids.deaths_named_in(&record);
        let tasks: BTreeSet<_> = deaths.iter().map(|death| &self.tasks[*death].task).collect();
        let origin = ErrorOrigin { place, at: time.map(|time| time.at), is_ambiguous: tasks.len() > 1 };
        let error = Arc::new(FoundError { error_type, message, stack, origin, is_indirect: false });
        for death in deaths.into_iter().filter(|death| self.tasks[*death].is_wanted) {
            if self.tasks[death].may_have_failed_at(error.origin.at) {
                let mut error = error.clone();
                if !self.tasks[death].is_named_directly_in(&record) {
                    Arc::make_mut(&mut error).is_indirect = true;
                }
                matches.offer(death, error);
            } else if time.is_some_and(|time| time.is_zone_assumed) {
                matches.out_of_time.insert(death);
            }
        }
    }
}

impl Matches {
    /// Of two that rank alike, the one that was read later counts.
    fn offer(&mut self, death: usize, error: Arc<FoundError>) {
        if self.best.get(&death).is_none_or(|best| best.rank() <= error.rank()) {
            self.best.insert(death, error);
        }
    }

    pub fn merge(&mut self, later: Self) {
        for (death, error) in later.best {
            self.offer(death, error);
        }
        self.out_of_time.extend(later.out_of_time);
        self.problems.extend(later.problems);
    }

    pub fn finish(self) -> Findings {
        let Self { best, out_of_time, mut problems } = self;
        let misdated = out_of_time.iter().filter(|death| !best.contains_key(death)).count() as u64;
        if misdated > 0 {
            problems.push(format!(
                "The logs name {} only at times that do not fit the death. If their times are in another zone, \
                 set `time_zone` or pass --errors-time-zone.",
                plural(misdated, "task")
            ));
        }
        let mut errors: Vec<_> = best.into_iter().map(|(death, error)| (death, Arc::unwrap_or_clone(error))).collect();
        for (_, error) in &mut errors {
            name_error(error);
        }
        Findings { errors, problems }
    }
}
