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
        let segment = self.segment(cell, newest, Default::default()).await?;
        let name = source.display_name(&newest.name);
        if let Some(cause) = &segment.problem {
            return Err(Error::invalid(cause).within(name));
        }
        if let Some(bad) = segment.bad_records.first()
            && segment.rows.is_empty()
        {
            return Err(Error::invalid(&bad.cause).within(name));
        }
        Ok(format!("{}: {name} holds {}", source.label, plural(segment.rows.len() as u64, "dead task")))
    }
}
