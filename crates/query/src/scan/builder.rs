//! Decodes one object into a segment.

use std::sync::Arc;

use dlqx_patterns::PatternKey;
use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128};

use super::{
    errors::{SharedErrors, StackKey},
    segment::{BadRecord, Name, Row, Segment, UNKNOWN_TIME},
};
use crate::{
    Death, Masks, Origin, Provenance,
    archive::BLOCK,
    decode::{Broken, Field, Mapping, Record, Records, Text},
};

const BAD_RECORDS_KEPT: usize = 20;

/// Masked values never enter a segment, so no count, pattern or search can give them away.
pub(crate) fn build(
    object: &str,
    text: &Text,
    is_stream: bool,
    mapping: &Mapping,
    masks: &Masks,
    errors: &SharedErrors,
) -> Segment {
    let (problem, stored_as_is) = (text.problem.clone(), text.stored_as_is && !is_stream);
    let segment = Segment { problem, stored_as_is, text_bytes: text.bytes.len() as u64, ..Segment::default() };
    let mut builder = Builder { object, errors, segment, indices: Indices::default() };
    for found in Records::new(&text.bytes, mapping) {
        match found {
            Ok((mut offset, record)) => {
                // Unlike its place in the text, this stays when retention takes the start of its block.
                if is_stream {
                    offset = (record.json(Field::StreamOffset).parse().unwrap_or(0) % BLOCK) as usize;
                }
                let masked = masks.record(&record);
                builder.add(offset, &record, masked.as_ref().map(|masked| Masks::reread(masked, mapping)).as_ref());
            }
            Err(broken) => builder.add_broken(broken, masks),
        }
    }
    builder.finish()
}

struct Builder<'a> {
    object: &'a str,
    errors: &'a SharedErrors,
    segment: Segment,
    indices: Indices,
}

#[derive(Default)]
struct Indices {
    names: HashMap<Arc<str>, u32>,
    stacks: HashMap<u64, u32>,
    origins: HashMap<u64, u32>,
    patterns: HashMap<PatternKey, u32>,
    /// How often each record without an id has occurred.
    occurrences: HashMap<u64, u32>,
}

impl Builder<'_> {
    /// The id, the time and the pattern come from the stored record, so that masking rules change no identity.
    fn add(&mut self, offset: usize, stored: &Record, masked: Option<&Record>) {
        let record = masked.unwrap_or(stored);
        let digest = xxh3_64(stored.bytes);
        let mut id = stored.text(Field::Id);
        if id.is_empty() {
            id = self.make_up_id(digest).into();
        }
        let (message, payload) = (record.text(Field::ErrorMessage), record.payload());
        let mut bounds = [self.segment.arena.len() as u32; 5];
        for (text, end) in [&id, &record.text(Field::Actor), &message, &payload].iter().zip(&mut bounds[1..]) {
            self.segment.arena.push_str(text);
            *end = self.segment.arena.len() as u32;
        }
        // In the order of `Column`.
        let names = [Field::Event, Field::TaskGroup, Field::WorkspaceId, Field::ErrorType, Field::MessageGroupId]
            .map(|field| self.name(&record.text(field)));
        let stack = self.stack(record);
        let error_type = stored.text(Field::ErrorType);
        let (key, payload_length) = match masked {
            None => (self.errors.pattern(&error_type, &message, &self.segment.stacks[stack as usize]), payload.len()),
            Some(_) => {
                let (stack, _) = self.errors.stack(&StackKey::of(stored), stored);
                (self.errors.pattern(&error_type, &stored.text(Field::ErrorMessage), &stack), stored.payload().len())
            }
        };
        let pattern = *self.indices.patterns.entry(key).or_insert_with(|| push(&mut self.segment.patterns, key));
        let [offset, length, payload_length] = [offset, stored.bytes.len(), payload_length].map(|size| size as u32);
        let dead_at = stored.dead_at.timestamp_micros();
        let enqueued_at = stored.enqueued_at().map_or(UNKNOWN_TIME, |time| time.timestamp_micros());
        let message =
            stored.message_head().map(|head| Provenance { identity: head.identity.into(), moved: head.moved });
        let origin = self.origin(record, message);
        self.segment.rows.push(Row {
            dead_at,
            enqueued_at,
            digest,
            offset,
            length,
            payload_length,
            bounds,
            names,
            pattern,
            stack,
            origin,
        });
    }

    fn origin(&mut self, record: &Record, message: Option<Provenance>) -> u32 {
        let is_own = message.is_some();
        let add = || {
            let size = size_of::<Origin>() + message.as_ref().map_or(0, |message| message.identity.len()) + 32;
            let origin = Origin::of(record, message);
            self.segment.weight += (size + origin.cell.len() + origin.partition.len()) as u64;
            push(&mut self.segment.origins, Arc::new(origin))
        };
        if is_own {
            return add();
        }
        let hash = Origin::FIELDS.iter().fold(0, |hash, field| xxh3_64_with_seed(record.json(*field).as_bytes(), hash));
        *self.indices.origins.entry(hash).or_insert_with(add)
    }

    /// Stable while the record stays in its object, and different for identical records.
    fn make_up_id(&mut self, digest: u64) -> String {
        let occurrence = self.indices.occurrences.entry(digest).or_default();
        *occurrence += 1;
        let hash = xxh3_128(format!("{digest} {occurrence} {}", self.object).as_bytes());
        format!("{}{:020x}", Death::MADE_UP_ID, hash >> 48)
    }

    fn name(&mut self, text: &str) -> u32 {
        self.indices.names.get(text).copied().unwrap_or_else(|| {
            let shared: Arc<str> = text.into();
            self.segment.weight += (text.len() + size_of::<Name>() + 32) as u64;
            let index = push(&mut self.segment.names, Name { text: shared.clone(), hash: xxh3_64(text.as_bytes()) });
            self.indices.names.insert(shared, index);
            index
        })
    }

    fn stack(&mut self, record: &Record) -> u32 {
        let key = StackKey::of(record);
        *self.indices.stacks.entry(key.hash).or_insert_with(|| {
            let (stack, is_new) = self.errors.stack(&key, record);
            self.segment.weight += size_of::<usize>() as u64 + if is_new { stack.bytes() } else { 0 };
            push(&mut self.segment.stacks, stack)
        })
    }

    fn add_broken(&mut self, broken: Broken, masks: &Masks) {
        self.segment.unreadable_records += 1;
        if self.segment.bad_records.len() < BAD_RECORDS_KEPT {
            // Paths and names cannot be found in text that does not parse, so none of it is shown.
            let excerpt = masks.is_empty().then(|| broken.excerpt());
            let bad = BadRecord { line: broken.line(), excerpt, cause: masks.text(&broken.cause).into() };
            self.segment.weight += (bad.excerpt.as_ref().map_or(0, String::len) + bad.cause.len()) as u64;
            self.segment.bad_records.push(bad);
        }
    }

    fn finish(self) -> Segment {
        let mut segment = self.segment;
        segment.rows.sort_unstable_by_key(|row| (row.dead_at, row.offset));
        segment.rows.shrink_to_fit();
        segment.arena.shrink_to_fit();
        let tables = size_of_val(&segment.rows[..]) + size_of_val(&segment.patterns[..]) + segment.arena.len();
        segment.weight += (size_of::<Segment>() + self.object.len() + tables) as u64;
        segment
    }
}

fn push<T>(items: &mut Vec<T>, item: T) -> u32 {
    items.push(item);
    (items.len() - 1) as u32
}
