use std::sync::Arc;

use dlqx_model::{Remainder, ValueCount};
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::scan::segment::Name;

/// How often each value occurred, by the value's hash.
#[derive(Clone, Default)]
pub struct Tally(HashMap<u64, (Arc<str>, u64)>);

impl Tally {
    pub fn add(&mut self, name: &Name, count: u64) {
        if count > 0 {
            self.0.entry(name.hash).or_insert_with(|| (name.text.clone(), 0)).1 += count;
        }
    }

    pub fn add_text(&mut self, text: &Arc<str>, count: u64) {
        self.add(&Name { text: text.clone(), hash: xxh3_64(text.as_bytes()) }, count);
    }

    pub fn merge(&mut self, other: Self) {
        other.0.into_iter().for_each(|(hash, (text, count))| self.add(&Name { text, hash }, count));
    }

    /// How many values there are, besides the empty one.
    pub fn named_values(&self) -> u64 {
        self.0.values().filter(|(text, _)| !text.is_empty()).count() as u64
    }

    pub fn rank(&self, most: usize) -> (Vec<ValueCount>, Remainder) {
        ValueCount::rank(self.0.values().map(|(text, count)| (&**text, *count)), most)
    }
}
