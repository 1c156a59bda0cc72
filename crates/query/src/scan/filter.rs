//! Prepares a filter, and decides once for a whole segment what can be.

use std::ops::Range;

use dlqx_model::{Error, Facet, FacetValues, Filter, Narrowing, Result, Status, TimeRange, expression, ids, json};
use dlqx_patterns::PatternId;
use foldhash::HashSet;

use super::{
    condition::Prepared,
    counting_part::{Kind, Name},
    field_column::FieldReader,
    matcher::{Matcher, Test},
    part::Part,
    search::{Search, Searching},
    segment::Depth,
};
use crate::{
    bloom_filter,
    columns::{Column, index_of},
};

/// A filter that has been checked and prepared.
pub(crate) struct Steps(Vec<Step>);

enum Step {
    Died(Range<i64>),
    EventPrefix(String),
    Text(Search),
    Facet {
        facet: Facet,
        value: String,
        exclude: bool,
    },
    Payload {
        keys: Vec<String>,
        value: String,
        exclude: bool,
    },
    Where {
        condition: Prepared,
        depth: Depth,
    },
    /// With the hashes by which a counting part knows them.
    Ids {
        ids: HashSet<String>,
        task_keys: HashSet<u64>,
    },
}

impl Step {
    fn reads_texts(&self) -> bool {
        match self {
            Self::Died(_) | Self::EventPrefix(_) => false,
            Self::Facet { facet, .. } => facet.values() == FacetValues::PerTask,
            Self::Where { depth, .. } => *depth > Depth::Counts,
            Self::Text(_) | Self::Payload { .. } | Self::Ids { .. } => true,
        }
    }
}

impl Steps {
    const MOST: usize = 50;

    pub fn new(filter: &Filter) -> Result<Self> {
        if filter.0.len() > Self::MOST {
            return Err(Error::invalid(format!("The filter has over {} steps. Remove some.", Self::MOST)));
        }
        let steps = filter.0.iter().cloned().map(|narrowing| {
            Ok(match narrowing {
                Narrowing::Died(range) => Step::Died(range.micros()),
                Narrowing::EventPrefix { prefix } => Step::EventPrefix(prefix),
                Narrowing::Text { text } => Step::Text(Search::new(&text)?),
                Narrowing::Where { expression: text } => {
                    let condition = expression::parse(&text).map_err(|mistake| mistake.into_error(&text))?;
                    let depth = condition.fields().map(Depth::of).max().unwrap_or_default();
                    Step::Where { condition: Prepared::new(&condition)?, depth }
                }
                Narrowing::Ids { ids } => {
                    ids::check(&ids)?;
                    Step::Ids {
                        task_keys: ids.iter().map(|id| bloom_filter::hash(id)).collect(),
                        ids: ids.into_iter().collect(),
                    }
                }
                Narrowing::Facet { facet: Facet::Status, value, .. }
                    if !Status::ALL.map(Status::key).contains(&&*value) =>
                {
                    let known = Status::ALL.map(Status::key).join(", ");
                    return Err(Error::invalid(format!("{value:?} is not a status. Choose from {known}.")));
                }
                Narrowing::Facet { facet, value, exclude } => Step::Facet { facet, value, exclude },
                Narrowing::Payload { pointer, value, exclude } => {
                    let not_one =
                        || Error::invalid(format!("{pointer:?} is not a JSON Pointer such as /client/version."));
                    Step::Payload { keys: json::pointer_keys(&pointer).ok_or_else(not_one)?, value, exclude }
                }
            })
        });
        steps.collect::<Result<_>>().map(Self)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The place of the first time selection, or else the end.
    pub fn before_time(&self) -> usize {
        self.0.iter().take_while(|step| !matches!(step, Step::Died(_))).count()
    }

    pub fn are_decided_by_counts(&self) -> bool {
        !self.0.iter().any(Step::reads_texts)
    }

    /// Whether a row of a part without texts might match, once they are known.
    pub fn may_match(&self, part: &Part, range: TimeRange) -> bool {
        let mut matcher = self.assuming(true, part);
        part.segment.rows_in(range).iter().any(|row| matcher.matches(row))
    }

    /// Whether it takes the part's texts to tell how many steps each of its rows passes.
    pub fn need_texts_of(&self, part: &Part, range: TimeRange) -> bool {
        let rows = part.segment.rows_in(range);
        let needs_texts = |step: &Step| match step {
            Step::Ids { task_keys, .. } if !part.segment.has_framework_ids => {
                rows.iter().any(|row| task_keys.contains(&part.segment.task_key(row)))
            }
            _ => step.reads_texts(),
        };
        !rows.is_empty() && self.0.iter().any(needs_texts)
    }

    /// On a part without texts, a step that reads them fails. The two methods above tell where that is right.
    pub fn on<'a>(&'a self, part: &'a Part) -> Matcher<'a> {
        self.assuming(false, part)
    }

    fn assuming<'a>(&'a self, unread_steps_pass: bool, part: &'a Part) -> Matcher<'a> {
        let segment = &*part.segment;
        let kinds = |accept: &dyn Fn(&Kind) -> bool| Test::Kind(segment.kinds.iter().map(accept).collect());
        let names = |column: usize, accept: &dyn Fn(&str) -> bool| {
            let accepted = Vec::from_iter(segment.names.iter().map(|name| accept(&name.text)));
            kinds(&|kind| accepted[kind.names[column] as usize])
        };
        let tests = self.0.iter().map(|step| match step {
            Step::Ids { task_keys, .. } if unread_steps_pass && !segment.has_framework_ids => Test::TaskKeys(task_keys),
            _ if step.reads_texts() && !segment.has_texts() => Test::All(unread_steps_pass),
            Step::Died(range) => Test::Died(range),
            Step::EventPrefix(prefix) => names(Column::EVENT.index, &|event| event.starts_with(prefix)),
            Step::Text(search) => Test::Text(Searching::new(search, part)),
            Step::Where { condition, .. } => Test::Where(condition, FieldReader::new(part)),
            Step::Ids { ids, .. } => Test::Ids(ids),
            Step::Payload { keys, value, exclude } => Test::Payload { keys, value, exclude: *exclude },
            Step::Facet { facet, value, exclude } => {
                let accept = |text: &str| (text == value) != *exclude;

                match facet.values() {
                    FacetValues::Grouped => names(index_of(*facet), &accept),
                    FacetValues::PerTask => Test::PerTask { index: index_of(*facet), value, exclude: *exclude },
                    FacetValues::Tallied => {
                        let wanted = Name::new(value.as_str().into());
                        let index = segment
                            .workspaces
                            .iter()
                            .position(|name| name.hash == wanted.hash && name.text == wanted.text);
                        Test::Workspace { index, exclude: *exclude }
                    }

                    FacetValues::Status => Test::Status(Status::ALL.map(|status| accept(status.key()))),
                    FacetValues::Cell => Test::All(accept(&part.cell)),
                    FacetValues::Class => kinds(&|kind| accept(part.placement(kind).key.class.key())),
                    FacetValues::Pattern => {
                        let wanted = PatternId::parse(value).map(|id| part.corrections.target_of(id));
                        kinds(&|kind| wanted.is_some_and(|id| part.placement(kind).is_or_was(id)) != *exclude)
                    }
                }
            }
        });
        Matcher { part, tests: tests.collect() }
    }
}
