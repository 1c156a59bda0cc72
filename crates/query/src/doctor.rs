//! Whether a source can be read at all.

use dlqx_cell::Cell;
use dlqx_model::{Error, Result, format::plural};

use crate::Engine;

impl Engine {
    /// Lists the source and decodes its newest object. Says what it found.
    pub async fn try_reading(&self, cell: &Cell) -> Result<String> {
        let source = &cell.source;
        let listing = source.list_newest().await?;
        if let Some(unlisted) = listing.unlisted.first() {
            return Err(Error::unavailable(&unlisted.cause).within(&unlisted.name));
        }
        let Some(newest) = listing.objects.iter().max_by_key(|object| object.modified) else {
            return Ok(format!("{} can be listed, and is empty", source.label));
        };
        let counted = self.counted(cell, newest).await?;
        let name = source.display_name(&newest.name);
        if let Some(cause) = &counted.problem {
            return Err(Error::invalid(cause).within(name));
        }
        if let Some(bad) = counted.bad_records().next()
            && counted.tasks() == 0
        {
            return Err(Error::invalid(&bad.cause).within(name));
        }
        Ok(format!("{}: {name} holds {}", source.label, plural(counted.tasks(), "dead task")))
    }
}
