//! The values that were hidden in a record, to be found wherever it repeats them.

use std::{collections::HashSet, ops::Range};

use aho_corasick::{AhoCorasick, AhoCorasickKind};

use super::escapes;

/// Shorter values are too common to be hunted down in the rest of the record.
const SHORTEST: usize = 4;

#[derive(Default)]
pub(super) struct Echoes {
    values: HashSet<String>,
    /// Finds them all in one pass, however many there are.
    finder: Option<AhoCorasick>,
}

impl Echoes {
    pub fn new(values: HashSet<String>) -> Self {
        // Undoing a text's escapes also undoes what looks like one in the value itself.
        let readings = values.iter().flat_map(|value| escapes::readings(value));
        let spellings = readings.map(|reading| reading.text.into_owned()).filter(|text| text.len() >= SHORTEST);
        let finder = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            // The quickest to build, and each serves only one record.
            .kind(Some(AhoCorasickKind::NoncontiguousNFA))
            .build(spellings)
            .expect("a record has fewer bytes than the automaton can have states");
        Self { values, finder: Some(finder) }
    }

    pub fn holds(&self, value: &str) -> bool {
        self.values.contains(value)
    }

    /// As `holds`, for a value that is unlikely to turn up by chance.
    pub fn holds_distinctive(&self, value: &str) -> bool {
        value.len() >= SHORTEST && self.holds(value)
    }

    pub fn find_in(&self, text: &str) -> Vec<Range<usize>> {
        self.finder.iter().flat_map(|finder| finder.find_overlapping_iter(text)).map(|found| found.range()).collect()
    }
}
