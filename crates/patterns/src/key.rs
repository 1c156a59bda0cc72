//! What makes two errors the same pattern.

use dlqx_model::{Class, ErrorLink, Ground, Outline, WITHOUT_ERROR};

use crate::{
    ErrorText, PatternId, PatternKey, Rules, Ruling,
    class::{Finding, classify, fault_in, in_usual_words},
    codes::{self, Codes},
    id::Version,
    message::{lone_identifier, words},
    regex,
    scrub::plain,
    site,
};

/// A key, and what it was made of.
pub struct Explanation {
    pub key: PatternKey,
    pub grouped_by: Vec<Ground>,
    pub class_evidence: String,
    /// Nothing where a configured rule made the pattern, or there is no error.
    pub outline: Option<Outline>,
}

impl Rules {
    pub fn explain(&self, error: ErrorText) -> Explanation {
        self.explain_with(error, &self.ruling(error.error_type, error.message, || error.stack.to_owned()))
    }

    /// Errors with equal rulings that are equal after `scrub` get equal keys, so callers may work out each only once.
    pub fn explain_with(&self, error: ErrorText, ruling: &Ruling) -> Explanation {
        let message = plain(error.message);
        let stack = plain(error.stack);
        let whole_chain = self.parse(ErrorText { message: &message, stack: &stack, ..error });
        let chain = site::down_to_timeout(&whole_chain);
        let codes = Codes::find(chain, &stack, codes::statuses);
        let has_no_error = error.error_type.starts_with(WITHOUT_ERROR);
        let Finding { class, evidence } = match ruling.class {
            Some((class, number)) => Finding { class, evidence: format!("Rule {number} of the configuration") },
            None if has_no_error => Finding { class: Class::Unknown, evidence: "The message carries no error".into() },
            None => classify(chain, &codes, in_usual_words),
        };
        let mut outline = None;
        let mut grounds = match ruling.group {
            Some(name) => vec![("Configured group", name.to_owned())],
            None if has_no_error => {
                vec![("Reason", error.error_type.to_owned()), ("Origin and payload shape", message)]
            }
            None => grounds(outline.insert(outline_of(&whole_chain, &stack, &codes, class))),
        };
        grounds.extend(ruling.split.clone().map(|value| ("Configured split", value)));
        grounds.retain(|(_, value)| !value.is_empty());

        let id = PatternId::of(Version::P2, class, grounds.iter().map(|(_, value)| value));
        Explanation {
            key: PatternKey { id, class },
            grouped_by: grounds.into_iter().map(|(what, value)| Ground { what: what.to_owned(), value }).collect(),
            class_evidence: evidence,
            outline: outline.filter(|_| ruling.split.is_none()),
        }
    }
}

fn outline_of(whole_chain: &[ErrorLink], stack: &str, codes: &Codes, class: Class) -> Outline {
    let chain = site::down_to_timeout(whole_chain);
    let root = &chain[chain.len() - 1].message;
    let mut functions = site::functions(whole_chain);
    if site::is_own_bug(whole_chain) {
        functions.truncate(1);
    }
    let mut all_codes = vec![codes.to_string()];
    let others =
        regex!(r"(?i)SQLSTATE[ :=\[]+[0-9A-Z]{5}|(?-u:\b)exit(?:ed with)? (?:code|status):? [0-9]{1,3}(?-u:\b)");
    all_codes.extend(others.find(root).map(|code| code.as_str().to_owned()));
    if !functions.is_empty() {
        // Many libraries name the fault at the end of a message, where the leading words do not reach.
        all_codes.extend(fault_in(&in_usual_words(root)).map(|(name, ..)| name.to_owned()));
    }
    all_codes.retain(|code| !code.is_empty());
    let words = match lone_identifier(root) {
        Some(key) if is_from_data(key, stack) => Vec::new(),
        _ if functions.is_empty() => words::all(root),
        _ => words::telling(root),
    };
    Outline { class, types: site::types(chain), codes: all_codes.join(", "), wording: words.join(" "), functions }
}

/// Python prints the line that failed. A missing key that is not written there came with the task.
fn is_from_data(key: &str, stack: &str) -> bool {
    let mut source_lines = regex!(r#"(?m)^ +File ".*\n {4}(.*)"#).captures_iter(stack).peekable();
    let is_written = |line: &str| ['\'', '"'].iter().any(|quote| line.contains(&format!("{quote}{key}{quote}")));
    source_lines.peek().is_some() && !source_lines.any(|line| is_written(&line[1]))
}

fn grounds(outline: &Outline) -> Vec<(&'static str, String)> {
    vec![
        ("Type and causes", outline.types.clone()),
        ("Codes", outline.codes.clone()),
        (if outline.functions.is_empty() { "Wording" } else { "Leading words" }, outline.wording.clone()),
        ("Application functions", outline.functions.join(" ← ")),
    ]
}
