//! Decodes one object into segments.

mod examples;
mod origins;
mod representatives;
mod signatures;

use std::{ops::ControlFlow, sync::Arc};

use dlqx_cell::source::Addressing;
use dlqx_patterns::Corrections;
use dlqx_records::{Broken, Field, Mapping, Masks, Record, Records, read_records};
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use super::{
    counting_part::{BadRecord, CountedObject, CountingPart, Kind, Mark, Name, Row},
    errors::{SharedErrors, StackKey},
    fetching::Stored,
    field_column::TEXTS_PER_COLUMN_BYTE,
    segment::{Bounds, Depth, Details, Segment, UNKNOWN_TIME},
};
use crate::{
    Death, bloom_filter,
    columns::{Column, GROUPED, PER_TASK},
    join::FoundErrors,
};
pub(crate) use representatives::Suspect;
use signatures::Signatures;

const BAD_RECORDS_KEPT: usize = 20;
const NOTICES_KEPT: usize = 5;
/// Of the object's text, after which a new segment begins.
const PIECE_BYTES: usize = 8 << 20;
/// It also begins after so much has been kept. The allocator holds on to larger blocks, for each thread, once they are freed.
const ARENA_BYTES: usize = 2 << 20;

/// How one cell's records are read.
#[derive(Clone)]
pub(crate) struct Reader {
    pub cell: Arc<str>,
    pub depth: Depth,
    pub event_prefixes: Vec<String>,
    pub mapping: Arc<Mapping>,
    pub masks: Arc<Masks>,
    pub errors: Arc<SharedErrors>,
    pub addressing: Addressing,
    pub found: Arc<FoundErrors>,
    pub corrections: Arc<Corrections>,
}

impl Reader {
    /// Changes with all that makes one version of the object decode otherwise.
    pub fn revision(&self, object: &str) -> u64 {
        let splits = self.corrections.split_expressions().map(|(_, hash, _)| hash);
        splits.fold(self.found.revision(object), u64::wrapping_add)
    }

    /// Hands each piece over as it is done. Nothing if the object could not be fetched to its end.
    pub fn read(&self, object: &str, stored: &mut Stored, mut take: impl FnMut(Arc<Segment>)) -> Option<CountedObject> {
        let mut pieces = Vec::new();
        let mut weight = 0;
        let mut finish = |builder: Builder| {
            let new_stack_bytes = builder.new_stack_bytes;
            let segment = Arc::new(builder.finish());
            // Only its examples' stacks stay with the counting part.
            weight += segment.weight()
                + new_stack_bytes.min(segment.examples.iter().map(|example| example.stack.bytes()).sum());
            pieces.push(segment.counting.clone());
            take(segment);
        };
        let mut builder = self.begin(object);
        let mut piece_start = 0;
        let outcome = read_records(&mut *stored, &self.mapping, |found| {
            match found {
                Ok((at, record)) => {
                    if at - piece_start >= PIECE_BYTES || builder.segment.arena.len() >= ARENA_BYTES {
                        let mut next = self.begin(object);
                        next.indices.occurrences = std::mem::take(&mut builder.indices.occurrences);
                        finish(std::mem::replace(&mut builder, next));
                        piece_start = at;
                    }
                    builder.add_record(at, &record);
                }
                Err((line, broken)) => builder.add_broken(broken, || Some(line())),
            }
            ControlFlow::Continue(())
        });
        if stored.is_cut_off() {
            return None;
        }
        finish(builder);
        let stored_as_is = outcome.stored_as_is && self.addressing == Addressing::TextOffset;
        Some(CountedObject { pieces, problem: outcome.problem, stored_as_is, text_bytes: outcome.text_bytes, weight })
    }

    pub fn begin<'a>(&'a self, object: &'a str) -> Builder<'a> {
        Builder {
            object,
            reader: self,
            counting: CountingPart::default(),
            segment: Segment { depth: self.depth, ..Segment::default() },
            rows: Vec::new(),
            indices: Indices::default(),
            new_stack_bytes: 0,
        }
    }
}

/// Masked values never enter a segment, so no count, pattern or search can give them away.
pub(crate) struct Builder<'a> {
    object: &'a str,
    reader: &'a Reader,
    counting: CountingPart,
    /// Its texts.
    segment: Segment,
    rows: Vec<Unsorted>,
    indices: Indices,
    /// Of the stacks that no other object had.
    new_stack_bytes: u64,
}

struct Unsorted {
    row: Row,
    details: Details,
    task_key: u64,
    error_hash: u64,
}

#[derive(Default)]
struct Indices {
    names: Dictionary,
    workspaces: Dictionary,
    stacks: HashMap<u64, u32>,
    origins: HashMap<u64, u32>,
    kinds: HashMap<Kind, u32>,
    signatures: Signatures,
    /// How often each record has occurred, where that is needed to tell it from its copies.
    occurrences: HashMap<u64, u32>,
}

#[derive(Default)]
struct Dictionary {
    indices: HashMap<Arc<str>, u32>,
    names: Vec<Name>,
}

impl Dictionary {
    fn index(&mut self, text: &str) -> u32 {
        self.indices.get(text).copied().unwrap_or_else(|| {
            let shared: Arc<str> = text.into();
            let index = push(&mut self.names, Name::new(shared.clone()));
            self.indices.insert(shared, index);
            index
        })
    }
}

enum Place {
    InText(usize),
    Representative(u32),
}

impl Builder<'_> {
    /// One line of an object, whose number is not known.
    pub fn add_line(&mut self, line: &[u8]) {
        for found in Records::new(line, &self.reader.mapping) {
            match found {
                Ok((at, record)) => self.add_record(at, &record),
                Err(broken) => self.add_broken(broken, || None),
            }
        }
    }

    fn add_record(&mut self, at: usize, record: &Record) {
        let Reader { mapping, masks, found, .. } = self.reader;
        let view = found.view(record, mapping);
        let viewed = view.as_ref().map(|view| record.viewed(view, mapping));
        let whole = viewed.as_ref().unwrap_or(record);
        let masked = masks.record(whole);
        let masked = masked.as_ref().map(|text| whole.reread(text, mapping));
        let notices = &mut self.counting.notices;
        let notice = view.as_ref().and_then(|view| view.notice.as_ref());
        notices.extend(notice.filter(|notice| notices.len() < NOTICES_KEPT && !notices.contains(notice)).cloned());
        self.counting.matched.extend(record.matched());
        self.counting.matched.extend(whole.matched());
        self.add(Place::InText(at), record, whole, masked.as_ref());
    }

    pub fn add_unreadable(&mut self, records: u64, cause: String) {
        self.counting.unreadable_records += records;
        self.counting.bad_records.push(BadRecord { line: None, excerpt: None, cause });
    }

    /// `whole` is the stored record's view. The digest comes from the stored one, and the id and the pattern from the
    /// whole one, so that masking rules change no identity.
    fn add(&mut self, place: Place, stored: &Record, whole: &Record, masked: Option<&Record>) {
        let record = masked.unwrap_or(whole);
        let digest = stored.digest();
        let mut id = whole.text(Field::Id);
        let dead_at = stored.dead_at.timestamp_micros();
        let occurrence = if id.is_empty() || self.reader.addressing == Addressing::TaskId {
            *self.indices.occurrences.entry(digest).and_modify(|seen| *seen += 1).or_insert(1)
        } else {
            1
        };
        if id.is_empty() {
            // Stable while the record stays in its object, and different for identical records.
            let hash = xxh3_128(format!("{digest} {occurrence} {}", self.object).as_bytes());
            id = format!("{}{:020x}", Death::MADE_UP_ID, hash >> 48).into();
        }
        let offset = match (place, self.reader.addressing) {
            (Place::Representative(index), _) => index,
            (Place::InText(at), Addressing::TextOffset) => at as u32,
            (Place::InText(_), Addressing::StreamOffset { block }) => {
                (stored.json(Field::StreamOffset).parse().unwrap_or(0) % block) as u32
            }
            (Place::InText(_), Addressing::TaskId) => {
                (xxh3_64_with_seed(id.as_bytes(), dead_at as u64) as u32).wrapping_add(occurrence)
            }
        };
        let message = record.text(Field::ErrorMessage);
        let payload = record.payload();
        let bounds = self.add_texts(record, &id, &message, &payload);
        let names = GROUPED.map(|column| self.indices.names.index(&record.text(column.field)));
        let workspace = self.indices.workspaces.index(&record.text(Column::WORKSPACE.field));
        let stack = self.stack(record);
        let (signature, error_hash) = self.signature([stored, whole, record], &message, stack);
        let origin = self.origin(whole, masked);
        let crate::Origin { replay, is_time_guessed, .. } = *self.segment.origins[origin as usize];
        let kind = Kind { names, signature, replay, has_error: whole.has_error(), is_time_guessed };
        let kind = *self.indices.kinds.entry(kind).or_insert_with(|| push(&mut self.counting.kinds, kind));

        if self.reader.depth == Depth::Record {
            let unmapped = [record.headers_as_json(), record.keys_as_json()];
            self.segment.text_weight += (size_of_val(&unmapped) + unmapped[0].len() + unmapped[1].len()) as u64;
            self.segment.unmapped.push(unmapped.map(Into::into));
        }
        let is_sent_as_shown = stored.is_sent_as_shown(&self.reader.mapping);
        self.segment.has_encoded_payloads |= !is_sent_as_shown;
        let payload_length = match masked {
            _ if !is_sent_as_shown => stored.plain_body(&self.reader.mapping).len(),
            Some(_) => whole.payload().len(),
            None => payload.len(),
        };
        let details = Details {
            enqueued_at: whole.enqueued_at().map_or(UNKNOWN_TIME, |time| time.timestamp_micros()),
            offset,
            length: stored.bytes.len() as u32,
            payload_length: payload_length as u32,
            bounds,
            stack,
            origin,
            ordinal: self.rows.len() as u32,
        };
        let row = Row { dead_at, digest, kind, workspace };
        self.rows.push(Unsorted { row, details, task_key: bloom_filter::hash(&id), error_hash });
    }

    /// Appends a row's own texts to the arena, in the order that `Bounds` gives.
    fn add_texts(&mut self, record: &Record, id: &str, message: &str, payload: &str) -> Bounds {
        self.segment.has_escaped_payload |= memchr::memchr(b'\\', payload.as_bytes()).is_some();
        let arena = &mut self.segment.arena;
        let start = arena.len() as u32;
        let mut append = |text: &str| {
            arena.push_str(text);
            arena.len() as u32
        };
        Bounds {
            start,
            id: append(id),
            per_task: PER_TASK.map(|column| append(&record.text(column.field))),
            message_group: append(&record.text(Field::MessageGroupId)),
            message: append(message),
            payload: append(payload),
        }
    }

    fn stack(&mut self, record: &Record) -> u32 {
        let key = StackKey::of(record);
        *self.indices.stacks.entry(key.hash).or_insert_with(|| {
            let (stack, is_new) = self.reader.errors.stack(&key, record);
            self.new_stack_bytes += if is_new { stack.bytes() } else { 0 };
            push(&mut self.segment.stacks, stack)
        })
    }

    fn add_broken(&mut self, broken: Broken, line: impl FnOnce() -> Option<u64>) {
        let masks = &self.reader.masks;
        self.counting.unreadable_records += 1;
        if self.counting.bad_records.len() < BAD_RECORDS_KEPT {
            // Paths and names cannot be found in text that does not parse, so none of it is shown.
            let excerpt = masks.is_empty().then(|| broken.excerpt());
            let bad = BadRecord { line: line(), excerpt, cause: masks.text(&broken.cause).into() };
            self.counting.bad_records.push(bad);
        }
    }

    pub fn finish(self) -> Segment {
        let Self { mut counting, mut segment, mut rows, indices, .. } = self;
        rows.sort_unstable_by_key(|Unsorted { row, details, .. }| (row.dead_at, details.offset));
        let newest_first = rows.iter().rev().map(|task| (&task.row, &task.details, task.error_hash));
        let (examples, chosen) = examples::choose(newest_first, &counting.kinds, &segment);
        let mark = |(task, example): (&Unsorted, u32)| Mark { task_key: task.task_key, example };
        counting.marks = rows.iter().zip(chosen.into_iter().rev()).map(mark).collect();
        (counting.rows, segment.details) = rows.into_iter().map(|task| (task.row, task.details)).unzip();
        counting.examples = examples;
        counting.names = indices.names.names;
        counting.workspaces = indices.workspaces.names;
        counting.kinds.shrink_to_fit();
        counting.workspaces.shrink_to_fit();
        segment.arena.shrink_to_fit();
        let tables = size_of_val(&segment.details[..]) + size_of_val(&segment.stacks[..]);
        let texts = segment.arena.len() + segment.arena.len() / TEXTS_PER_COLUMN_BYTE;
        segment.text_weight += (size_of::<Segment>() + tables + texts) as u64 + self.new_stack_bytes;
        Segment { counting: Arc::new(counting), ..segment }
    }
}

fn push<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    (items.len() - 1) as u32
}
