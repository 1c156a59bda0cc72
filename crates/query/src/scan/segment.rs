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
    /// Each row's id, actor, message and payload, back to back.
    pub arena: String,
    pub names: Vec<Name>,
    pub patterns: Vec<PatternKey>,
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

pub(crate) struct Row {
    pub dead_at: i64,
    /// `UNKNOWN_TIME` when the record has none.
    pub enqueued_at: i64,
    pub digest: u64,
    pub offset: u32,
    pub length: u32,
    /// As stored, which is not the arena's length where values are masked.
    pub payload_length: u32,
    /// Where the row's four texts start in the arena, and where the last one ends.
    pub bounds: [u32; 5],
    /// Indices into `names`, by `Column`.
    pub names: [u32; 5],
    pub pattern: u32,
    pub stack: u32,
    pub origin: u32,
}

pub(crate) const UNKNOWN_TIME: i64 = i64::MIN;

#[derive(Clone, Copy)]
pub(crate) enum Column {
    Event,
    TaskGroup,
    Workspace,
    ErrorType,
    MessageGroup,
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

    pub fn name(&self, row: &Row, column: Column) -> &Name {
        &self.names[row.names[column as usize] as usize]
    }

    fn text(&self, row: &Row, index: usize) -> &str {
        &self.arena[row.bounds[index] as usize..row.bounds[index + 1] as usize]
    }

    pub fn id(&self, row: &Row) -> &str {
        self.text(row, 0)
    }

    pub fn actor(&self, row: &Row) -> &str {
        self.text(row, 1)
    }

    pub fn message(&self, row: &Row) -> &str {
        self.text(row, 2)
    }

    pub fn payload(&self, row: &Row) -> &str {
        self.text(row, 3)
    }

    pub fn stack(&self, row: &Row) -> &Arc<Stack> {
        &self.stacks[row.stack as usize]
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
    pub fn crowd(&self, row: &Row) -> Option<&Crowd> {
        self.segment.stand_ins.get(row.offset as usize)?.crowd.as_ref()
    }

    pub fn count(&self, row: &Row) -> u64 {
        self.crowd(row).map_or(1, |crowd| crowd.count)
    }

    #[inline]
    pub fn status(&self, row: &Row) -> Status {
        if self.marks.is_empty() {
            return Status::Open;
        }
        self.marks.status(self.segment.id(row), row.dead_at, self.segment.origins[row.origin as usize].replay)
    }

    pub fn death(&self, row: &Row) -> Death {
        let segment = &self.segment;
        let name = |column| segment.name(row, column).text.clone();
        let (cell, object) = (self.cell.to_string(), self.object.to_string());
        Death {
            locator: Locator { cell, object, offset: row.offset, digest: row.digest },
            id: segment.id(row).to_owned(),
            dead_at: from_micros(row.dead_at),
            enqueued_at: (row.enqueued_at != UNKNOWN_TIME).then(|| from_micros(row.enqueued_at)),
            status: self.status(row),
            origin: segment.origins[row.origin as usize].clone(),
            event: name(Column::Event),
            task_group: name(Column::TaskGroup),
            workspace_id: name(Column::Workspace),
            actor: segment.actor(row).to_owned(),
            message_group_id: name(Column::MessageGroup),
            error_type: name(Column::ErrorType),
            pattern: segment.patterns[row.pattern as usize],
            payload_bytes: row.payload_length as usize,
            record_bytes: row.length as usize,
        }
    }
}
