use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure whose message names what failed, on which thing, and what to do next.
#[derive(Clone, Debug, Serialize, Deserialize, thiserror::Error)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    // The message already tells of it. It is kept for code that needs the cause's type, and stays in this process.
    #[serde(skip)]
    source: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl PartialEq for Error {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind && self.message == other.message
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ErrorKind {
    /// The request or the configuration is wrong.
    Invalid,
    /// Nobody is signed in, or their token is not valid.
    Unauthenticated,
    Forbidden,
    TooLarge,
    /// Too much is going on. It may work in a moment.
    Busy,
    NotFound,
    /// The request does not fit the state that things are in now.
    Conflict,
    Cancelled,
    /// A source, a destination or the journal failed.
    Unavailable,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), source: None }
    }

    /// Words a layer's own typed error, which stays as the source.
    pub fn from_typed(kind: ErrorKind, error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::new(kind, error.to_string()).with_source(error)
    }

    pub fn with_source(self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self { source: Some(Arc::new(source)), ..self }
    }

    /// The same failure, with the thing that it happened to in front.
    pub fn within(self, place: impl std::fmt::Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn unauthenticated(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unauthenticated, message)
    }

    pub fn forbidden(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Forbidden, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Conflict, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unavailable, message)
    }

    /// An error and its causes in one line. It ends with the first of ours, whose message tells the rest.
    pub fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
        let chain = std::iter::successors(Some(error), |error| if error.is::<Self>() { None } else { error.source() });
        Vec::from_iter(chain.map(ToString::to_string)).join(": ")
    }

    /// The innermost cause of a library's error, which is the part that says what happened.
    pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
        std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
    }
}

#[cfg(test)]
mod tests {
    use std::{error::Error as _, io};

    use super::*;

    #[test]
    fn the_source_is_kept_but_never_sent() {
        let error = Error::from_typed(ErrorKind::Unavailable, io::Error::other("disk full")).within("cell-1");
        assert_eq!(error.source().unwrap().to_string(), "disk full");
        assert_eq!(Error::with_causes(&error), "cell-1: disk full");
        assert_eq!(serde_json::to_string(&error).unwrap(), r#"{"kind":"unavailable","message":"cell-1: disk full"}"#);
    }
}
