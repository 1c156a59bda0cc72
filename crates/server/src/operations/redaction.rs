//! Masks what the engine cannot: identities, which must stay true inside the server, and what destinations answered.

use dlqx_model::{Locator, Result, TaskReplay, TaskRow};
use dlqx_query::Death;
use dlqx_records::Masks;

use super::Explorer;
use crate::auth::Signer;

/// Hides nothing where there are no masking rules.
pub struct Redactor<'a>(Option<(&'a Masks, &'a Signer)>);

impl Explorer {
    pub(super) async fn redactor(&self) -> Result<Redactor<'_>> {
        let masks = &self.engine.masks;
        if masks.is_empty() {
            return Ok(Redactor(None));
        }
        Ok(Redactor(Some((masks, self.signer().await?))))
    }
}

impl Redactor<'_> {
    /// Seals a locator on its way out, and unseals one on its way in.
    ///
    /// With the record's plain digest and the rest of its text, a short masked value could be found by trying them all.
    pub fn toggle_seal(&self, locator: &mut Locator) {
        if let Some((_, signer)) = self.0 {
            locator.digest ^= signer.digest(&format!("{}:{}:{}", locator.cell, locator.offset, locator.object));
        }
    }

    pub fn row(&self, row: &mut TaskRow) {
        self.toggle_seal(&mut row.locator);
        self.id(&mut row.id);
        if self.0.is_some_and(|(masks, _)| masks.hides_field("id")) {
            row.framework_id = None;
        }
        for replay in row.replays.iter_mut() {
            self.replay(replay);
        }
    }

    pub fn replay(&self, replay: &mut TaskReplay) {
        self.toggle_seal(&mut replay.locator);
        self.id(&mut replay.task_id);
        let quote = replay.quote.take();
        let Some(detail) = &mut replay.detail else { return };
        if let Some((masks, _)) = self.0 {
            // A worker's answer may quote any part of the payload, so it is left out.
            *detail = masks.text(detail).into_owned();
        } else if let Some(quote) = quote {
            *detail = format!("{detail}: {quote}");
        }
    }

    fn id(&self, id: &mut String) {
        let Some((masks, signer)) = self.0 else { return };
        if Death::is_id_hidden(id, masks) {
            *id = format!("masked-{:016x}", signer.digest(&format!("id {id}")));
        }
    }
}
