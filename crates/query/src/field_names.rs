//! The fields that some tasks have, for the page to offer.

use std::{collections::BTreeSet, sync::Arc};

use dlqx_model::{Gaps, Locator, OwnField, Query, Result, TaskField, TimeRange, json};
use dlqx_records::MASK;

use crate::{
    Engine, Exposure, Progress,
    sample::Sample,
    scan::{
        Fold, SampledObjects,
        filter::Steps,
        part::{Part, Role},
    },
    sql::Need,
};

const SAMPLE_SIZE: usize = 300;
/// Of these the whole record is read, each perhaps from an object of its own.
const RECORDS_READ: usize = 8;
const DEEPEST: usize = 6;
const LIST_ITEMS: usize = 3;
const MOST_FIELDS: usize = 1000;

impl Engine {
    /// The task's own, then those of a sample's payloads, headers and other keys.
    pub async fn field_names(&self, query: &Query, progress: &Progress) -> Result<(Vec<TaskField>, Gaps)> {
        let steps = Arc::new(Steps::new(&query.filter)?);
        let range = query.scope.range();
        let listed = self.list(query, progress).await?;
        let objects = listed.sampled_objects(&steps, range, false).await?;
        let blank = Payloads { steps, range, objects, sample: Sample::new(SAMPLE_SIZE) };
        let sweep = listed.sweep(Need::Sample(SAMPLE_SIZE), blank).await?;
        let sample = sweep.fold.sample;
        let mut found = Found::default();
        for (_, payload) in sample.tasks() {
            found.add(TaskField::Payload(Vec::new()), payload);
        }
        let locators: Vec<_> = sample.tasks().take(RECORDS_READ).map(|(locator, _)| locator.clone()).collect();
        for (_, record) in self.records(query.scope.environment(), &locators, Exposure::Masked).await? {
            let headers = record.message().map(|message| message.headers).unwrap_or_default();
            for header in headers {
                found.add(TaskField::Header(vec![header.name.into()]), "");
            }
            for (key, json) in record.other_fields.into_iter().filter(|(key, _)| key != "message") {
                found.add(TaskField::Record(vec![key]), &json);
            }
        }
        let in_sample = found.0.iter().filter_map(|name| name.parse().ok());
        Ok((OwnField::all().map(TaskField::Own).chain(in_sample).collect(), sweep.coverage.gaps))
    }
}

#[derive(Default)]
struct Found(BTreeSet<String>);

impl Found {
    fn add(&mut self, field: TaskField, json: &str) {
        let keys = field.keys();
        if self.0.len() >= MOST_FIELDS || keys.len() > DEEPEST || keys.iter().any(|key| key.contains(MASK)) {
            return;
        }
        let is_object = json.starts_with('{');
        self.0.extend((!is_object && !keys.is_empty()).then(|| field.to_string()));
        let most = if is_object { usize::MAX } else { LIST_ITEMS };
        for (key, child) in json::children(json).into_iter().flatten().take(most) {
            self.add(field.child(&key), child);
        }
    }
}

#[derive(Clone)]
struct Payloads {
    steps: Arc<Steps>,
    range: TimeRange,
    objects: SampledObjects,
    sample: Sample<(Locator, String)>,
}

impl Fold for Payloads {
    fn needs_texts(&self, part: &Part) -> bool {
        self.objects.hold(part) && self.steps.may_match(part, self.range)
    }
    fn visit(&mut self, part: &Part) {
        let mut matcher = self.steps.on(part);
        let rows =
            part.segment.rows_in(self.range).iter().filter(|_| part.role != Role::Backdrop && part.segment.has_texts());
        for row in rows.filter(|row| matcher.matches(row)) {
            self.sample.offer(row, || (part.death(row).locator, part.segment.payload(row).to_owned()));
        }
    }

    fn merge(&mut self, other: Self) {
        self.sample.merge(other.sample);
    }
}
