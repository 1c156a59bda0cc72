//! How a team corrects the patterns that the rules give.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{Class, Pattern};

/// What a pattern's id is made of. With gaps or fewer functions, it is the template of a merge.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Outline {
    pub class: Class,
    pub types: String,
    pub codes: String,
    /// Words with a space between each two. `‹any›` stands for up to three.
    pub wording: String,
    /// The application's, from the innermost.
    pub functions: Vec<String>,
}

impl Outline {
    pub const GAP: &str = "‹any›";

    pub fn describe(&self) -> String {
        let place = self.functions.first().map(|function| format!(" in {function}")).unwrap_or_default();
        format!("{}{place}", self.wording).trim().to_owned()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Correction {
    /// These patterns, and any that fit the template, become the entry's pattern, which has this class.
    Merge {
        patterns: Vec<String>,
        /// Those that were seen to fit at the time, whose ids then select the whole too.
        fitting: Vec<String>,
        class: Class,
        template: Option<Outline>,
    },
    /// One pattern for each text that the expression's group matches.
    Split {
        expression: String,
        in_stack: bool,
    },
    Class {
        class: Class,
    },
}

/// Marks a pattern that is probably one with others of its table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Lookalike {
    /// The largest of them, which the others would be merged into.
    pub of: String,
    /// How many they are, this one included.
    pub patterns: u64,
    /// What they share.
    pub template: String,
    /// What this one has where the template is open.
    pub differs: String,
}

impl Lookalike {
    /// All of them, the largest first.
    pub fn among<'a>(&self, table: &'a [Pattern]) -> Vec<&'a Pattern> {
        let mut all =
            Vec::from_iter(table.iter().filter(|row| row.lookalike.as_ref().is_some_and(|own| own.of == self.of)));
        all.sort_by_key(|row| (row.id != self.of, Reverse(row.count)));
        all
    }
}

/// An id under which tasks of a pattern were known before.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FormerId {
    pub id: String,
    /// Its notes follow it into the other pattern, but a mute of it must not silence that.
    pub is_merged_away: bool,
}
