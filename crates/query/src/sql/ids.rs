//! Picks out the lines that may have a wanted id. Only hashes go into the statement, and we judge the lines.

use std::collections::BTreeSet;

use dlqx_model::Narrowing;

use super::list;
use crate::{Death, bloom_filter::hash};

/// So that the longest list of ids fits into a statement.
const HASH_MASK: u64 = (1 << 22) - 1;
/// Only we can take Celery's id out of a body or a message.
pub const MAY_HAVE_FRAMEWORK_ID: &str = r#"(strpos(line, '"kwargs"') > 0 OR strpos(line, '"broker"') > 0)"#;

/// Nothing for a step that does not look at ids.
pub fn may_be_wanted(step: &Narrowing) -> Option<String> {
    match step {
        Narrowing::Ids { ids } => Some(format!("{} OR {MAY_HAVE_FRAMEWORK_ID}", among("id", ids))),
        Narrowing::Text { text } => {
            Some(among("lower(id)", &[text.trim().chars().flat_map(char::to_lowercase).collect()]))
        }
        _ => None,
    }
}

fn among(column: &str, ids: &[String]) -> String {
    let stored =
        ids.iter().map(String::as_str).chain(ids.iter().any(|id| id.starts_with(Death::MADE_UP_ID)).then_some(""));
    let hashes = BTreeSet::from_iter(stored.map(|id| (hash(id) & HASH_MASK) as i64));
    format!("bitwise_and(from_big_endian_64(xxhash64(to_utf8({column}))), {HASH_MASK}) IN ({})", list(hashes))
}
