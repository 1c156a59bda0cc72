//! What of a message went into a `p1` id.

use crate::{
    message::{self, Piece, first_line, lone_identifier, values},
    regex,
};

const LEADING_WORDS: usize = 4;

fn pieces(message: &str) -> Vec<Piece> {
    let line = first_line(message);
    message::cut(&line, values::find(&line))
}

pub fn template(message: &str) -> String {
    message::with_names(pieces(message))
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
