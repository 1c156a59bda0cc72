//! The start of the first body that a plan sends, so that a wrong encoding shows before it does harm.

use dlqx_model::{BodyKind, BodySample, Plan, SampleForm, format::shortened};
use dlqx_query::Exposure;

use super::Routed;
use crate::Replayer;

const CHARACTERS_SHOWN: usize = 200;

impl Replayer {
    /// Nothing where no stored body is sent, or it cannot be read now.
    pub(super) async fn first_body(&self, plan: &Plan, first: Routed<'_>) -> Option<BodySample> {
        let target = first.cell.routes.target(first.death.routing_event(), plan.action)?;
        if plan.edited || target.destination.revives_in_place() {
            return None;
        }
        let environment = plan.query.scope.environment();
        let locator = &first.death.locator();
        let body = self.engine.parcels(environment, std::slice::from_ref(locator), target.body).await.pop()?.ok()?.body;
        let shown = self.engine.detail(environment, locator, Exposure::Masked).await.ok()?.record;
        let is_text = |text: &&str| !text.contains(|c: char| c.is_control() && !c.is_ascii_whitespace());
        let (form, text) = match str::from_utf8(&body).ok().filter(is_text) {
            _ if shown.masked && target.body == BodyKind::Record => (SampleForm::Masked, shown.text),
            _ if shown.masked => (SampleForm::Masked, shown.payload.unwrap_or_default()),
            Some(text) => (SampleForm::Text, text.to_owned()),
            None => (SampleForm::Hex, body.iter().take(CHARACTERS_SHOWN).map(|byte| format!("{byte:02x} ")).collect()),
        };
        let text = shortened(if form == SampleForm::Hex { text.trim_end() } else { &text }, CHARACTERS_SHOWN);
        Some(BodySample { bytes: body.len() as u64, form, text })
    }
}
