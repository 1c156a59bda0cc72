//! Tells a message's wording from its values.

use dlqx_model::format::shortened;

use crate::regex;

const LONGEST_TEMPLATE: usize = 200;
const LEADING_WORDS: usize = 4;

/// The message's first line with each value replaced by a name in `‹›`. HTTP statuses stay.
pub fn template(message: &str) -> String {
    let line = first_line(message);
    if lone_identifier(&line).is_some() {
        return line;
    }
    let values = regex!(
        r#"(?x)
          (?<keep>(?i:status(?:\ code)?|http|code|answered|responded(?:\ with)?)[\ :=]+[1-5][0-9]{2}(?-u:\b))
        | (?<url>(?-u:\b)[a-z][a-z0-9+]*://[^\s"'<>)]+)
        | (?<string>(?-u:\B)'[^']*'(?-u:\B) | "[^"]*" | `[^`]*` | 「[^」]*」 | “[^”]*”)
        | (?<email>[A-Za-z0-9._+-]+@[A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+)
        | (?<uuid>[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12})
        | (?<host>[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?::[0-9]+)?)
        | (?<path>(?-u:\B)(?:/[A-Za-z0-9_.@%+-]+){2,}/?)
        | (?<n>(?-u:\b)[0-9]+(?:[.,:][0-9]+)*)(?<unit>ms|s|[KMG]i?B)?(?-u:\b)
        | (?<id>(?-u:\b)(?:[A-Za-z_-]*[0-9][A-Za-z0-9_-]* | [a-z]{2,5}_[a-z]*[A-Z][A-Za-z0-9]{6,}))
        "#
    );
    let masked = values.replace_all(&line, |found: &regex::Captures| {
        match values.capture_names().flatten().find(|name| found.name(name).is_some()) {
            Some("keep") | None => found[0].to_owned(),
            Some(name) => format!("‹{name}›{}", found.name("unit").map_or("", |unit| unit.as_str())),
        }
    });
    shortened(&masked, LONGEST_TEMPLATE)
}

/// The wording of a message without its values: all there is to go by when a stack has no frames.
pub fn words(message: &str) -> String {
    let template = template(message);
    let wording = regex!("‹[a-z]+›").replace_all(&template, " ");
    wording.split(|c: char| !c.is_alphabetic()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// The first few words before any value. Later ones too often hold names that no rule can recognise.
pub fn lead(message: &str) -> String {
    if let Some(identifier) = lone_identifier(message) {
        return identifier.to_owned();
    }
    let template = template(message);
    let before_values = template.split(['‹', ':', '[', '{', '=', '@']).next().unwrap_or_default();
    before_values.split_whitespace().take(LEADING_WORDS).collect::<Vec<_>>().join(" ")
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
        ] {
            assert_eq!(template(message), expected);
        }
    }
}
