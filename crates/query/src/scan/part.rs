//! A segment as a fold meets it: with its cell, its object and its tasks' statuses.

use std::{
    borrow::Cow,
    sync::{Arc, OnceLock},
};

use dlqx_model::{Facet, FacetValues, Locator, Status, Time, time::from_micros};
use dlqx_patterns::{Corrections, PatternKey, Placement};
use dlqx_records::Masks;

use super::{
    counting_part::{Kind, Row},
    segment::{Segment, UNKNOWN_TIME},
};
use crate::{
    Death, Origin, StatusIndex,
    columns::{Column, index_of},
    fingerprint,
};

#[derive(Clone)]
pub(crate) struct Part {
    pub cell: Arc<str>,
    pub object: Arc<str>,
    pub segment: Arc<Segment>,
    pub statuses: Arc<StatusIndex>,
    pub corrections: Arc<Corrections>,
    pub masks: Arc<Masks>,
    /// One for each of the segment's signatures.
    placements: OnceLock<Vec<Placement>>,
    pub role: Role,
    /// When its messages were first seen, if they were collected from a queue.
    pub collected_at: Option<Time>,
}

/// What the team has done about a cell's tasks and patterns, as it was when a question began.
#[derive(Clone)]
pub(crate) struct Handling {
    pub statuses: Arc<StatusIndex>,
    pub corrections: Arc<Corrections>,
    pub masks: Arc<Masks>,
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
    pub fn new(cell: Arc<str>, object: Arc<str>, segment: Arc<Segment>, handling: &Handling, role: Role) -> Self {
        let Handling { statuses, corrections, masks } = handling.clone();
        Self {
            cell,
            object,
            segment,
            statuses,
            corrections,
            masks,
            placements: OnceLock::new(),
            role,
            collected_at: None,
        }
    }

    pub fn placement(&self, kind: &Kind) -> &Placement {
        let place_all = || self.segment.signatures.iter().map(|signature| self.corrections.place(signature)).collect();
        &self.placements.get_or_init(place_all)[kind.signature as usize]
    }

    pub fn pattern(&self, row: &Row) -> PatternKey {
        self.placement(self.segment.kind(row)).key
    }

    /// A row's value of any facet. Counting and filtering take shorter ways.
    pub fn value(&self, row: &Row, facet: Facet) -> Cow<'_, str> {
        let segment = &*self.segment;
        match facet.values() {
            FacetValues::Grouped => Cow::Borrowed(segment.grouped(row, index_of(facet))),
            FacetValues::Tallied => Cow::Borrowed(segment.workspace(row)),
            FacetValues::PerTask => segment.per_task(row, index_of(facet)).into(),
            FacetValues::Class => self.pattern(row).class.key().into(),
            FacetValues::Status => self.status(row).key().into(),
            FacetValues::Cell => Cow::Borrowed(&self.cell),
            FacetValues::Pattern => self.pattern(row).id.to_string().into(),
        }
    }

    /// Its own id, then its framework's. A segment holds the first unmasked, so one that masking hides is left out.
    pub fn ids(&self, row: &Row) -> impl Iterator<Item = &str> {
        let own = Some(self.segment.id(row)).filter(|id| !Death::is_id_hidden(id, &self.masks));
        own.into_iter().chain(self.framework_id(row))
    }

    /// As `ids`, but it asks the masks only about an id that is wanted.
    #[inline]
    pub fn has_id(&self, row: &Row, is_wanted: impl Fn(&str) -> bool) -> bool {
        (is_wanted(self.segment.id(row)) || self.framework_id(row).is_some_and(&is_wanted))
            && self.ids(row).any(is_wanted)
    }

    #[inline]
    fn framework_id(&self, row: &Row) -> Option<&str> {
        if !self.segment.has_framework_ids || self.masks.hides_field("id") {
            return None;
        }
        self.segment.origin(row).message.as_ref()?.framework_id.as_deref()
    }

    #[inline]
    pub fn count(&self, row: &Row) -> u64 {
        self.segment.group(row).map_or(1, |group| group.count)
    }

    #[inline]
    pub fn status(&self, row: &Row) -> Status {
        if self.statuses.is_empty() {
            return Status::Open;
        }
        self.statuses.status(self.segment.task_key(row), row.dead_at, self.segment.kind(row).replay)
    }

    /// Without texts, whatever only they tell is left blank.
    pub fn death(&self, row: &Row) -> Death {
        let segment = &*self.segment;
        let kind = segment.kind(row);
        let name = |column| segment.name(row, column).clone();
        let blank_origin =
            || Origin { replay: kind.replay, is_time_guessed: kind.is_time_guessed, ..Origin::default() }.into();
        let mut death = Death {
            locator: Locator {
                cell: self.cell.to_string(),
                object: self.object.to_string(),
                offset: 0,
                digest: row.digest,
            },
            id: String::new(),
            dead_at: from_micros(row.dead_at),
            enqueued_at: None,
            status: self.status(row),
            origin: if segment.has_texts() { segment.origin(row).clone() } else { blank_origin() },
            event: name(Column::EVENT),
            task_group: name(Column::TASK_GROUP),
            workspace_id: segment.workspace(row).clone(),
            actor: String::new(),
            message_group_id: String::new(),
            error_type: name(Column::ERROR_TYPE),
            pattern: self.pattern(row),
            former_patterns: self.placement(kind).formers.clone(),
            payload_bytes: 0,
            record_bytes: 0,
            fingerprint: 0,
            has_error: kind.has_error,
            collected_at: self.collected_at,
        };
        if segment.has_texts() {
            let details = segment.details(row);
            death.locator.offset = details.offset;
            death.id = segment.id(row).to_owned();
            death.enqueued_at = (details.enqueued_at != UNKNOWN_TIME).then(|| from_micros(details.enqueued_at));
            death.actor = segment.per_task(row, Column::ACTOR.index).to_owned();
            death.message_group_id = segment.message_group(row).to_owned();
            death.payload_bytes = details.payload_length as usize;
            death.record_bytes = details.length as usize;
            death.fingerprint = fingerprint(&death.event, segment.payload(row));
        }
        death
    }
}
