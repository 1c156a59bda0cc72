//! A task on its way out, and whether a destination can take it.

use bytes::Bytes;

#[derive(Clone, Debug)]
pub struct Message {
    pub body: Bytes,
    /// The same on every attempt within one replay, and different in the next replay.
    pub key: String,
    /// Messages of one group keep their order where the destination keeps any.
    pub group: String,
    pub attributes: Attributes,
}

/// Names and values that travel beside the body. None is empty.
#[derive(Clone, Debug, Default)]
pub struct Attributes(Vec<(&'static str, String)>);

impl Attributes {
    pub fn new<'a>(pairs: impl IntoIterator<Item = (&'static str, &'a str)>) -> Self {
        Self(pairs.into_iter().filter(|pair| !pair.1.is_empty()).map(|(name, value)| (name, value.into())).collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&'static str, &str)> {
        self.0.iter().map(|(name, value)| (*name, value.as_str()))
    }

    /// As SQS counts it: names, values and each one's type name.
    pub fn size(&self) -> usize {
        self.iter().map(|(name, value)| name.len() + value.len() + "String".len()).sum()
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub batch_messages: usize,
    pub batch_bytes: usize,
    pub message_bytes: usize,
    /// Whether a group may have only one message in flight.
    pub ordered: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fit {
    Whole,
    WithoutAttributes,
    TooLarge,
}

impl Limits {
    pub fn fit(&self, body_bytes: usize, attributes: &Attributes) -> Fit {
        match self.message_bytes.checked_sub(body_bytes) {
            None => Fit::TooLarge,
            Some(room) if room < attributes.size() => Fit::WithoutAttributes,
            Some(_) => Fit::Whole,
        }
    }
}
