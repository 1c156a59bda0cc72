//! Other payloads than the stored ones: one that is given, or those that a jq program makes.

mod field_diff;
mod transform;
mod word_diff;

use std::collections::HashMap;

use dlqx_model::{Action, BodyKind, Change, Error, PreviewRequest, Result, TaskDiff, Transformed, json};
use dlqx_query::{Editable, Place, Selected, Selection, fingerprint};
use dlqx_records::Field;
use serde_json::value::RawValue;

use crate::Replayer;

#[derive(Default)]
pub(super) struct Edits<'a> {
    pub bodies: HashMap<Place<'a>, Edited>,
    /// For the audit. Nothing where no edit was asked for.
    pub summary: Option<String>,
    pub changes: Vec<Change>,
    pub diffs: Vec<TaskDiff>,
    pub transformed: Option<Transformed>,
}

pub(super) struct Edited {
    pub body: Vec<u8>,
    /// By which the task may be known if it dies again.
    pub fingerprint: u64,
}

/// What a task's destination takes an edited payload in.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Form {
    Body,
    Record,
    /// Those of a job that is retried in its store.
    Arguments,
}

impl Replayer {
    /// Takes the tasks that a transform fails on out of `to_send`.
    pub(super) async fn edit<'a>(
        &self,
        request: &PreviewRequest,
        selected: &'a Selection,
        to_send: &mut Vec<Selected<'a>>,
    ) -> Result<Edits<'a>> {
        match (&request.payload, &request.transform, selected.get(0).filter(|_| selected.count() == 1)) {
            (None, None, _) => Ok(Edits::default()),
            _ if request.action == Action::Dismiss => {
                Err(Error::invalid("A dismissal sends nothing, so it takes no edit."))
            }
            (Some(_), Some(_), _) => Err(Error::invalid("Give either a payload or a transform, not both.")),
            (None, Some(program), _) => self.transform(request, program, to_send).await,
            (Some(payload), None, Some(death)) => self.replace_payload(request, death, payload).await,
            (Some(_), None, _) => {
                Err(Error::invalid("An edited payload is for the replay of one task. Select exactly one."))
            }
        }
    }

    /// The text is sent as given. Nothing parses and rewrites it.
    async fn replace_payload<'a>(
        &self,
        request: &PreviewRequest,
        death: Selected<'a>,
        payload: &str,
    ) -> Result<Edits<'a>> {
        let not_json = |error| Error::invalid(format!("The edited payload is not JSON: {error}."));
        let payload = serde_json::from_str::<&RawValue>(payload).map_err(not_json)?.get();
        let form = self.form_of(request, death);
        let locator = &death.locator();
        let environment = request.query.scope.environment();
        let stored = self.engine.editables(environment, std::slice::from_ref(locator), form.kind()).await.remove(0)?;
        if stored.payload.trim() == payload {
            return Err(Error::invalid(
                "The edited payload is the same as the stored one. Change it, or replay without it.",
            ));
        }
        let diff = field_diff::between(death.id(), &stored.payload, payload);
        Ok(Edits {
            bodies: HashMap::from([(death.place(), form.edited(death, &stored, payload)?)]),
            summary: Some(format!("{} in {}: {}", death.id(), locator.cell, diff.lines().join("; "))),
            changes: word_diff::between(&stored.payload, payload),
            diffs: vec![diff],
            transformed: None,
        })
    }

    fn form_of(&self, request: &PreviewRequest, death: Selected) -> Form {
        let cell = self.engine.cells.find(request.query.scope.environment(), death.cell());
        match cell.and_then(|cell| cell.routes.target(death.routing_event(), request.action)) {
            Some(target) if target.destination.revives_in_place() => Form::Arguments,
            Some(target) if target.body == BodyKind::Record => Form::Record,
            _ => Form::Body,
        }
    }
}

impl Form {
    fn kind(self) -> BodyKind {
        // A mapping may show only a part of a job's arguments as its payload.
        if self == Self::Body { BodyKind::Payload } else { BodyKind::Record }
    }

    fn edited(self, death: Selected, stored: &Editable, payload: &str) -> Result<Edited> {
        let mut body = stored.body_with(payload)?;
        if self == Self::Arguments {
            if payload.trim_start().chars().next() != stored.payload.chars().next().filter(|c| "[{".contains(*c)) {
                return Err(Error::invalid("A job's arguments must stay an object, or stay a list."));
            }
            let record = String::from_utf8_lossy(&body);
            let arguments = json::values_at(&record, &[Field::Payload.name().to_owned()]).pop().map(Into::into);
            body = arguments.ok_or_else(|| Error::invalid("The job has no arguments to edit."))?;
        }
        Ok(Edited { body, fingerprint: fingerprint(death.event(), payload) })
    }
}
