use crate::{Error, ErrorKind};

/// Why a task was not sent, in parts, since not every reader may see all of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SendFailure {
    /// Says nothing of the task, so a replay's note and its alert can hold it.
    pub headline: String,
    /// The failure in full. Masking rules apply to it.
    pub detail: String,
    /// A worker's own answer. It may quote any part of the payload, so masking hides it whole.
    pub quote: Option<String>,
}

impl SendFailure {
    pub fn new(headline: impl Into<String>) -> Self {
        let headline = headline.into();
        Self { detail: headline.clone(), headline, quote: None }
    }

    pub fn because(self, explanation: impl Into<String>) -> Self {
        Self { detail: format!("{}: {}", self.headline, explanation.into()), ..self }
    }
}

impl From<Error> for SendFailure {
    fn from(error: Error) -> Self {
        // The message may quote a broker, which may quote a routing key.
        let headline = match error.kind {
            ErrorKind::Forbidden | ErrorKind::Unauthenticated => "access was refused",
            ErrorKind::NotFound => "something that they need is missing",
            ErrorKind::Unavailable | ErrorKind::Busy => "the source or the destination is unavailable",
            _ => "each task names its cause",
        };
        Self { detail: error.message, ..Self::new(headline) }
    }
}

impl From<&str> for SendFailure {
    fn from(headline: &str) -> Self {
        Self::new(headline)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_errors_message_stays_out_of_the_headline() {
        let failure = SendFailure::from(Error::forbidden("access to topic 'user.ann' refused"));
        assert_eq!(
            (&*failure.headline, &*failure.detail),
            ("access was refused", "access to topic 'user.ann' refused")
        );
    }
}
