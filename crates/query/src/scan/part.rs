//! A segment as a fold meets it: with its cell, its object and its tasks' statuses.

use std::{borrow::Cow, sync::Arc};

use dlqx_cell::{
    Cell,
    source::{Freshness, Object},
};
use dlqx_model::{Facet, FacetValues, Locator, Status, Time, time::from_micros};
use xxhash_rust::xxh64::Xxh64;

use super::segment::{Row, Segment, UNKNOWN_TIME};
use crate::{
    Death, StatusIndex,
    columns::{Column, index_of},
};

#[derive(Clone)]
pub(crate) struct Part {
    pub cell: Arc<str>,
    pub object: Arc<str>,
    pub segment: Arc<Segment>,
    pub statuses: Arc<StatusIndex>,
    pub role: Role,
    /// When its messages were first seen, if they were collected from a queue.
    pub collected_at: Option<Time>,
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
    pub fn whole(cell: &Cell, object: &Object, segment: Arc<Segment>, statuses: Arc<StatusIndex>) -> Self {
        let collected_at = (cell.source.knowledge.freshness == Freshness::LastCollection).then_some(object.modified);
        Self {
            cell: cell.name.clone(),
            object: object.name.clone(),
            segment,
            statuses,
            role: Role::Whole,
            collected_at,
        }
    }

    /// A row's value of any facet. Counting and filtering take shorter ways.
    pub fn value(&self, row: &Row, facet: Facet) -> Cow<'_, str> {
        let segment = &*self.segment;
        match facet.values() {
            FacetValues::Grouped => Cow::Borrowed(segment.grouped(row, index_of(facet))),
            FacetValues::Tallied => Cow::Borrowed(segment.workspace(row)),
            FacetValues::PerTask => segment.per_task(row, index_of(facet)).into(),
            FacetValues::Class => segment.kind(row).pattern.class.key().into(),
            FacetValues::Status => self.status(row).key().into(),
            FacetValues::Cell => Cow::Borrowed(&self.cell),
            FacetValues::Pattern => segment.kind(row).pattern.id.to_string().into(),
        }
    }

    pub fn count(&self, row: &Row) -> u64 {
        self.segment.group(row).map_or(1, |group| group.count)
    }

    #[inline]
    pub fn status(&self, row: &Row) -> Status {
        if self.statuses.is_empty() {
            return Status::Open;
        }
        self.statuses.status(self.segment.id(row), row.dead_at, self.segment.origin(row).replay)
    }

    pub fn death(&self, row: &Row) -> Death {
        let segment = &self.segment;
        let details = self.segment.details(row);
        let name = |column| segment.name(row, column).clone();
        let cell = self.cell.to_string();
        let object = self.object.to_string();
        Death {
            locator: Locator { cell, object, offset: details.offset, digest: row.digest },
            id: segment.id(row).to_owned(),
            dead_at: from_micros(row.dead_at),
            enqueued_at: (details.enqueued_at != UNKNOWN_TIME).then(|| from_micros(details.enqueued_at)),
            status: self.status(row),
            origin: segment.origin(row).clone(),
            event: name(Column::EVENT),
            task_group: name(Column::TASK_GROUP),
            workspace_id: segment.workspace(row).clone(),
            actor: segment.per_task(row, Column::ACTOR.index).to_owned(),
            message_group_id: segment.message_group(row).to_owned(),
            error_type: name(Column::ERROR_TYPE),
            pattern: segment.kind(row).pattern,
            payload_bytes: details.payload_length as usize,
            record_bytes: details.length as usize,
            fingerprint: self.fingerprint(row),
            has_error: segment.kind(row).has_error,
            collected_at: self.collected_at,
        }
    }

    /// Whatever the layout and the order of the keys, since a worker may write the payload anew.
    fn fingerprint(&self, row: &Row) -> u64 {
        let hash_of = |text: &str| {
            let mut hash = Xxh64::new(0);
            text.split_ascii_whitespace().for_each(|part| hash.update(part.as_bytes()));
            hash.digest()
        };
        let members = self.segment.payload(row).split([',', '{', '}']).filter(|member| !member.trim().is_empty());
        members.map(hash_of).fold(hash_of(self.segment.name(row, Column::EVENT)), u64::wrapping_add)
    }
}
