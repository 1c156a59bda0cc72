//! Another payload for one task.

use dlqx_journal::Edit;
use dlqx_model::{Action, BodyKind, Change, Error, Plan, Result};
use dlqx_query::{Death, Exposure};
use serde_json::value::RawValue;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use crate::Replayer;

/// Characters of unchanged text that are shown on each side of a change.
const CONTEXT: usize = 60;

impl Replayer {
    /// The text is sent as given. Nothing parses and rewrites it.
    pub(super) async fn edit(&self, plan: &Plan, selected: &[Death], payload: &str) -> Result<(Edit, Vec<Change>)> {
        let ([death], true) = (selected, plan.action != Action::Dismiss) else {
            return Err(Error::invalid("An edited payload is for the replay of one task. Select exactly one."));
        };
        if self.targets(plan)?.iter().any(|target| target.destination.revives_in_place()) {
            return Err(Error::invalid("A job is retried as it lies in its store, so its payload cannot be edited."));
        }
        let not_json = |error| Error::invalid(format!("The edited payload is not JSON: {error}."));
        let payload = serde_json::from_str::<&RawValue>(payload).map_err(not_json)?.get();
        let environment = plan.query.scope.environment();
        let locator = &death.locator;
        let parcel =
            self.engine.parcels(environment, std::slice::from_ref(locator), BodyKind::Payload).await.remove(0)?;
        let stored = String::from_utf8_lossy(&parcel.body);
        let shown = self.engine.detail(environment, locator, Exposure::AsStored).await?.record.payload;
        let on_one_line = |text: &str| text.trim().replace(['\n', '\r'], "");
        if on_one_line(&shown.unwrap_or_default()) != on_one_line(&stored)
            || (stored.is_empty() && parcel.original.is_some())
        {
            return Err(Error::invalid(
                "This task's body is not its payload as plain JSON, so an edit would change its format.",
            ));
        }
        if stored.trim() == payload {
            return Err(Error::invalid(
                "The edited payload is the same as the stored one. Change it, or replay without it.",
            ));
        }
        let body = match plan.routes.first().map(|route| route.body) {
            Some(BodyKind::Record) => self.engine.record_with_payload(environment, locator, payload).await?,
            _ => payload.into(),
        };
        let changes = diff(&stored, payload);
        Ok((
            Edit { body, summary: format!("{} in {}: {}", death.id, locator.cell, Change::to_text(&changes)) },
            changes,
        ))
    }
}

/// By words, since a payload is often one long line.
fn diff(before: &str, after: &str) -> Vec<Change> {
    let before = words(before);
    let after = words(after);
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(1);
    let mut changes = Vec::new();
    for operation in capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline)) {
        let (tag, old, new) = operation.as_tag_tuple();
        let old = before[old].concat();
        let new = after[new].concat();
        if tag == DiffTag::Equal {
            changes.push(Change::Kept(ends_of(old)));
        } else {
            changes.extend((!old.is_empty()).then_some(Change::Removed(old)));
            changes.extend((!new.is_empty()).then_some(Change::Added(new)));
        }
    }
    changes
}

fn words(text: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
    let pieces = text.split_inclusive(|c| !is_in_word(c));
    let halves =
        pieces.flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len())));
    halves.filter(|half| !half.is_empty()).collect()
}

fn ends_of(text: String) -> String {
    match (text.char_indices().nth(CONTEXT), text.char_indices().nth_back(CONTEXT)) {
        (Some((head, _)), Some((tail, _))) if head < tail => format!("{} … {}", &text[..head], &text[tail..]),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_whole_values_and_shortens_what_is_kept() {
        let long = "é".repeat(500);
        let changes = diff(&format!(r#"{{"a":"{long}","v":"4.3.1"}}"#), &format!(r#"{{"a":"{long}","v":"4.3.0"}}"#));
        let text = Change::to_text(&changes);
        assert!(text.contains("[-4.3.1-]{+4.3.0+}") && text.contains(" … ") && text.chars().count() < 180, "{text}");
    }
}
