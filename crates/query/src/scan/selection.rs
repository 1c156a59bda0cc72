//! Every match of a query, at about a hundred bytes each, so that a million can be planned or exported.

use std::sync::Arc;

use dlqx_cell::on_cpu;
use dlqx_model::{Gaps, Locator, Query, Result, Status, Time, TimeRange, time::from_micros};
use dlqx_patterns::{Formers, PatternKey};
use foldhash::HashSet;

use super::{
    Fold, Progress,
    counting_part::Row,
    filter::Steps,
    part::Part,
    segment::{Segment, UNKNOWN_TIME},
};
use crate::{Death, Engine, Granularity, Origin, columns::Column, fingerprint, sql::Need};

/// Newest first.
pub struct Selection {
    blocks: Vec<Block>,
    /// A block, and a place among its tasks.
    order: Vec<(u32, u32)>,
}

/// The matches in one piece of an object.
#[derive(Clone)]
struct Block {
    /// Without texts, so that it keeps no payload in memory.
    part: Part,
    origins: Vec<Arc<Origin>>,
    tasks: Vec<Kept>,
    /// Each task's id, actor and message group, back to back.
    texts: String,
}

/// What the counting part does not tell of a task.
#[derive(Clone)]
struct Kept {
    enqueued_at: i64,
    fingerprint: u64,
    row: u32,
    origin: u32,
    offset: u32,
    record_bytes: u32,
    payload_bytes: u32,
    /// Where its texts start, and where each of them ends.
    bounds: [u32; 4],
}

/// One death of a selection. Its methods are `Death`'s fields and methods of the same names.
#[derive(Clone, Copy)]
pub struct Selected<'a> {
    block: &'a Block,
    kept: &'a Kept,
}

/// A locator's cell, object, offset and digest, borrowed.
pub type Place<'a> = (&'a str, &'a str, u32, u64);

impl Engine {
    /// With `picked`, only the deaths that have the very record of one of those.
    pub async fn select(
        &self,
        query: &Query,
        picked: Option<&[Locator]>,
        progress: &Progress,
    ) -> Result<(Selection, Gaps)> {
        let blank = Selecting {
            steps: Arc::new(Steps::new(&query.filter)?),
            range: query.scope.range(),
            digests: picked.map(|picked| Arc::new(picked.iter().map(|locator| locator.digest).collect())),
            blocks: Vec::new(),
        };
        let sweep = self.sweep(query, Need::Deaths(Granularity::Each), progress, blank).await?;
        let blocks = sweep.fold.blocks;
        Ok((on_cpu(move || Selection::newest_first(blocks)).await, sweep.coverage.gaps))
    }
}

impl Selection {
    fn newest_first(blocks: Vec<Block>) -> Self {
        let mut order = Vec::with_capacity(blocks.iter().map(|block| block.tasks.len()).sum());
        for (number, block) in (0..).zip(&blocks) {
            order.extend((0..block.tasks.len() as u32).map(|task| (number, task)));
        }
        order.sort_unstable_by(|a, b| {
            let [a, b] = [a, b].map(|at| Selected::at(&blocks, *at));
            b.row().dead_at.cmp(&a.row().dead_at).then_with(|| b.place().cmp(&a.place()))
        });
        Self { blocks, order }
    }

    pub fn count(&self) -> usize {
        self.order.len()
    }

    pub fn get(&self, index: usize) -> Option<Selected<'_>> {
        Some(Selected::at(&self.blocks, *self.order.get(index)?))
    }

    pub fn iter(&self) -> impl Iterator<Item = Selected<'_>> {
        self.order.iter().map(|at| Selected::at(&self.blocks, *at))
    }

    pub fn retain(&mut self, mut is_kept: impl FnMut(Selected) -> bool) {
        self.order.retain(|at| is_kept(Selected::at(&self.blocks, *at)));
    }
}

impl<'a> Selected<'a> {
    fn at(blocks: &'a [Block], (block, task): (u32, u32)) -> Self {
        let block = &blocks[block as usize];
        Self { block, kept: &block.tasks[task as usize] }
    }

    fn segment(self) -> &'a Segment {
        &self.block.part.segment
    }

    fn row(self) -> &'a Row {
        &self.segment().rows[self.kept.row as usize]
    }

    fn text(self, index: usize) -> &'a str {
        &self.block.texts[self.kept.bounds[index] as usize..self.kept.bounds[index + 1] as usize]
    }

    pub fn id(self) -> &'a str {
        self.text(0)
    }

    fn actor(self) -> &'a str {
        self.text(1)
    }

    pub fn message_group_id(self) -> &'a str {
        self.text(2)
    }

    pub fn cell(self) -> &'a str {
        &self.block.part.cell
    }

    pub fn object(self) -> &'a str {
        &self.block.part.object
    }

    pub fn digest(self) -> u64 {
        self.row().digest
    }

    pub fn place(self) -> Place<'a> {
        (self.cell(), self.object(), self.kept.offset, self.digest())
    }

    pub fn locator(self) -> Locator {
        let (cell, object, offset, digest) = self.place();
        Locator { cell: cell.to_owned(), object: object.to_owned(), offset, digest }
    }

    pub fn dead_at(self) -> Time {
        from_micros(self.row().dead_at)
    }

    pub fn enqueued_at(self) -> Option<Time> {
        (self.kept.enqueued_at != UNKNOWN_TIME).then(|| from_micros(self.kept.enqueued_at))
    }

    pub fn collected_at(self) -> Option<Time> {
        self.block.part.collected_at
    }

    pub fn status(self) -> Status {
        self.block.part.status(self.row())
    }

    pub fn origin(self) -> &'a Arc<Origin> {
        &self.block.origins[self.kept.origin as usize]
    }

    pub fn event(self) -> &'a str {
        self.segment().name(self.row(), Column::EVENT)
    }

    pub fn routing_event(self) -> &'a str {
        self.origin().routing_event(self.event())
    }

    pub fn task_group(self) -> &'a str {
        self.segment().name(self.row(), Column::TASK_GROUP)
    }

    pub fn error_type(self) -> &'a str {
        self.segment().name(self.row(), Column::ERROR_TYPE)
    }

    pub fn workspace_id(self) -> &'a str {
        self.segment().workspace(self.row())
    }

    pub fn order_group(self) -> &'a str {
        if self.message_group_id().is_empty() { self.workspace_id() } else { self.message_group_id() }
    }

    pub fn order_group_hash(self) -> u64 {
        self.origin().order_group_hash(self.order_group())
    }

    pub fn pattern(self) -> PatternKey {
        self.block.part.pattern(self.row())
    }

    pub fn former_patterns(self) -> &'a Formers {
        &self.block.part.placement(self.segment().kind(self.row())).formers
    }

    pub fn payload_bytes(self) -> usize {
        self.kept.payload_bytes as usize
    }

    pub fn record_bytes(self) -> usize {
        self.kept.record_bytes as usize
    }

    pub fn fingerprint(self) -> u64 {
        self.kept.fingerprint
    }

    pub fn to_death(self) -> Death {
        let mut death = self.block.part.death(self.row());
        death.locator.offset = self.kept.offset;
        Death {
            id: self.id().to_owned(),
            enqueued_at: self.enqueued_at(),
            origin: self.origin().clone(),
            actor: self.actor().to_owned(),
            message_group_id: self.message_group_id().to_owned(),
            payload_bytes: self.payload_bytes(),
            record_bytes: self.record_bytes(),
            fingerprint: self.fingerprint(),
            ..death
        }
    }
}

impl Block {
    fn new(whole: &Part, rows: &[&Row]) -> Self {
        let segment = &*whole.segment;
        let mut texts = String::new();
        let keep = |row: &&Row| {
            let mut bounds = [texts.len() as u32; 4];
            let own = [segment.id(row), segment.per_task(row, Column::ACTOR.index), segment.message_group(row)];
            for (end, text) in bounds[1..].iter_mut().zip(own) {
                texts.push_str(text);
                *end = texts.len() as u32;
            }
            let details = segment.details(row);
            Kept {
                enqueued_at: details.enqueued_at,
                fingerprint: fingerprint(segment.name(row, Column::EVENT), segment.payload(row)),
                row: segment.index(row) as u32,
                origin: details.origin,
                offset: details.offset,
                record_bytes: details.length,
                payload_bytes: details.payload_length,
                bounds,
            }
        };
        let tasks = rows.iter().map(keep).collect();
        texts.shrink_to_fit();
        let mut part = whole.clone();
        part.segment = Segment::from(segment.counting.clone()).into();
        Self { part, origins: segment.origins.clone(), tasks, texts }
    }
}

#[derive(Clone)]
struct Selecting {
    steps: Arc<Steps>,
    range: TimeRange,
    /// Nothing for all that match.
    digests: Option<Arc<HashSet<u64>>>,
    blocks: Vec<Block>,
}

impl Selecting {
    fn picked_in<'a>(&'a self, part: &'a Part) -> impl Iterator<Item = &'a Row> {
        let is_picked = |row: &&Row| self.digests.as_ref().is_none_or(|digests| digests.contains(&row.digest));
        part.segment.rows_in(self.range).iter().filter(is_picked)
    }
}

impl Fold for Selecting {
    fn needs_texts(&self, part: &Part) -> bool {
        self.picked_in(part).next().is_some() && self.steps.may_match(part, self.range)
    }

    fn visit(&mut self, part: &Part) {
        let mut matcher = self.steps.on(part);
        let rows: Vec<_> = self.picked_in(part).filter(|row| matcher.matches(row)).collect();
        if !rows.is_empty() {
            let block = Block::new(part, &rows);
            self.blocks.push(block);
        }
    }

    fn merge(&mut self, mut other: Self) {
        self.blocks.append(&mut other.blocks);
    }
}
