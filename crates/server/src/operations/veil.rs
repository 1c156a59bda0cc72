//! Masks what the engine cannot: identities, which must stay true inside the server, and what destinations answered.

use dlqx_model::{Locator, Result, TaskReplay, TaskRow};
use dlqx_query::{Death, Masks};

use super::Explorer;
use crate::auth::Signer;

/// Does nothing where there are no masking rules.
pub struct Veil<'a>(Option<(&'a Masks, &'a Signer)>);

impl Explorer {
    pub(super) async fn veil(&self) -> Result<Veil<'_>> {
        Ok(Veil(if self.masks.is_empty() { None } else { Some((&self.masks, self.signer().await?)) }))
    }
}

impl Veil<'_> {
    /// Seals a locator on its way out, and unseals one on its way in.
    ///
    /// With the record's plain digest and the rest of its text, a short masked value could be found by trying them all.
    pub fn flip(&self, locator: &mut Locator) {
        if let Some((_, signer)) = self.0 {
            locator.digest ^= signer.digest(&format!("{}:{}:{}", locator.cell, locator.offset, locator.object));
        }
    }

    pub fn row(&self, row: &mut TaskRow) {
        self.flip(&mut row.locator);
        self.id(&mut row.id);
        row.replays.iter_mut().for_each(|replay| self.replay(replay));
    }

    pub fn replay(&self, replay: &mut TaskReplay) {
        self.flip(&mut replay.locator);
        self.id(&mut replay.task_id);
        if let Some(((masks, _), detail)) = self.0.zip(replay.detail.as_mut()) {
            // A worker's answer may quote any part of the payload, so only its status is kept.
            let status = detail.split_once(':').map(|(status, _)| status).filter(|status| status.starts_with("HTTP "));
            *detail = masks.text(status.unwrap_or(detail)).into_owned();
        }
    }

    /// A made-up id is a digest of the record too.
    fn id(&self, id: &mut String) {
        let Some((masks, signer)) = self.0 else { return };
        if id.starts_with(Death::MADE_UP_ID) || masks.hides_field("id") || masks.text(id) != **id {
            *id = format!("masked-{:016x}", signer.digest(&format!("id {id}")));
        }
    }
}
