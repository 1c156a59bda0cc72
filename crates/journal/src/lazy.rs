use dlqx_model::Result;
use tokio::sync::OnceCell;

use crate::{Journal, Location};

/// A journal that is opened when it is first needed, so that looking at a source creates no file.
pub struct LazyJournal {
    location: Location,
    opened: OnceCell<Journal>,
}

impl LazyJournal {
    pub fn new(location: Location) -> Self {
        Self { location, opened: OnceCell::new() }
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    /// Creates it if need be.
    pub async fn open(&self) -> Result<&Journal> {
        self.opened.get_or_try_init(|| Journal::open(&self.location)).await
    }

    /// The journal, unless it has yet to be created. For operations that only look.
    pub async fn existing(&self) -> Result<Option<&Journal>> {
        if self.location.may_exist() { self.open().await.map(Some) } else { Ok(None) }
    }
}
