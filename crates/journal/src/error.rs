use dlqx_model::{Error, ErrorKind};

use crate::Location;

#[derive(Debug, thiserror::Error)]
pub(crate) enum JournalError {
    #[error("Cannot open the journal {location}: {source}. Check the `journal` setting.")]
    CannotOpen { location: Location, source: sqlx::Error },
    #[error("The journal failed: {0}. Check its disk or its database.")]
    Failed(#[source] Box<dyn std::error::Error + Send + Sync>),
    #[error("The journal failed: a row is missing. Check its disk or its database.")]
    MissingRow,
}

impl From<JournalError> for Error {
    fn from(error: JournalError) -> Self {
        Self::from_typed(ErrorKind::Unavailable, error)
    }
}

/// A failure of the database, of a lock file, or of what they hold.
pub(crate) fn failed(source: impl std::error::Error + Send + Sync + 'static) -> Error {
    JournalError::Failed(Box::new(source)).into()
}
