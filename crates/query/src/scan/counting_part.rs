//! What counting needs of a piece of an object. It is a tenth of the piece, holds no payload, and is kept the longest.

use std::sync::Arc;

use dlqx_model::{ReplayId, TimeRange};
use dlqx_patterns::Signature;
use dlqx_records::FieldSet;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::errors::Stack;
use crate::columns::{Column, GROUPED};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CountingPart {
    /// Oldest death first.
    pub rows: Vec<Row>,
    /// One for each row.
    pub marks: Vec<Mark>,
    pub kinds: Vec<Kind>,
    pub signatures: Vec<Signature>,
    pub examples: Vec<Example>,
    /// Those that the kinds use.
    pub names: Vec<Name>,
    pub workspaces: Vec<Name>,
    pub has_framework_ids: bool,
    pub unreadable_records: u64,
    /// The first few of those.
    pub bad_records: Vec<BadRecord>,
    /// The mapping's fields that some record has.
    pub matched: FieldSet,
    /// Why some bodies could not be decoded.
    pub notices: Vec<String>,
}

/// What counting and sampling read of every task. It is small, since memory sets their pace.
#[derive(Serialize, Deserialize)]
pub(crate) struct Row {
    #[serde(with = "postcard::fixint::le")]
    pub dead_at: i64,
    #[serde(with = "postcard::fixint::le")]
    pub digest: u64,
    pub kind: u32,
    pub workspace: u32,
}

/// What they read of only some tasks, or only at times.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[repr(C, packed(4))]
pub(crate) struct Mark {
    /// The hash of its id, by which its status is found.
    #[serde(with = "postcard::fixint::le")]
    pub task_key: u64,
    /// An index into `examples`.
    pub example: u32,
}

/// What many rows have in common, so that it is tested and counted once for them all.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Kind {
    /// Indices into `names`, one for each grouped column.
    pub names: [u32; GROUPED.len()],
    /// An index into `signatures`.
    pub signature: u32,
    /// The one that its tasks died in.
    pub replay: Option<ReplayId>,
    pub has_error: bool,
    pub is_time_guessed: bool,
}

/// An error as it is shown, by which a pattern is described.
#[derive(Serialize, Deserialize)]
pub(crate) struct Example {
    pub message: Box<str>,
    /// The file on disk holds each stack once for the whole object.
    #[serde(skip)]
    pub stack: Arc<Stack>,
}

/// A value that repeats across rows. The hash lets segments be counted together without comparing text.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Name {
    pub text: Arc<str>,
    #[serde(with = "postcard::fixint::le")]
    pub hash: u64,
}

impl Name {
    pub fn new(text: Arc<str>) -> Self {
        Self { hash: xxh3_64(text.as_bytes()), text }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BadRecord {
    pub line: Option<u64>,
    pub cause: String,
    pub excerpt: Option<String>,
}

/// A whole object, as far as counting goes.
#[derive(Serialize, Deserialize)]
pub(crate) struct CountedObject {
    /// In the order of the text. A large object has several, so that no more than a piece need be in memory.
    pub pieces: Vec<Arc<CountingPart>>,
    /// Why it could not be read to its end.
    pub problem: Option<String>,
    pub stored_as_is: bool,
    pub text_bytes: u64,
    /// Bytes of memory.
    #[serde(skip)]
    pub weight: u64,
}

impl CountedObject {
    pub fn tasks(&self) -> u64 {
        self.pieces.iter().map(|piece| piece.rows.len() as u64).sum()
    }

    pub fn bad_records(&self) -> impl Iterator<Item = &BadRecord> {
        self.pieces.iter().flat_map(|piece| &piece.bad_records)
    }
}

impl CountingPart {
    /// Bytes of memory, but for the stacks, which objects share.
    pub fn weight(&self) -> u64 {
        // With what the allocator adds.
        let text = |text: &str| text.len() + 32;
        let names = self.names.iter().chain(&self.workspaces).map(|name| size_of::<Name>() + text(&name.text));
        let examples = self.examples.iter().map(|example| size_of::<Example>() + text(&example.message));
        let bad = self.bad_records.iter().map(|bad| text(&bad.cause) + bad.excerpt.as_deref().map_or(0, text));
        let tables = size_of_val(&self.rows[..]) + size_of_val(&self.marks[..]) + size_of_val(&self.kinds[..]);
        let shapes = self
            .signatures
            .iter()
            .map(|signature| size_of::<Signature>() + signature.shape.as_ref().map_or(0, |shape| shape.bytes()));
        (size_of::<Self>() + tables + names.chain(examples).chain(bad).chain(shapes).sum::<usize>()) as u64
    }

    pub fn rows_in(&self, range: TimeRange) -> &[Row] {
        let micros = range.micros();
        // Bisecting misses the processor's cache at every step, and most segments lie wholly inside.
        if [self.rows.first(), self.rows.last()].into_iter().flatten().all(|row| micros.contains(&row.dead_at)) {
            return &self.rows;
        }
        let first_from = |micros| self.rows.partition_point(|row| row.dead_at < micros);
        &self.rows[first_from(micros.start)..first_from(micros.end)]
    }

    #[inline]
    pub fn index(&self, row: &Row) -> usize {
        self.rows.element_offset(row).expect("the row is one of this segment's")
    }

    #[inline]
    pub fn task_key(&self, row: &Row) -> u64 {
        self.marks[self.index(row)].task_key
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
}
