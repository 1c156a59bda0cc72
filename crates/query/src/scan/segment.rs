//! One decoded object, compact enough to keep: fixed-size rows over shared text.

use std::{ops::Range, sync::Arc};

use dlqx_model::{TaskField, TimeRange};
use dlqx_patterns::Signature;
use dlqx_records::FieldSet;
use xxhash_rust::xxh3::xxh3_64;

use super::errors::Stack;
use crate::{
    Group, Origin,
    columns::{Column, GROUPED, PER_TASK},
    group::Representative,
};

/// How much of each record a segment holds. One serves every question that needs no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Depth {
    /// The mapped fields.
    #[default]
    Fields,
    /// Also its headers and its other keys, which may be most of it and are rarely asked about.
    Record,
}

impl Depth {
    pub fn for_fields<'a>(mut fields: impl Iterator<Item = &'a TaskField>) -> Self {
        let is_unmapped = |field: &TaskField| matches!(field, TaskField::Header(_) | TaskField::Record(_));
        if fields.any(is_unmapped) { Self::Record } else { Self::Fields }
    }
}

#[derive(Default)]
pub(crate) struct Segment {
    pub depth: Depth,
    /// Oldest death first.
    pub rows: Vec<Row>,
    /// One for each row.
    pub details: Vec<Details>,
    /// Each row's own texts, back to back.
    pub arena: String,
    /// At `Depth::Record`, the JSON of each row's headers and of its keys, in the order of the object's records.
    pub unmapped: Vec<[Box<str>; 2]>,
    pub kinds: Vec<Kind>,
    pub signatures: Vec<Signature>,
    /// Those that the kinds use.
    pub names: Vec<Name>,
    pub workspaces: Vec<Name>,
    pub stacks: Vec<Arc<Stack>>,
    pub origins: Vec<Arc<Origin>>,
    /// By each row's offset. Empty unless a SQL engine has made the rows up.
    pub representatives: Vec<Representative>,
    pub unreadable_records: u64,
    /// The first few of those.
    pub bad_records: Vec<BadRecord>,
    /// Why the object could not be read to its end.
    pub problem: Option<String>,
    pub stored_as_is: bool,
    pub text_bytes: u64,
    /// Where in the text the last record ends.
    pub records_end: u64,
    pub has_escaped_payload: bool,
    pub has_framework_ids: bool,
    /// Some payloads are not sent as they are shown.
    pub has_encoded_payloads: bool,
    /// The mapping's fields that some record has.
    pub matched: FieldSet,
    /// Why some bodies could not be decoded.
    pub notices: Vec<String>,
    /// Bytes of memory.
    pub weight: u64,
}

/// What counting and sampling read of every task. It is small, since memory sets their pace.
pub(crate) struct Row {
    pub dead_at: i64,
    pub digest: u64,
    pub kind: u32,
    pub workspace: u32,
}

pub(crate) struct Details {
    /// `UNKNOWN_TIME` when the record has none.
    pub enqueued_at: i64,
    pub offset: u32,
    pub length: u32,
    /// As stored, which is not the arena's length where values are masked.
    pub payload_length: u32,
    pub bounds: Bounds,
    pub stack: u32,
    pub origin: u32,
    /// Its record's place in the object.
    pub ordinal: u32,
}

/// Where a row's texts start in the arena, and where each of them ends, in this order.
pub(crate) struct Bounds {
    pub start: u32,
    pub id: u32,
    pub per_task: [u32; PER_TASK.len()],
    pub message_group: u32,
    pub message: u32,
    pub payload: u32,
}

impl Bounds {
    /// The message and the payload.
    pub fn searched(&self) -> Range<u32> {
        self.message_group..self.payload
    }

    /// Where the texts before the per-task column of this index end.
    fn before_column(&self, index: usize) -> u32 {
        if index == 0 { self.id } else { self.per_task[index - 1] }
    }
}

pub(crate) const UNKNOWN_TIME: i64 = i64::MIN;

/// What many rows have in common, so that it is tested and counted once for them all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    /// Indices into `names`, one for each grouped column.
    pub names: [u32; GROUPED.len()],
    /// An index into `signatures`.
    pub signature: u32,
    pub has_error: bool,
}

/// A value that repeats across rows. The hash lets segments be counted together without comparing text.
#[derive(Clone)]
pub(crate) struct Name {
    pub text: Arc<str>,
    pub hash: u64,
}

impl Name {
    pub fn new(text: Arc<str>) -> Self {
        Self { hash: xxh3_64(text.as_bytes()), text }
    }
}

pub(crate) struct BadRecord {
    pub line: Option<u64>,
    pub cause: String,
    pub excerpt: Option<String>,
}

impl Segment {
    pub fn rows_in(&self, range: TimeRange) -> &[Row] {
        let micros = range.micros();
        // Bisecting misses the processor's cache at every step, and most segments lie wholly inside.
        if [self.rows.first(), self.rows.last()].into_iter().flatten().all(|row| micros.contains(&row.dead_at)) {
            return &self.rows;
        }
        let first_from = |micros| self.rows.partition_point(|row| row.dead_at < micros);
        &self.rows[first_from(micros.start)..first_from(micros.end)]
    }

    pub fn details(&self, row: &Row) -> &Details {
        &self.details[self.rows.element_offset(row).expect("the row is one of this segment's")]
    }

    pub fn origin(&self, row: &Row) -> &Arc<Origin> {
        &self.origins[self.details(row).origin as usize]
    }

    #[inline]
    pub fn group(&self, row: &Row) -> Option<&Group> {
        if self.representatives.is_empty() {
            None
        } else {
            self.representatives[self.details(row).offset as usize].group.as_ref()
        }
    }

    pub fn kind(&self, row: &Row) -> &Kind {
        &self.kinds[row.kind as usize]
    }

    /// The row's value in a grouped column.
    pub fn name(&self, row: &Row, column: Column) -> &Arc<str> {
        self.grouped(row, column.index)
    }

    pub(super) fn grouped(&self, row: &Row, index: usize) -> &Arc<str> {
        &self.names[self.kind(row).names[index] as usize].text
    }

    pub fn workspace(&self, row: &Row) -> &Arc<str> {
        &self.workspaces[row.workspace as usize].text
    }

    fn text(&self, start: u32, end: u32) -> &str {
        &self.arena[start as usize..end as usize]
    }

    pub fn id(&self, row: &Row) -> &str {
        let bounds = &self.details(row).bounds;
        self.text(bounds.start, bounds.id)
    }

    /// The row's value in the per-task column of this index.
    pub fn per_task(&self, row: &Row, index: usize) -> &str {
        let bounds = &self.details(row).bounds;
        self.text(bounds.before_column(index), bounds.per_task[index])
    }

    pub(super) fn message_group(&self, row: &Row) -> &str {
        let bounds = &self.details(row).bounds;
        self.text(bounds.before_column(PER_TASK.len()), bounds.message_group)
    }

    pub fn message(&self, row: &Row) -> &str {
        let bounds = &self.details(row).bounds;
        self.text(bounds.message_group, bounds.message)
    }

    pub fn payload(&self, row: &Row) -> &str {
        let bounds = &self.details(row).bounds;
        self.text(bounds.message, bounds.payload)
    }

    pub fn headers(&self, row: &Row) -> &str {
        &self.unmapped[self.details(row).ordinal as usize][0]
    }

    pub fn record_keys(&self, row: &Row) -> &str {
        &self.unmapped[self.details(row).ordinal as usize][1]
    }

    pub fn stack(&self, row: &Row) -> &Arc<Stack> {
        &self.stacks[self.details(row).stack as usize]
    }
}
