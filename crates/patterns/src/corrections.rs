//! What a team has merged, split and classed anew. It applies to the patterns that the rules give, oldest first.

use std::{collections::BTreeSet, sync::Arc};

use dlqx_model::{Class, Correction, FormerId, TriageAction, TriageEntry};
use regex::Regex;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{PatternId, PatternKey, shape::Shape};

/// All that decides which pattern a task is counted in.
#[derive(Clone, Serialize, Deserialize)]
pub struct Signature {
    pub key: PatternKey,
    pub p1: PatternId,
    pub shape: Option<Arc<Shape>>,
    pub split_values: SplitValues,
}

/// What each split's expression finds in a task, by the hash of that expression.
pub type SplitValues = Vec<(u64, Arc<str>)>;

/// Where the corrections put a signature.
#[derive(Clone, Debug)]
pub struct Placement {
    pub key: PatternKey,
    pub formers: Formers,
    /// The last pattern that it was split from, and its value there.
    pub part_of: Option<(PatternId, Arc<str>)>,
    /// Why its class is not what the rules say.
    pub class_evidence: Option<Arc<str>>,
    pub is_merged: bool,
}

/// The ids that a task has had before its present one.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Formers {
    p1: PatternId,
    corrected: Vec<PatternId>,
    /// So many of the oldest belong to a pattern that was merged into another.
    merged_away: usize,
}

impl Formers {
    /// Oldest first, each with whether it was merged into another pattern.
    pub fn iter(&self) -> impl Iterator<Item = (PatternId, bool)> {
        let all = std::iter::once(self.p1).chain(self.corrected.iter().copied());
        all.enumerate().map(|(index, id)| (id, index < self.merged_away))
    }

    pub fn holds(&self, id: PatternId) -> bool {
        self.p1 == id || self.corrected.contains(&id)
    }

    /// Of tasks that are now one pattern, in order and each once.
    pub fn as_ids<'a>(all: impl Iterator<Item = &'a Self>) -> Vec<FormerId> {
        let ids = BTreeSet::from_iter(all.flat_map(Self::iter));
        ids.into_iter().map(|(id, is_merged_away)| FormerId { id: id.to_string(), is_merged_away }).collect()
    }
}

impl Placement {
    pub fn is_or_was(&self, id: PatternId) -> bool {
        self.key.id == id || self.formers.holds(id)
    }

    fn move_to(&mut self, id: PatternId) {
        self.formers.corrected.push(std::mem::replace(&mut self.key.id, id));
    }

    fn set_class(&mut self, class: Class, evidence: &Arc<str>) {
        self.key.class = class;
        self.class_evidence = Some(evidence.clone());
    }
}

#[derive(Default)]
pub struct Corrections {
    steps: Vec<Step>,
    /// Changes with any of them.
    pub version: u64,
}

struct Step {
    pattern: PatternId,
    part_of: Option<PatternId>,
    change: Change,
    /// Of a class that it sets.
    evidence: Arc<str>,
}

enum Change {
    Merge {
        sources: Vec<PatternId>,
        fitting: Vec<PatternId>,
        taken_out: Vec<PatternId>,
        class: Class,
        template: Option<Shape>,
    },
    Split {
        expression: Regex,
        hash: u64,
        in_stack: bool,
    },
    Class(Class),
}

impl Corrections {
    /// From one environment's entries, oldest first.
    pub fn new<'a>(entries: impl Iterator<Item = &'a TriageEntry>) -> Self {
        let mut all = Self::default();
        for entry in entries.filter(|entry| entry.action.is_correction()) {
            let Some(pattern) = PatternId::parse(&entry.pattern) else { continue };
            all.version += 1;
            match entry.action {
                TriageAction::Unmerge => all.unmerge(pattern),
                TriageAction::Unsplit => all.unsplit(pattern),
                _ => all.steps.extend(Step::new(pattern, entry)),
            }
        }
        all
    }

    fn unsplit(&mut self, pattern: PatternId) {
        self.steps.retain(|step| !step.splits(pattern));
        for of_part in Vec::from_iter(self.steps.extract_if(.., |step| step.part_of == Some(pattern))) {
            self.unsplit(of_part.pattern);
        }
    }

    /// Takes the pattern out of what it was merged into. Of any other, it undoes all merges into it.
    fn unmerge(&mut self, pattern: PatternId) {
        let is_source = self.target_of(pattern) != pattern || !self.is_target(pattern);
        self.steps.retain_mut(|step| {
            let Change::Merge { sources, fitting, taken_out, .. } = &mut step.change else { return true };
            if !is_source {
                return step.pattern != pattern;
            }
            sources.retain(|source| *source != pattern);
            fitting.retain(|source| *source != pattern);
            taken_out.push(pattern);
            !sources.is_empty()
        });
    }

    /// The pattern that this one was merged into, or else itself.
    pub fn target_of(&self, pattern: PatternId) -> PatternId {
        self.steps.iter().fold(pattern, |id, step| match &step.change {
            Change::Merge { sources, fitting, .. } if sources.contains(&id) || fitting.contains(&id) => step.pattern,
            _ => id,
        })
    }

    fn is_target(&self, pattern: PatternId) -> bool {
        self.steps.iter().any(|step| step.pattern == pattern && matches!(step.change, Change::Merge { .. }))
    }

    pub fn concerns(&self, pattern: PatternId) -> bool {
        self.steps.iter().any(|step| step.pattern == pattern)
    }

    pub fn has_split_of(&self, pattern: PatternId) -> bool {
        self.steps.iter().any(|step| step.splits(pattern))
    }

    /// Each with its hash, and whether it is matched against the stack and not the message.
    pub fn split_expressions(&self) -> impl Iterator<Item = (&Regex, u64, bool)> {
        self.steps.iter().filter_map(|step| match &step.change {
            Change::Split { expression, hash, in_stack } => Some((expression, *hash, *in_stack)),
            _ => None,
        })
    }

    #[inline]
    pub fn split_values(&self, message: &str, stack: impl Fn() -> String) -> SplitValues {
        let value = |(expression, hash, in_stack): (&Regex, u64, bool)| {
            let find = |text: &str| Some((hash, expression.captures(text)?.get(1)?.as_str().into()));
            if in_stack { find(&stack()) } else { find(message) }
        };
        self.split_expressions().filter_map(value).collect()
    }

    pub fn place(&self, signature: &Signature) -> Placement {
        let formers = Formers { p1: signature.p1, corrected: Vec::new(), merged_away: 0 };
        let mut placed =
            Placement { key: signature.key, formers, part_of: None, class_evidence: None, is_merged: false };
        let mut is_corrected = false;
        for step in &self.steps {
            let id = placed.key.id;
            match &step.change {
                Change::Merge { sources, fitting, taken_out, class, template } => {
                    // A template never undoes what someone has decided about a pattern.
                    let fits = || {
                        template
                            .as_ref()
                            .zip(signature.shape.as_ref())
                            .is_some_and(|(template, shape)| shape.fits(template))
                    };
                    if id != step.pattern {
                        let is_listed = sources.contains(&id) || fitting.contains(&id);
                        if !is_listed && (is_corrected || taken_out.contains(&id) || !fits()) {
                            continue;
                        }
                        placed.move_to(step.pattern);
                        placed.formers.merged_away = placed.formers.corrected.len() + 1;
                        placed.part_of = None;
                    }
                    placed.is_merged = true;
                    if placed.key.class != *class {
                        placed.set_class(*class, &step.evidence);
                    }
                }
                _ if id != step.pattern => continue,
                Change::Split { expression, hash, .. } => {
                    if let Some((_, value)) = signature.split_values.iter().find(|(own, _)| own == hash) {
                        placed.move_to(id.part(expression.as_str(), value));
                        placed.part_of = Some((id, value.clone()));
                        placed.is_merged = false;
                    }
                }
                Change::Class(class) => placed.set_class(*class, &step.evidence),
            }
            is_corrected = true;
        }
        placed
    }
}

impl Step {
    fn new(pattern: PatternId, entry: &TriageEntry) -> Option<Self> {
        let (change, evidence) = match entry.correction.as_ref()? {
            Correction::Merge { patterns, fitting, class, template } => {
                let [sources, fitting] =
                    [patterns, fitting].map(|ids| ids.iter().filter_map(|id| PatternId::parse(id)).collect());
                let template = template.as_ref().map(Shape::of);
                (Change::Merge { sources, fitting, taken_out: Vec::new(), class: *class, template }, "Merged")
            }
            Correction::Split { expression, in_stack } => {
                let hash = xxh3_64(format!("{in_stack} {expression}").as_bytes());
                (Change::Split { expression: Regex::new(expression).ok()?, hash, in_stack: *in_stack }, "Split")
            }
            Correction::Class { class } => (Change::Class(*class), "Corrected"),
        };
        let part_of = entry.part_of.as_deref().and_then(PatternId::parse);
        Some(Self { pattern, part_of, change, evidence: format!("{evidence} by {}", entry.actor).into() })
    }

    fn splits(&self, pattern: PatternId) -> bool {
        self.pattern == pattern && matches!(self.change, Change::Split { .. })
    }
}
