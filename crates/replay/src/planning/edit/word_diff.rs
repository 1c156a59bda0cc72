//! The `changes` of a plan: the text of an edit, word by word.

use dlqx_model::Change;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

/// Characters of unchanged text that are shown on each side of a change.
const CONTEXT: usize = 60;

/// By words, since a payload is often one long line.
pub fn between(before: &str, after: &str) -> Vec<Change> {
    let before = words(before);
    let after = words(after);
    let deadline = std::time::Instant::now() + std::time::Duration::from_secs(1);
    let mut changes = Vec::new();
    for operation in capture_diff_slices_deadline(Algorithm::Myers, &before, &after, Some(deadline)) {
        let (tag, old, new) = operation.as_tag_tuple();
        let old = before[old].concat();
        let new = after[new].concat();
        if tag == DiffTag::Equal {
            changes.push(Change::Kept(ends_of(old)));
        } else {
            changes.extend((!old.is_empty()).then_some(Change::Removed(old)));
            changes.extend((!new.is_empty()).then_some(Change::Added(new)));
        }
    }
    changes
}

fn words(text: &str) -> Vec<&str> {
    let is_in_word = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-');
    let pieces = text.split_inclusive(|c| !is_in_word(c));
    let halves =
        pieces.flat_map(|piece| <[_; 2]>::from(piece.split_at(piece.trim_end_matches(|c| !is_in_word(c)).len())));
    halves.filter(|half| !half.is_empty()).collect()
}

fn ends_of(text: String) -> String {
    match (text.char_indices().nth(CONTEXT), text.char_indices().nth_back(CONTEXT)) {
        (Some((head, _)), Some((tail, _))) if head < tail => format!("{} … {}", &text[..head], &text[tail..]),
        _ => text,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_shows_whole_values_and_shortens_what_is_kept() {
        let long = "é".repeat(500);
        let changes = between(&format!(r#"{{"a":"{long}","v":"4.3.1"}}"#), &format!(r#"{{"a":"{long}","v":"4.3.0"}}"#));
        assert_eq!(changes[1..3], [Change::Removed("4.3.1".into()), Change::Added("4.3.0".into())]);
        assert!(matches!(&changes[0], Change::Kept(text) if text.contains(" … ") && text.chars().count() < 130));
    }
}
