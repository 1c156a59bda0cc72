//! What the messages of one pattern's tasks really say.

use std::sync::Arc;

use dlqx_cell::on_cpu;
use dlqx_model::{ErrorLink, MessageShape, Query, Result, TimeRange, Wording};
use dlqx_patterns::{ErrorText, variables};

use crate::{
    Engine, Progress,
    columns::Column,
    sample::Sample,
    scan::{
        Fold, SampledObjects,
        errors::Stack,
        filter::Steps,
        part::{Part, Role},
    },
    sql::Need,
};

const SAMPLE_SIZE: usize = 500;

impl Engine {
    pub async fn wording(&self, query: &Query, progress: &Progress) -> Result<Wording> {
        let steps = Arc::new(Steps::new(&query.filter)?);
        let range = query.scope.range();
        let listed = self.list(query, progress).await?;
        let objects = listed.sampled_objects(&steps, range, false).await?;
        let blank = Errors { steps, range, objects, sample: Sample::new(SAMPLE_SIZE), total: 0 };
        let sweep = listed.sweep(Need::Sample(SAMPLE_SIZE), blank).await?;
        let Errors { sample, total, .. } = sweep.fold;
        let gaps = sweep.coverage.gaps;
        let rules = self.rules.clone();
        Ok(on_cpu(move || {
            let parse = |(error_type, message, stack): &(Arc<str>, String, Arc<Stack>)| {
                rules.parse(ErrorText { error_type, message, stack: &stack.with(message) })
            };
            let chains: Vec<_> = sample.tasks().map(parse).collect();
            let outer = shape(chains.iter().map(|chain| &chain[0]).collect());
            let root = shape(chains.iter().filter_map(|chain| chain[1..].last()).collect());
            Wording { messages: outer.into_iter().chain(root).collect(), sample: chains.len() as u64, total, gaps }
        })
        .await)
    }
}

fn shape(links: Vec<&ErrorLink>) -> Option<MessageShape> {
    let (template, variables) = variables(&Vec::from_iter(links.iter().map(|link| link.message.as_str())));
    Some(MessageShape { error_type: links.first()?.error_type.clone(), template, variables })
}

#[derive(Clone)]
struct Errors {
    steps: Arc<Steps>,
    range: TimeRange,
    sample: Sample<(Arc<str>, String, Arc<Stack>)>,
    objects: SampledObjects,
    total: u64,
}

impl Fold for Errors {
    fn needs_texts(&self, part: &Part) -> bool {
        self.objects.hold(part) && self.steps.may_match(part, self.range)
    }
    fn visit(&mut self, part: &Part) {
        let segment = &part.segment;
        let mut matcher = self.steps.on(part);
        for row in segment.rows_in(self.range).iter().filter(|row| matcher.matches(row)) {
            self.total += if part.role == Role::Selected { 0 } else { part.count(row) };
            if part.role == Role::Backdrop || !segment.has_texts() {
                continue;
            }
            let error_type = segment.name(row, Column::ERROR_TYPE);
            self.sample
                .offer(row, || (error_type.clone(), segment.message(row).to_owned(), segment.stack(row).clone()));
        }
    }

    fn merge(&mut self, other: Self) {
        self.sample.merge(other.sample);
        self.total += other.total;
    }
}
