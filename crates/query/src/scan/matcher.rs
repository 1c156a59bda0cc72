//! Tests one segment's rows against a filter.

use std::ops::Range;

use dlqx_model::{Status, json};
use foldhash::HashSet;

use super::{condition::Prepared, counting_part::Row, field_column::FieldReader, part::Part, search::Searching};

pub(crate) struct Matcher<'a> {
    pub(super) part: &'a Part,
    /// One for each step.
    pub(super) tests: Vec<Test<'a>>,
}

pub(super) enum Test<'a> {
    All(bool),
    Died(&'a Range<i64>),
    Kind(Vec<bool>),
    Workspace { index: Option<usize>, exclude: bool },
    PerTask { index: usize, value: &'a str, exclude: bool },
    Status([bool; Status::ALL.len()]),
    Text(Searching<'a>),
    Where(&'a Prepared, FieldReader<'a>),
    Ids(&'a HashSet<String>),
    TaskKeys(&'a HashSet<u64>),
    Payload { keys: &'a [String], value: &'a str, exclude: bool },
}

pub(crate) struct Sifted<'r> {
    /// How many tasks are left after each number of steps, from none on.
    pub left_after: Vec<u64>,
    /// Those that pass all steps but the time selections.
    rows: Vec<&'r Row>,
    /// What the time selections have in common.
    selection: Range<i64>,
}

impl Matcher<'_> {
    #[inline]
    pub fn matches(&mut self, row: &Row) -> bool {
        self.tests.iter_mut().all(|test| test.passes(self.part, row))
    }

    /// Takes all rows through a step before the next, which is several times as fast as a row at a time.
    pub fn sift<'r>(&mut self, rows: &'r [Row]) -> Sifted<'r> {
        let part = self.part;
        let mut sifted = Sifted { left_after: Vec::new(), rows: rows.iter().collect(), selection: i64::MIN..i64::MAX };
        sifted.count_what_is_left(part);
        for test in &mut self.tests {
            match test {
                Test::Died(times) => sifted.select(times),
                test => sifted.keep(|row| test.passes(part, row)),
            }
            sifted.count_what_is_left(part);
        }
        sifted
    }
}

impl<'r> Sifted<'r> {
    /// The rows before the time selection, in it and after it, each oldest first.
    pub fn by_time(&self) -> [&[&'r Row]; 3] {
        let (before, rest) = self.rows.split_at(self.rows.partition_point(|row| row.dead_at < self.selection.start));
        let (selected, after) = rest.split_at(rest.partition_point(|row| row.dead_at < self.selection.end));
        [before, selected, after]
    }

    fn select(&mut self, times: &Range<i64>) {
        self.selection = self.selection.start.max(times.start)..self.selection.end.min(times.end);
    }

    /// Unlike `retain`, it does not branch on an outcome that the processor cannot predict.
    fn keep(&mut self, mut passes: impl FnMut(&Row) -> bool) {
        let rows = &mut self.rows[..];
        let mut kept = 0;
        for index in 0..rows.len() {
            let row = rows[index];
            rows[kept] = row;
            kept += usize::from(passes(row));
        }
        self.rows.truncate(kept);
    }

    fn count_what_is_left(&mut self, part: &Part) {
        let [_, selected, _] = self.by_time();
        let tasks = if part.segment.representatives.is_empty() {
            selected.len() as u64
        } else {
            selected.iter().map(|row| part.count(row)).sum()
        };
        self.left_after.push(tasks);
    }
}

impl Test<'_> {
    #[inline(always)]
    fn passes(&mut self, part: &Part, row: &Row) -> bool {
        let segment = &*part.segment;
        match self {
            Self::All(passes) => *passes,
            Self::Died(range) => range.contains(&row.dead_at),
            Self::Kind(accepted) => accepted[row.kind as usize],
            Self::Workspace { index, exclude } => (Some(row.workspace as usize) == *index) != *exclude,
            Self::PerTask { index, value, exclude } => (segment.per_task(row, *index) == *value) != *exclude,
            Self::Status(accepted) => accepted[part.status(row) as usize],
            Self::Text(searching) => searching.finds_in(row),
            Self::Where(condition, fields) => condition.holds(fields, row),
            Self::TaskKeys(task_keys) => task_keys.contains(&segment.task_key(row)),
            Self::Ids(ids) => part.has_id(row, |id| ids.contains(id)),
            Self::Payload { keys, value, exclude } => {
                json::values_at(segment.payload(row), keys).iter().any(|found| json::same_value(found, value))
                    != *exclude
            }
        }
    }
}
