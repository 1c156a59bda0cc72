//! Counts everything for the first screen in one pass over the rows.

mod names;
mod pattern_row;
mod patterns;
mod tallies;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use dlqx_cell::on_cpu;
use dlqx_model::{
    Class, Facet, FacetCounts, FacetValues, MissingErrors, Query, Result, ScanReport, Spike, Status, Summary,
    TimeRange, ValueCount, time::Buckets,
};

use crate::{
    Engine, Progress, Rules,
    columns::{GROUPED, index_of},
    scan::{
        Fold, Folds, Listed,
        counting_part::Name,
        filter::Steps,
        part::{Part, Role},
    },
    sql::Need,
};
use names::{NAMELESS, Names};
use patterns::Patterns;
pub use patterns::TABLE_ROWS;

const FACET_VALUES: usize = 20;
/// The grouped columns are counted first, and then the workspace.
const WORKSPACE: usize = GROUPED.len();

impl Engine {
    /// Without the outliers, which may need more than the query's range.
    pub async fn summary(&self, query: &Query, progress: &Progress) -> Result<Summary> {
        self.summary_without(HashSet::new(), query, progress).await
    }

    /// The patterns that are set aside are counted, but left out of the table and its remainder.
    pub async fn summary_without(
        &self,
        set_aside: HashSet<String>,
        query: &Query,
        progress: &Progress,
    ) -> Result<Summary> {
        let blank = Counts::new(query)?;
        let listed = self.list(query, progress).await?;
        let key = listed.fingerprint(BTreeSet::from_iter(&set_aside));
        self.summaries.join(key, self.count(query, listed, blank, set_aside, progress)).await
    }

    async fn count(
        &self,
        query: &Query,
        listed: Listed<'_, '_>,
        blank: Counts,
        set_aside: HashSet<String>,
        progress: &Progress,
    ) -> Result<Summary> {
        let folds = Arc::new(Folds::new(blank));
        let (rules, set_aside) = (self.rules.clone(), Arc::new(set_aside));
        let so_far = (folds.clone(), rules.clone(), set_aside.clone());
        // Beside the hours that are still unread, any that has been read would pass for a spike.
        progress.offer_summary(move || Summary {
            is_partial: true,
            spikes: Vec::new(),
            ..so_far.0.so_far().summary(&so_far.1, &so_far.2)
        });
        let sweep = listed.sweep_into(Need::Counts, folds).await?;
        let (counts, coverage) = (sweep.fold, sweep.coverage);
        let nearest = if counts.left_after[0] == 0 { coverage.nearest_data().await } else { None };
        let missing_errors = self.missing_errors(&self.cells.in_scope(&query.scope)?, counts.without_error);
        let counted = on_cpu(move || counts.summary(&rules, &set_aside)).await;
        let unreadable = coverage.gaps.records + coverage.gaps.objects;
        Ok(Summary { unreadable, gaps: coverage.gaps, nearest, missing_errors, scan: coverage.report, ..counted })
    }
}

#[derive(Clone)]
struct Counts {
    steps: Arc<Steps>,
    range: TimeRange,
    /// How many tasks are left after each number of steps, from none on.
    left_after: Vec<u64>,
    patterns: Patterns,
    names: Names,
    cells: HashMap<u32, u64>,
    statuses: [u64; Status::ALL.len()],
    without_error: u64,
    /// By the name's number, then by column.
    columns: Vec<[u64; WORKSPACE + 1]>,
}

impl Counts {
    fn new(query: &Query) -> Result<Self> {
        let steps = Steps::new(&query.filter)?;
        let range = query.scope.range();
        Ok(Self {
            left_after: vec![0; steps.count() + 1],
            steps: Arc::new(steps),
            range,
            patterns: Patterns::new(Buckets::of(range)),
            names: Names::default(),
            cells: HashMap::new(),
            statuses: Default::default(),
            without_error: 0,
            columns: Default::default(),
        })
    }

    /// What the counts alone tell.
    fn summary(&self, rules: &Rules, set_aside: &HashSet<String>) -> Summary {
        let (series, histogram) = self.patterns.histogram(rules, &self.names);
        let (patterns, other_patterns) = self.patterns.table(rules, &self.names, set_aside);
        Summary {
            total: self.left_after[self.steps.count()],
            in_range: self.left_after[0],
            after_step: self.left_after[1..].to_vec(),
            is_partial: false,
            unreadable: 0,
            gaps: Default::default(),
            bucket_seconds: Buckets::of(self.range).seconds(),
            spikes: Spike::find(&histogram),
            histogram,
            series,
            patterns,
            other_patterns,
            workspaces: self.column(WORKSPACE).filter(|(name, count)| *name != NAMELESS && *count > 0).count() as u64,
            facets: self.facets(),
            outliers: Vec::new(),
            watching_since: None,
            replays: Vec::new(),
            nearest: None,
            missing_errors: MissingErrors::default(),
            scan: ScanReport::empty(chrono::Utc::now()),
        }
    }

    fn column(&self, index: usize) -> impl Iterator<Item = (u32, u64)> {
        (0..).zip(self.columns.iter().map(move |counts| counts[index]))
    }

    fn facets(&self) -> Vec<FacetCounts> {
        Facet::ALL.iter().filter_map(|facet| self.counts_of(*facet)).collect()
    }

    /// The facet's largest values, if it is one that is counted.
    fn counts_of(&self, facet: Facet) -> Option<FacetCounts> {
        let (values, other) = match facet.values() {
            FacetValues::Grouped => self.names.rank(self.column(index_of(facet)), FACET_VALUES),
            FacetValues::Tallied => self.names.rank(self.column(WORKSPACE), FACET_VALUES),
            FacetValues::Class => {
                ValueCount::rank(Class::ALL.map(|class| (class.key(), self.patterns.count_of(class))), FACET_VALUES)
            }
            FacetValues::Status => {
                ValueCount::rank(Status::ALL.map(Status::key).into_iter().zip(self.statuses), FACET_VALUES)
            }
            FacetValues::Cell => self.names.rank(self.cells.clone().into_iter(), FACET_VALUES),
            FacetValues::PerTask | FacetValues::Pattern => return None,
        };
        Some(FacetCounts { facet, values, other })
    }
}

impl Fold for Counts {
    fn needs_texts(&self, part: &Part) -> bool {
        self.steps.need_texts_of(part, self.range)
    }

    fn visit(&mut self, part: &Part) {
        let segment = &*part.segment;
        let rows = part.segment.rows_in(self.range);
        if rows.is_empty() {
            return;
        }

        let sifted = self.steps.on(part).sift(rows);
        let before_time = self.steps.before_time();
        let counts_after = |steps: usize| match part.role {
            Role::Whole => true,
            Role::Backdrop => steps <= before_time,
            Role::Selected => steps > before_time,
        };
        for (steps, left) in sifted.left_after.iter().enumerate().filter(|(steps, _)| counts_after(*steps)) {
            self.left_after[steps] += left;
        }

        let [before, selected, after] = sifted.by_time();
        let selected_match = part.role != Role::Backdrop || before_time == self.steps.count();
        let mut patterns = self.patterns.on(part);
        // Newest first, so that each pattern meets its latest task before the others.
        patterns.add(after, false);
        patterns.add(selected, selected_match);
        patterns.add(before, false);

        let matching = if selected_match { selected } else { &[] };
        let mut by_kind = vec![0; segment.kinds.len()];
        let mut by_workspace = vec![0; segment.workspaces.len()];
        for row in matching {
            let count = part.count(row);
            by_kind[row.kind as usize] += count;
            self.statuses[part.status(row) as usize] += count;
            segment.for_each_workspace(row, |workspace, tasks| by_workspace[workspace] += tasks);
        }
        // Only the names of matching rows are numbered.
        let mut count_name = |name: &Name, column: usize, count: u64| {
            let number = self.names.number(name);
            self.columns.resize(self.names.all().len(), Default::default());
            self.columns[number as usize][column] += count;
            number
        };
        let matched: u64 = by_kind.iter().sum();
        let mut by_name = vec![[0; WORKSPACE]; segment.names.len()];
        for (kind, count) in segment.kinds.iter().zip(&by_kind) {
            self.without_error += if kind.has_error { 0 } else { *count };
            for (column, name) in kind.names.iter().enumerate() {
                by_name[*name as usize][column] += count;
            }
        }
        let mut names = vec![NAMELESS; by_name.len()];
        for (index, counts) in by_name.into_iter().enumerate() {
            for (column, count) in counts.into_iter().enumerate().filter(|(_, count)| *count > 0) {
                names[index] = count_name(&segment.names[index], column, count);
            }
        }
        let workspaces = segment.workspaces.iter().zip(by_workspace);
        let workspaces =
            workspaces.map(|(name, count)| if count > 0 { count_name(name, WORKSPACE, count) } else { NAMELESS });
        patterns.finish(matching, &by_kind, &names, &Vec::from_iter(workspaces));
        *self.cells.entry(self.names.number(&Name::new(part.cell.clone()))).or_default() += matched;
    }

    fn merge(&mut self, other: Self) {
        for (count, more) in self.left_after.iter_mut().zip(other.left_after) {
            *count += more;
        }
        self.without_error += other.without_error;
        let numbers = self.names.numbers(other.names.all());
        self.columns.resize(self.names.all().len(), Default::default());
        self.patterns.merge(other.patterns, &numbers);
        for (cell, count) in other.cells {
            *self.cells.entry(numbers[cell as usize]).or_default() += count;
        }
        for (count, more) in self.statuses.iter_mut().zip(other.statuses) {
            *count += more;
        }
        for (number, more) in numbers.iter().zip(other.columns) {
            for (count, more) in self.columns[*number as usize].iter_mut().zip(more) {
                *count += more;
            }
        }
    }
}
