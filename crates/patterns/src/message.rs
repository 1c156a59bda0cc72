//! Tells a message's wording from its values.

use dlqx_model::format::shortened;

use crate::{regex, values};

const LONGEST_TEMPLATE: usize = 200;
const LEADING_WORDS: usize = 4;

/// A run of a message's first line.
#[derive(Clone, Debug, PartialEq)]
pub enum Piece {
    Wording(String),
    Value { name: &'static str, text: String },
}

pub fn pieces(message: &str) -> Vec<Piece> {
    let line = first_line(message);
    let mut pieces = Vec::new();
    let mut at = 0;
    for value in values::find(&line).into_iter().filter(|_| lone_identifier(&line).is_none()) {
        pieces.push(Piece::Wording(line[at..value.place.start].to_owned()));
        at = value.place.end;
        pieces.push(Piece::Value { name: value.name, text: line[value.place].to_owned() });
    }
    pieces.push(Piece::Wording(line[at..].to_owned()));
    pieces
}

/// The message's first line with each value replaced by a name in `‹›`. HTTP statuses stay.
pub fn template(message: &str) -> String {
    let text = |piece| match piece {
        Piece::Wording(text) => text,
        Piece::Value { name, .. } => format!("‹{name}›"),
    };
    shortened(&pieces(message).into_iter().map(text).collect::<String>(), LONGEST_TEMPLATE)
}

/// The wording of a message without its values: all there is to go by when a stack has no frames.
pub fn words(message: &str) -> String {
    // What follows a number changes with it: "900 bytes" becomes "1.2 KB", and "1 error" becomes "2 errors".
    let unit = regex!(r"^ ?(?:[nuµm]?s|secs?|seconds?|min|minutes?|h|hours?|bytes?|[kKMGT]i?B|B)(?-u:\b)");
    let mut words = Vec::new();
    let mut follows_number = false;
    for piece in pieces(message) {
        match piece {
            Piece::Value { name, .. } => follows_number = name == "n",
            Piece::Wording(text) => {
                let text = if follows_number { unit.replace(&text, "") } else { (&text).into() };
                let own = text.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty());
                let singular = |(index, word): (usize, &str)| {
                    word.strip_suffix('s').filter(|_| follows_number && index < 2).unwrap_or(word).to_owned()
                };
                words.extend(own.enumerate().map(singular));
            }
        }
    }
    words.join(" ")
}

/// The first few words before any value. Later ones too often hold names that no rule can recognise.
pub fn lead(message: &str) -> String {
    if let Some(identifier) = lone_identifier(message) {
        return identifier.to_owned();
    }
    let template = template(message);
    let before_values = template.split(['‹', ':', '[', '{', '=', '@']).next().unwrap_or_default();
    let leading = before_values.split_whitespace().take(LEADING_WORDS);
    // A quoted name that is still there is one of the code's own, such as a column's.
    let names = regex!(r#"['"`][A-Za-z_][A-Za-z_.?!]*['"`]"#).find_iter(&template).map(|name| name.as_str());
    leading.chain(names).collect::<Vec<_>>().join(" ")
}

/// In `KeyError: 'currency'` the quoted text is the whole identity of the error.
fn lone_identifier(message: &str) -> Option<&str> {
    regex!(r#"^['"]([A-Za-z_][A-Za-z_.]*)['"]$"#).captures(message.trim())?.get(1).map(|name| name.as_str())
}

/// A message that opens with a bracket is pretty-printed data, so its lines are joined.
fn first_line(message: &str) -> String {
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
        ] {
            assert_eq!(template(message), expected);
        }
    }
}
