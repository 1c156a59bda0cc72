//! A team's own words for cell, workspace and event.

use serde::{Deserialize, Serialize};

/// Each is a singular noun, as it would stand in the middle of a sentence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Labels {
    pub cell: String,
    pub workspace: String,
    pub event: String,
}

impl Default for Labels {
    fn default() -> Self {
        Self { cell: "cell".to_owned(), workspace: "workspace".to_owned(), event: "event".to_owned() }
    }
}

impl Labels {
    pub fn of_broker() -> Self {
        Self { cell: "queue".to_owned(), ..Self::default() }
    }

    /// Puts the team's words into a text of ours. It must hold no text of a user's, which would be changed too.
    pub fn reword(&self, text: &str) -> String {
        let mut reworded = String::new();
        for piece in text.split_inclusive(|c: char| !c.is_alphabetic()) {
            let word = piece.trim_end_matches(|c: char| !c.is_alphabetic());
            reworded += self.word_for(word).as_deref().unwrap_or(word);
            reworded += &piece[word.len()..];
        }
        reworded
    }

    fn word_for(&self, ours: &str) -> Option<String> {
        let lower_case = ours.to_lowercase();
        let singular = lower_case.strip_suffix('s').unwrap_or(&lower_case);
        let label = match singular {
            "cell" => &self.cell,
            "workspace" => &self.workspace,
            "event" => &self.event,
            _ => return None,
        };
        let word = if singular == lower_case { label.clone() } else { plural_of(label) };
        Some(if ours == lower_case { word } else { capitalised(&word) })
    }
}

fn plural_of(noun: &str) -> String {
    match noun.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|ending| noun.ends_with(ending)) => format!("{noun}es"),
        _ => format!("{noun}s"),
    }
}

fn capitalised(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_change_and_they_keep_their_number_and_case() {
        let labels = Labels { cell: "queue".into(), workspace: "company".into(), event: "class".into() };
        let reworded = labels.reword("Cells: 1 cell, 2 workspaces. Events prevent cellars");
        assert_eq!(reworded, "Queues: 1 queue, 2 companies. Classes prevent cellars");
    }
}
