//! How a pattern is named.

use std::fmt;

use dlqx_model::Class;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

const HASH_BITS: u32 = 48;

/// A change to the rules that gives old records new ids needs a new version, and the old ones stay.
#[derive(Clone, Copy)]
pub(crate) enum Version {
    P1 = 1,
    P2 = 2,
}

/// Its version above its hash.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PatternId(u64);

impl PatternId {
    /// The class is part of the id, so that a pattern never has two. An empty ground counts as none.
    pub(crate) fn of<'a>(version: Version, class: Class, grounds: impl Iterator<Item = &'a String>) -> Self {
        let text: String = grounds.filter(|ground| !ground.is_empty()).map(|ground| format!("\n{ground}")).collect();
        Self::hashed(version, &format!("{}{text}", class.key()))
    }

    /// That of the tasks with this value, once the pattern is split by the expression.
    pub(crate) fn part(self, expression: &str, value: &str) -> Self {
        Self::hashed(Version::P2, &format!("{self}\n{expression}\n{value}"))
    }

    fn hashed(version: Version, text: &str) -> Self {
        Self((version as u64) << HASH_BITS | xxh3_64(text.as_bytes()) >> (u64::BITS - HASH_BITS))
    }

    pub fn is_p1(text: &str) -> bool {
        text.starts_with("p1-")
    }

    /// `None` unless the text is exactly how an id is written.
    pub fn parse(text: &str) -> Option<Self> {
        let (version, hash) = text.strip_prefix('p')?.split_once('-')?;
        let id = Self(u64::from(version.parse::<u8>().ok()?) << HASH_BITS | u64::from_str_radix(hash, 16).ok()?);
        (id.to_string() == text).then_some(id)
    }
}

impl fmt::Display for PatternId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "p{}-{:012x}", self.0 >> HASH_BITS, self.0 & ((1 << HASH_BITS) - 1))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct PatternKey {
    pub id: PatternId,
    pub class: Class,
}
