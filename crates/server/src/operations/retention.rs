//! Applies `retention` to the journal, where the user has turned it on.

use std::{sync::Arc, time::Duration};

use chrono::Utc;
use dlqx_query::{Death, RETURN_HORIZON};

use super::Explorer;

const PAUSE: Duration = Duration::from_secs(3600);

impl Explorer {
    pub(super) fn keep_retiring(self: &Arc<Self>) {
        let Some(retention) = self.retention.filter(|_| !self.server.read_only) else { return };
        self.repeat(PAUSE, "`retention` could not be applied".to_owned(), move |explorer| async move {
            let Some(before) = Utc::now().checked_sub_signed(retention) else { return Ok(()) };
            explorer.freshen_outcomes().await?;
            explorer.journal.open().await?.retire_tasks(before, RETURN_HORIZON, Death::MADE_UP_ID).await
        });
    }
}
