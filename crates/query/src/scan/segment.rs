//! One decoded object, compact enough to keep: fixed-size rows over shared text.

use std::sync::Arc;

use dlqx_model::{Locator, Status, TimeRange, time::from_micros};
use dlqx_patterns::PatternKey;
use xxhash_rust::xxh3::xxh3_64;

use super::errors::Stack;
use crate::{Crowd, Death, Marks, Origin, crowd::StandIn};

#[derive(Default)]
pub(crate) struct Segment {
    /// Oldest death first.
    pub rows: Vec<Row>,
    /// One for each row.
    pub details: Vec<Details>,
    /// Each row's id, actor, message group, message and payload, back to back.
    pub arena: String,
    pub kinds: Vec<Kind>,
    /// Those that the kinds use.
    pub names: Vec<Name>,
    pub workspaces: Vec<Name>,
    pub stacks: Vec<Arc<Stack>>,
    pub origins: Vec<Arc<Origin>>,
    /// By each row's offset. Empty unless a SQL engine has made the rows up.
    pub stand_ins: Vec<StandIn>,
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
    /// Where the row's five texts start in the arena, and where the last one ends.
    pub bounds: [u32; 6],
    pub stack: u32,
    pub origin: u32,
}

pub(crate) const UNKNOWN_TIME: i64 = i64::MIN;

/// What many rows have in common, so that it is tested and counted once for them all.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    /// Indices into `names`, by `Column`.
    pub names: [u32; 3],
    pub pattern: PatternKey,
}

#[derive(Clone, Copy)]
pub(crate) enum Column {
    Event,
    TaskGroup,
    ErrorType,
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
    pub fn crowd(&self, row: &Row) -> Option<&Crowd> {
        if self.stand_ins.is_empty() { None } else { self.stand_ins[self.details(row).offset as usize].crowd.as_ref() }
    }

    pub fn kind(&self, row: &Row) -> &Kind {
        &self.kinds[row.kind as usize]
    }

    pub fn name(&self, row: &Row, column: Column) -> &Arc<str> {
        &self.names[self.kind(row).names[column as usize] as usize].text
    }

    pub fn workspace(&self, row: &Row) -> &Arc<str> {
        &self.workspaces[row.workspace as usize].text
    }

    fn text(&self, row: &Row, index: usize) -> &str {
        let bounds = &self.details(row).bounds;
        &self.arena[bounds[index] as usize..bounds[index + 1] as usize]
    }

    pub fn id(&self, row: &Row) -> &str {
        self.text(row, 0)
    }

    pub fn actor(&self, row: &Row) -> &str {
        self.text(row, 1)
    }

    pub fn message(&self, row: &Row) -> &str {
        self.text(row, 3)
    }

    pub fn payload(&self, row: &Row) -> &str {
        self.text(row, 4)
    }

    pub fn stack(&self, row: &Row) -> &Arc<Stack> {
        &self.stacks[self.details(row).stack as usize]
    }
}

/// A segment and where it came from.
#[derive(Clone)]
pub(crate) struct Part {
    pub cell: Arc<str>,
    pub object: Arc<str>,
    pub segment: Arc<Segment>,
    pub marks: Arc<Marks>,
    pub role: Role,
}

/// A SQL engine may hand tasks over twice: all of them summed up, and then some that it was asked for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Whole,
    /// To be counted as if none were among those that follow.
    Backdrop,
    /// A time selection, or a sample.
    Selected,
}

impl Part {
    pub fn count(&self, row: &Row) -> u64 {
        self.segment.crowd(row).map_or(1, |crowd| crowd.count)
    }

    #[inline]
    pub fn status(&self, row: &Row) -> Status {
        if self.marks.is_empty() {
            return Status::Open;
        }
        self.marks.status(self.segment.id(row), row.dead_at, self.segment.origin(row).replay)
    }

    pub fn death(&self, row: &Row) -> Death {
        let (segment, details) = (&self.segment, self.segment.details(row));
        let name = |column| segment.name(row, column).clone();
        let (cell, object) = (self.cell.to_string(), self.object.to_string());
        Death {
            locator: Locator { cell, object, offset: details.offset, digest: row.digest },
            id: segment.id(row).to_owned(),
            dead_at: from_micros(row.dead_at),
            enqueued_at: (details.enqueued_at != UNKNOWN_TIME).then(|| from_micros(details.enqueued_at)),
            status: self.status(row),
            origin: segment.origin(row).clone(),
            event: name(Column::Event),
            task_group: name(Column::TaskGroup),
            workspace_id: segment.workspace(row).clone(),
            actor: segment.actor(row).to_owned(),
            message_group_id: segment.text(row, 2).to_owned(),
            error_type: name(Column::ErrorType),
            pattern: segment.kind(row).pattern,
            payload_bytes: details.payload_length as usize,
            record_bytes: details.length as usize,
        }
    }
}
