//! What the sources that read a broker's messages have in common.

use std::sync::LazyLock;

use chrono::TimeDelta;
use dlqx_cell::source::{AfterReplay, DeliveryLag, Errors, Freshness, Knowledge, ReturnMark, TimeOfDeath};
use dlqx_model::{Error, Result};
use dlqx_records::Fields;
use regex::Regex;
use serde::Serialize;
use toml::Table;

/// A broker's records are filed by their time, and sent by their message.
const UNMAPPABLE: [&str; 4] = ["dead_at", "payload", "message", "stream_offset"];

/// The part of what a source knows that depends on its broker, and not on whether it is a queue or a stream.
#[derive(Clone, Copy)]
pub struct BrokerKnowledge {
    pub time_of_death: TimeOfDeath,
    pub errors: Errors,
    pub return_mark: ReturnMark,
}

impl BrokerKnowledge {
    pub fn completed(
        self,
        freshness: Freshness,
        after_replay: AfterReplay,
        delivery_lag: Option<TimeDelta>,
    ) -> Knowledge {
        let Self { time_of_death, errors, return_mark } = self;
        let delivery_lag = DeliveryLag::Known(delivery_lag.unwrap_or(DeliveryLag::BRIEF));
        Knowledge {
            time_of_death,
            errors,
            return_mark,
            freshness,
            delivery_lag,
            after_replay,
            shows_success: false,
            is_snapshot: None,
        }
    }
}

pub fn check_fields(fields: &Fields) -> Result<()> {
    match UNMAPPABLE.into_iter().find(|field| fields.contains_key(*field)) {
        Some(field) => Err(Error::invalid(format!("`fields.{field}` cannot be mapped for a broker. Remove it."))),
        None => Ok(()),
    }
}

/// A source's or a destination's keys, as the configuration has them.
pub fn keys(kind: &str, config: &impl Serialize) -> Table {
    let mut keys = Table::try_from(config).expect("a configuration is a table");
    keys.insert("kind".to_owned(), kind.into());
    keys
}

/// Whether the name has a word that stands for dead letters, as in `orders.DLT`, `dead-letter-1` or `OrdersDLQ`.
/// `dead-link-checker` has none.
pub fn is_named_like_dead_letters(name: &str) -> bool {
    static WORD: LazyLock<Regex> = LazyLock::new(|| {
        let word = r"(?i:dlq|dead.?(?:letter|queue|jobs|messages)|(?:^|[^a-z])(?:dlt(?:$|[^a-z])|dead(?:$|[.:]|.?\d)))|DLT|Dlt";
        Regex::new(word).expect("a valid constant")
    });
    WORD.is_match(name)
}
