use std::time::Duration;

use dlqx_model::{Error, Result, SendFailure};

/// How one attempt to send one message ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Delivery {
    Confirmed,
    /// It did not arrive, and would not on another try.
    Refused(SendFailure),
    /// It did not arrive, but might later.
    TryAgain(SendFailure),
    /// As `TryAgain`, and the destination said how long to wait.
    Throttled(SendFailure, Duration),
    /// It arrived, and its worker failed on it, having perhaps done part of the work. It says how long to wait.
    Errored(SendFailure, Duration),
    /// It may have arrived.
    InDoubt(SendFailure),
    /// Nothing was done, because that death is no longer in the store.
    NoLongerDead {
        /// The store shows that the task was made live again, and not just removed.
        was_revived: bool,
    },
}

impl Delivery {
    pub fn into_result(self) -> Result<()> {
        match self {
            Self::Confirmed => Ok(()),
            Self::NoLongerDead { .. } => Err(Error::conflict("It is no longer dead.")),
            Self::Refused(cause)
            | Self::TryAgain(cause)
            | Self::Throttled(cause, _)
            | Self::Errored(cause, _)
            | Self::InDoubt(cause) => Err(Error::unavailable(cause.detail)),
        }
    }
}
