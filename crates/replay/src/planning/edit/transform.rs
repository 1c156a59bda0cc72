//! Runs a jq program on every task of a plan.

use std::collections::HashSet;

use dlqx_model::{Error, ErrorKind, PreviewRequest, Result, TaskDiff, TransformFailure, Transformed, format::bytes};
use dlqx_query::Selected;
use dlqx_transform::{Outcome, Stopped};
use futures::{StreamExt, stream};

use super::{Edited, Edits, Form, field_diff};
use crate::Replayer;

/// A batch has a process and its limits to itself.
const TASKS_IN_A_BATCH: usize = 5000;
const BYTES_IN_A_BATCH: usize = 4 << 20;
const BATCHES_AT_ONCE: usize = 3;
/// Of all results, which are held until the plan is frozen.
const MOST_BYTES: usize = 512 << 20;
const DIFFS_SHOWN: usize = 3;
const DIFFS_OF_A_BATCH: usize = 20;
const FAILURES_SHOWN: usize = 3;

struct Batch<'a> {
    form: Form,
    deaths: Vec<Selected<'a>>,
    bytes: usize,
}

enum Fate {
    Changed(Edited, Option<TaskDiff>),
    Unchanged,
    Failed(String),
}

impl Replayer {
    pub(super) async fn transform<'a>(
        &self,
        request: &PreviewRequest,
        program: &str,
        to_send: &mut Vec<Selected<'a>>,
    ) -> Result<Edits<'a>> {
        // Also where no task is selected, so that a script's mistake shows before the night on which it matters.
        dlqx_transform::run(program, &[]).await.map_err(|stopped| explain(stopped, &[]))?;
        let environment = request.query.scope.environment();
        let runs: Vec<_> = self
            .batches(request, to_send)
            .into_iter()
            .map(|batch| self.run_batch(environment, program, batch))
            .collect();
        let mut runs = stream::iter(runs).buffered(BATCHES_AT_ONCE);
        let mut edits = Edits::default();
        let mut counts = Transformed::default();
        let mut failed = HashSet::new();
        let mut held = 0;
        while let Some(fates) = runs.next().await.transpose()? {
            for (death, fate) in fates {
                match fate {
                    Fate::Changed(edited, diff) => {
                        counts.changed += 1;
                        held += edited.body.len();
                        edits.bodies.insert(death.place(), edited);
                        edits.diffs.extend(diff);
                    }
                    Fate::Unchanged => counts.unchanged += 1,
                    Fate::Failed(cause) => {
                        counts.failed += 1;
                        failed.insert(death.place());
                        if counts.failures.len() < FAILURES_SHOWN
                            && counts.failures.iter().all(|known| known.cause != cause)
                        {
                            counts.failures.push(TransformFailure { task_id: death.id().to_owned(), cause });
                        }
                    }
                }
            }
            if held > MOST_BYTES {
                let advice =
                    format!("The transform's results are over {}. Select fewer tasks.", bytes(MOST_BYTES as u64));
                return Err(Error::new(ErrorKind::TooLarge, advice));
            }
        }
        to_send.retain(|death| failed.is_empty() || !failed.contains(&death.place()));
        let summary = Some(format!("{} by the transform: {program}", counts.describe()));
        Ok(Edits { summary, diffs: most_varied(edits.diffs), transformed: Some(counts), ..edits })
    }

    /// Neighbours in an object are read together.
    fn batches<'a>(&self, request: &PreviewRequest, deaths: &[Selected<'a>]) -> Vec<Batch<'a>> {
        let mut deaths: Vec<_> = deaths.iter().map(|death| (self.form_of(request, *death), *death)).collect();
        deaths.sort_by_key(|(form, death)| (*form, death.place()));
        let mut batches: Vec<Batch> = Vec::new();
        for (form, death) in deaths {
            let has_room = |batch: &&mut Batch| {
                batch.form == form && batch.deaths.len() < TASKS_IN_A_BATCH && batch.bytes < BYTES_IN_A_BATCH
            };
            match batches.last_mut().filter(has_room) {
                Some(batch) => {
                    batch.deaths.push(death);
                    batch.bytes += death.payload_bytes();
                }
                None => batches.push(Batch { form, deaths: vec![death], bytes: death.payload_bytes() }),
            }
        }
        batches
    }

    async fn run_batch<'a>(
        &self,
        environment: &str,
        program: &str,
        batch: Batch<'a>,
    ) -> Result<Vec<(Selected<'a>, Fate)>> {
        let locators: Vec<_> = batch.deaths.iter().map(|death| death.locator()).collect();
        let mut fates = Vec::new();
        let mut readable = Vec::new();
        for (death, found) in
            batch.deaths.into_iter().zip(self.engine.editables(environment, &locators, batch.form.kind()).await)
        {
            match found {
                Ok(stored) => readable.push((death, stored)),
                Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
                Err(error) => fates.push((death, Fate::Failed(error.message))),
            }
        }
        let (deaths, payloads): (Vec<_>, Vec<_>) =
            readable.iter().map(|(death, stored)| (*death, stored.payload.as_str())).unzip();
        let outcomes = dlqx_transform::run(program, &payloads).await.map_err(|stopped| explain(stopped, &deaths))?;
        let changed = outcomes.iter().filter(|outcome| matches!(outcome, Outcome::Changed(_))).count();
        let mut is_sampled = (0..).map(|place| place % changed.div_ceil(DIFFS_OF_A_BATCH) == 0);
        for ((death, stored), outcome) in readable.iter().zip(outcomes) {
            let fate = match outcome {
                Outcome::Changed(payload) => {
                    let diff = (is_sampled.next() == Some(true))
                        .then(|| field_diff::between(death.id(), &stored.payload, &payload));
                    let edited = batch.form.edited(*death, stored, &payload);
                    edited.map_or_else(|error| Fate::Failed(error.message), |edited| Fate::Changed(edited, diff))
                }
                Outcome::Unchanged => Fate::Unchanged,
                Outcome::Failed(cause) => Fate::Failed(cause),
            };
            fates.push((*death, fate));
        }
        Ok(fates)
    }
}

/// Those that change other fields than the earlier ones come first.
fn most_varied(diffs: Vec<TaskDiff>) -> Vec<TaskDiff> {
    let mut seen = HashSet::new();
    let is_new = |diff: &TaskDiff| seen.insert(Vec::from_iter(diff.fields.iter().map(|change| change.field.clone())));
    let (new, alike): (Vec<_>, Vec<_>) = diffs.into_iter().partition(is_new);
    new.into_iter().chain(alike).take(DIFFS_SHOWN).collect()
}

fn explain(stopped: Stopped, deaths: &[Selected]) -> Error {
    match stopped {
        Stopped::NotAProgram(why) => {
            Error::invalid(format!("The transform is not a jq program that can run here. {why}"))
        }
        Stopped::At(index, cause) => {
            let place = deaths.get(index).map(|death| format!(" at the task {}", death.id())).unwrap_or_default();
            Error::invalid(format!("The transform was stopped{place}: it {cause}. No plan was made."))
        }
        Stopped::CannotRun(error) => Error::unavailable(format!("The transform's process cannot be started: {error}.")),
    }
}
