//! A piece of a decoded object, compact enough to keep: its counting part, and fixed-size details over shared text.

use std::{
    ops::{Deref, Range},
    sync::Arc,
};

use dlqx_model::{FacetValues, OwnField, TaskField};

use super::{
    counting_part::{CountingPart, Row},
    errors::Stack,
    field_column::RecentColumns,
};
use crate::{Group, Origin, columns::PER_TASK, group::Representative};

/// How much of each record a segment holds. One serves every question that needs no more.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Depth {
    /// Only the counting part.
    #[default]
    Counts,
    /// The mapped fields, which are searched and shown.
    Fields,
    /// Also its headers and its other keys, which may be most of it and are rarely asked about.
    Record,
}

impl Depth {
    pub fn of(field: &TaskField) -> Self {
        match field {
            TaskField::Own(OwnField::Facet(facet)) if facet.values() != FacetValues::PerTask => Self::Counts,
            TaskField::Own(OwnField::DeadAt) => Self::Counts,
            TaskField::Own(_) | TaskField::Payload(_) => Self::Fields,
            TaskField::Header(_) | TaskField::Record(_) => Self::Record,
        }
    }
}

/// At `Depth::Counts`, all but `counting` is empty.
#[derive(Default)]
pub(crate) struct Segment {
    pub counting: Arc<CountingPart>,
    pub depth: Depth,
    /// One for each row.
    pub details: Vec<Details>,
    /// Each row's own texts, back to back.
    pub arena: String,
    /// At `Depth::Record`, the JSON of each row's headers and of its keys, in the order of the object's records.
    pub unmapped: Vec<[Box<str>; 2]>,
    pub recent_columns: RecentColumns,
    pub stacks: Vec<Arc<Stack>>,
    pub origins: Vec<Arc<Origin>>,
    /// By each row's offset. Empty unless a SQL engine has made the rows up.
    pub representatives: Vec<Representative>,
    pub has_escaped_payload: bool,
    /// Some payloads are not sent as they are shown.
    pub has_encoded_payloads: bool,
    /// Bytes of memory, besides the counting part's.
    pub text_weight: u64,
}

impl Deref for Segment {
    type Target = CountingPart;

    fn deref(&self) -> &CountingPart {
        &self.counting
    }
}

impl From<Arc<CountingPart>> for Segment {
    fn from(counting: Arc<CountingPart>) -> Self {
        Self { counting, ..Self::default() }
    }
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

impl Segment {
    pub fn has_texts(&self) -> bool {
        self.depth > Depth::Counts
    }

    pub fn details(&self, row: &Row) -> &Details {
        &self.details[self.index(row)]
    }

    /// The row's message and stack. Without texts, those of the latest row whose error differs only in its values.
    pub fn error(&self, row: &Row) -> (&str, &Arc<Stack>) {
        if self.has_texts() {
            return (self.message(row), self.stack(row));
        }
        let example = &self.examples[self.marks[self.index(row)].example as usize];
        (&example.message, &example.stack)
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

    /// Hands over the index of each workspace that the row stands for, and how many of its tasks are there.
    #[inline]
    pub fn for_each_workspace(&self, row: &Row, mut take: impl FnMut(usize, u64)) {
        match self.group(row) {
            Some(group) => group.workspaces.iter().for_each(|&(workspace, tasks)| take(workspace as usize, tasks)),
            None => take(row.workspace as usize, 1),
        }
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

    /// The text in which the field's keys are looked up.
    #[inline]
    pub fn json_holding(&self, row: &Row, field: &TaskField) -> &str {
        let unmapped = || &self.unmapped[self.details(row).ordinal as usize];
        match field {
            TaskField::Own(_) => "",
            TaskField::Payload(_) => self.payload(row),
            TaskField::Header(_) => &unmapped()[0],
            TaskField::Record(_) => &unmapped()[1],
        }
    }

    pub fn stack(&self, row: &Row) -> &Arc<Stack> {
        &self.stacks[self.details(row).stack as usize]
    }
}
