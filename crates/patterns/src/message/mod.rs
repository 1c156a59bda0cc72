//! Tells a message's wording from its values.

mod headline;
mod placed_values;
pub(crate) mod values;
pub(crate) mod vocabulary;
pub(crate) mod words;

use dlqx_model::format::shortened;

use crate::regex;
use values::Value;

const LONGEST_TEMPLATE: usize = 200;

/// A run of a message's headline.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Wording(String),
    Value { name: &'static str, text: String },
}

pub fn pieces(message: &str) -> Vec<Piece> {
    let line = headline::of(message);
    cut(&line, placed_values::refine(&line, values::find(&line)))
}

/// The message's headline with each value replaced by a name in `‹›`. HTTP statuses stay.
pub fn template(message: &str) -> String {
    with_names(pieces(message))
}

pub(crate) fn cut(line: &str, values: Vec<Value>) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut at = 0;
    for value in values.into_iter().filter(|_| lone_identifier(line).is_none()) {
        pieces.push(Piece::Wording(line[at..value.place.start].to_owned()));
        at = value.place.end;
        pieces.push(Piece::Value { name: value.name, text: line[value.place].to_owned() });
    }
    pieces.push(Piece::Wording(line[at..].to_owned()));
    pieces
}

pub(crate) fn with_names(pieces: Vec<Piece>) -> String {
    let text = |piece| match piece {
        Piece::Wording(text) => text,
        Piece::Value { name, .. } => format!("‹{name}›"),
    };
    shortened(&pieces.into_iter().map(text).collect::<String>(), LONGEST_TEMPLATE)
}

/// In `KeyError: 'currency'` the quoted text is the whole identity of the error.
pub(crate) fn lone_identifier(message: &str) -> Option<&str> {
    regex!(r#"^['"]([A-Za-z_][A-Za-z_.]*)['"]$"#).captures(message.trim())?.get(1).map(|name| name.as_str())
}

/// A message that opens with a bracket is pretty-printed data, so its lines are joined.
pub(crate) fn first_line(message: &str) -> String {
    let line = message.trim_start().lines().next().unwrap_or_default().trim_end();
    if matches!(line, "[" | "{") {
        return shortened(message, 1000).split_whitespace().collect::<Vec<_>>().join(" ");
    }
    shortened(line, 1000)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_become_names() {
        for (message, expected) in [
            ("Bulk write to pages-v7 timed out after 30000 ms", "Bulk write to ‹id› timed out after ‹n› ms"),
            ("Request failed with status code 503", "Request failed with status code 503"),
            ("can't read 'a b' from /var/data/x.json", "can't read ‹string› from ‹path›"),
            ("connect ECONNREFUSED 10.0.0.1:5432\nmore", "connect ECONNREFUSED ‹host›"),
            ("no mail for a@example.com in 30s", "no mail for ‹email› in ‹n›s"),
            ("'currency'", "'currency'"),
            ("no plan for tenant acme at Mon Dec 7 10:00:01 2026", "no plan for tenant ‹name› at ‹time›"),
            (
                "User is locked: retry=true region=west reason=fraud",
                "User is locked: retry=‹flag› region=‹name› reason=fraud",
            ),
            ("column \"due\" of \"x y\" in C:\\data\\a.csv", "column \"due\" of ‹string› in ‹path›"),
            ("dial tcp redis:6379: lookup cache.svc failed", "dial tcp ‹host›: lookup ‹host› failed"),
            ("no stock of product Blue Kettle in store north", "no stock of product ‹name› in store ‹name›"),
            ("Undefined array key \"currency\"", "Undefined array key \"currency\""),
            (
                r#"{"error":{"code":"card_declined","message":"Card 4242 was declined"}}"#,
                "card_declined: Card ‹n› was declined",
            ),
            (r#"cannot bill {"plan":"pro","seats":3} twice"#, "cannot bill ‹data› twice"),
        ] {
            assert_eq!(template(message), expected);
        }
    }
}
