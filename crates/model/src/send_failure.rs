use crate::Error;

/// Why a task was not sent, in parts, since not every reader may see all of them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SendFailure {
    /// Says nothing of the task, so a replay's note and its alert can hold it.
    pub headline: String,
    /// More about the failure. Masking rules apply to it.
    pub explanation: Option<String>,
    /// A worker's own answer. It may quote any part of the payload, so masking hides it whole.
    pub quote: Option<String>,
}

impl SendFailure {
    pub fn new(headline: impl Into<String>) -> Self {
        Self { headline: headline.into(), explanation: None, quote: None }
    }

    pub fn because(self, explanation: impl Into<String>) -> Self {
        Self { explanation: Some(explanation.into()), ..self }
    }

    /// The headline and the explanation.
    pub fn detail(&self) -> String {
        match &self.explanation {
            Some(explanation) => format!("{}: {explanation}", self.headline),
            None => self.headline.clone(),
        }
    }
}

impl From<Error> for SendFailure {
    fn from(error: Error) -> Self {
        Self::new(error.message)
    }
}

impl From<&str> for SendFailure {
    fn from(headline: &str) -> Self {
        Self::new(headline)
    }
}
