//! Conventions that are data: ours in `built_in.toml`, and the user's in a source's `conventions`.

mod fit;
mod php;
mod place;

use std::{collections::BTreeMap, sync::LazyLock};

use base64::{Engine, prelude::BASE64_STANDARD};
use dlqx_model::Broker;
use regex::Regex;
use serde::Deserialize;

use crate::{Letter, PayloadEncoding, body};
use fit::Fit;
use place::{Place, PlaceList};

static BUILT_IN: LazyLock<Vec<Declared>> = LazyLock::new(|| {
    #[derive(Deserialize)]
    struct File {
        conventions: Vec<Declared>,
    }
    toml::from_str::<File>(include_str!("built_in.toml")).expect("a valid constant").conventions
});

/// The manual's page on messages tells what each key means.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Declared {
    name: String,
    broker: Option<Broker>,
    when: PlaceList,
    #[serde(default)]
    body_encoding: BodyEncoding,
    headers: Option<PlaceList>,
    properties: Option<PlaceList>,
    payload: Option<PlaceList>,
    payload_encoding: Option<PayloadEncoding>,
    #[serde(default)]
    send_payload: bool,
    #[serde(default)]
    republished: bool,
    #[serde(default)]
    binary_numbers: bool,
    attempt_start: Option<Expression>,
    #[serde(default)]
    fields: BTreeMap<Fact, PlaceList>,
    #[serde(default)]
    strip_headers: Vec<String>,
    warning: Option<String>,
}

/// In the order in which they are read, so that a part of the error goes before the same part of `error`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fact {
    Error,
    ErrorType,
    ErrorMessage,
    Stack,
    Event,
    TaskGroup,
    WorkspaceId,
    Attempts,
    Retries,
    EnqueuedAt,
    DeadAt,
    Queue,
    Exchange,
    RoutingKey,
    Topic,
    Partition,
    Offset,
}

/// How a whole body stands for the JSON that pointers go into.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum BodyEncoding {
    #[default]
    Json,
    Base64,
    Php,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
struct Expression(Regex);

impl TryFrom<String> for Expression {
    type Error = regex::Error;

    fn try_from(text: String) -> Result<Self, regex::Error> {
        Regex::new(&text).map(Self)
    }
}

impl Declared {
    /// The first convention that the letter follows, the user's `own` before ours.
    pub(crate) fn find<'a>(own: &'a [Self], letter: &Letter) -> Option<Fit<'a>> {
        own.iter().chain(&*BUILT_IN).find_map(|convention| convention.fit(letter))
    }

    /// False if `find` surely finds none. It spares parsing a record's `message`, which like its payload is JSON text.
    pub(crate) fn may_fit(own: &[Self], message: &str, payload: &str) -> bool {
        own.iter().chain(&*BUILT_IN).any(|convention| {
            convention.when.0.iter().all(|place| match (place, convention.body_encoding) {
                (Place::Header { .. }, _) => place.may_be_in(message),
                (_, BodyEncoding::Json) => place.may_be_in(payload),
                (_, encoding) => payload.get(1..).is_some_and(|text| encoding.may_start(text.as_bytes())),
            })
        })
    }

    fn is_built_in(&self) -> bool {
        BUILT_IN.as_ptr_range().contains(&std::ptr::from_ref(self))
    }

    fn fit<'a>(&'a self, letter: &Letter) -> Option<Fit<'a>> {
        let lacks_header =
            |place: &Place| matches!(place, Place::Header { name, .. } if letter.message.header(name).is_none());
        if self.broker.is_some_and(|broker| broker != letter.message.broker) || self.when.0.iter().any(lacks_header) {
            return None;
        }
        let body = letter.body.as_deref().unwrap_or_default();
        let lacks_key =
            |place: &Place| matches!(place, Place::Body(_)) && !place.may_be_in(&String::from_utf8_lossy(body));
        if !self.body_encoding.may_start(body)
            || (self.body_encoding == BodyEncoding::Json && self.when.0.iter().any(lacks_key))
        {
            return None;
        }
        Fit::new(self, letter, self.body_encoding.decode(body))
    }
}

impl BodyEncoding {
    fn may_start(self, body: &[u8]) -> bool {
        match self {
            Self::Json => true,
            // `{"` in base64.
            Self::Base64 => body.starts_with(b"ey"),
            Self::Php => php::may_start(body),
        }
    }

    fn decode(self, body: &[u8]) -> Option<String> {
        match self {
            Self::Json => Some(body::payload(body)?.get().to_owned()),
            Self::Base64 => Self::Json.decode(&BASE64_STANDARD.decode(body).ok()?),
            Self::Php => php::to_json(body),
        }
    }
}
