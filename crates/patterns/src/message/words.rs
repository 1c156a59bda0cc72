//! The words of a message that every task of one cause should share.

use super::{Piece, pieces, vocabulary};
use crate::regex;

const LEADING_WORDS: usize = 4;
/// A verb and its object.
const WORDS_OF_AN_ACTION: usize = 2;
/// Brackets with a value and more words than this hold a sentence.
const WORDS_OF_AN_ASIDE: usize = 4;
const LONGEST_REPEAT: usize = 12;
/// They stand for a number, and for any other value.
const NUMBER: char = '\u{e000}';
const VALUE: char = '\u{e001}';

/// All there is to go by when a stack has no frames.
pub fn all(message: &str) -> Vec<String> {
    let text = steady_text(message);
    let clauses = Vec::from_iter(clauses(&text));
    // What stands before the clause with the fault tells what was being done, and to whom.
    let wrappers = clauses.iter().rposition(|clause| has_trouble(clause)).unwrap_or(0);
    let words = |(index, clause): (usize, &&str)| match index < wrappers {
        true if has_trouble(clause) => telling_in(clause, LEADING_WORDS),
        true => telling_in(clause, WORDS_OF_AN_ACTION),
        false => words_in(clause),
    };
    without_repeats(clauses.iter().enumerate().flat_map(words).collect())
}

/// Beside frames, few words are needed, and each further one may be a name that no rule can recognise.
pub fn telling(message: &str) -> Vec<String> {
    let text = steady_text(message);
    let mut telling = Vec::new();
    let mut follows_failure = false;
    for (index, clause) in clauses(&text).enumerate() {
        let is_code = follows_failure && regex!(r"^(?:[a-z]+(?:_[a-z]+)+|[A-Z]+(?:_[A-Z]+)+)\.?$").is_match(clause);
        telling
            .extend(telling_in(clause, if index == 0 || is_code || has_trouble(clause) { LEADING_WORDS } else { 0 }));
        follows_failure = regex!(r"(?i)(?:failed|declined|rejected|error|reason|code)$").is_match(clause);
    }
    without_repeats(telling)
}

fn clauses(text: &str) -> impl Iterator<Item = &str> {
    regex!(r": | - | because | due to ").split(text)
}

fn has_trouble(clause: &str) -> bool {
    words_in(clause).iter().any(|word| vocabulary::tells_of_trouble(word))
}

/// So many words before any value, the names of code, and the words that tell of trouble.
fn telling_in(clause: &str, leading: usize) -> Vec<String> {
    let before_values = clause.split([NUMBER, VALUE, ':', '[', '{', '=', '@']).next().unwrap_or_default();
    let leading = leading.min(words_in(before_values).len());
    let tells =
        |(index, word): &(usize, String)| *index < leading || is_quoted(word) || vocabulary::tells_of_trouble(word);
    words_in(clause).into_iter().enumerate().filter(tells).map(|(_, word)| word).collect()
}

/// A quoted name that is still there is one of the code's own, such as a column's.
pub fn is_quoted(word: &str) -> bool {
    word.starts_with(['\'', '"', '`'])
}

/// The headline with a mark for each value, and without what comes and goes with the values.
fn steady_text(message: &str) -> String {
    let mark = |piece| match piece {
        Piece::Wording(text) => text,
        Piece::Value { name: "n", .. } => NUMBER.to_string(),
        Piece::Value { .. } => VALUE.to_string(),
    };
    let text: String = pieces(message).into_iter().map(mark).collect();
    let statement = regex!(r"[(\[](?:Connection: [^,]*, )?SQL: .*");
    let text = statement.replace(&text, "");
    // "900 bytes" becomes "1.2 KB", and "9 USD" becomes "8 EUR".
    let unit = regex!(
        r"(?x) \u{e000}\ ?(?: (?i:[nuµm]?s|(?:milli|micro|nano)?sec(?:ond)?s?|m|min(?:ute)?s?|h|hrs?|hours?|d|days?|w|weeks?|months?|years?
              |(?:kilo|mega|giga|tera)?(?:byte|bit)s?|percent|[kmgtp]i?b|b|[kmg]?bps|[km]?g|[ckm]m|lbs?|oz|px|k|st|nd|rd|th|cents?)(?:/s(?:ec)?)? | [A-Z]{3} )(?-u:\b)
            | \u{e000}\ ?[\p{Sc}%]
            | (?-u:\b)(?:USD|EUR|GBP|CHF|JPY|CAD|AUD)\ ?\u{e000}
            | (?-u:\b)(?:an?|one)\ (?:second|minute|hour|day|week)(?-u:\b)"
    );
    let text = unit.replace_all(&text, NUMBER.to_string());
    // "1 entry was" becomes "2 entries were".
    let counted = regex!(r"[\u{e000}\u{e001}] (\p{L}+)( \p{L}+)?( \p{L}+)?");
    let text = counted.replace_all(&text, |found: &regex::Captures| {
        let words = found.iter().skip(1).flatten().map(|word| singular(word.as_str().trim_start()));
        format!("{VALUE} {}", Vec::from_iter(words).join(" "))
    });
    let brackets = regex!(r"\([^()]*\)|\[[^\[\]]*\]");
    brackets
        .replace_all(
            &text,
            |found: &regex::Captures| if is_aside(&found[0]) { String::new() } else { found[0].to_owned() },
        )
        .into_owned()
}

fn singular(word: &str) -> String {
    match word {
        "are" | "is" => "is".to_owned(),
        "were" | "was" => "was".to_owned(),
        "have" | "has" => "has".to_owned(),
        _ if let Some(stem) = word.strip_suffix("ies") => format!("{stem}y"),
        _ if ["ches", "shes", "sses", "xes"].iter().any(|end| word.ends_with(end)) => word[..word.len() - 2].to_owned(),
        _ => word.strip_suffix('s').filter(|stem| !stem.ends_with('s')).unwrap_or(word).to_owned(),
    }
}

/// Such as `(attempt 3)` or `[trace=…]`, which a message may have or lack.
fn is_aside(bracketed: &str) -> bool {
    let words = words_in(bracketed);
    let gives_cause = regex!(r"(?i)(?:reason|cause|error|code|status|state|type|kind)[:=] ?\p{L}").is_match(bracketed);
    let is_pairs = regex!(r"^.(?:[\w ]+[:=] ?[\w.\u{e000}\u{e001}-]+[,;]? ?)+.$").is_match(bracketed);
    let says_more = words.len() > WORDS_OF_AN_ASIDE || words.iter().any(|word| is_quoted(word));
    !gives_cause && (is_pairs || (bracketed.contains([NUMBER, VALUE]) && !says_more))
}

fn words_in(text: &str) -> Vec<String> {
    let word = regex!(r#"\B['"`]\$?[A-Za-z_][A-Za-z_.?!]*['"`]|\p{Alphabetic}+(?:[_.'-]\p{Alphabetic}+)*"#);
    word.find_iter(text).map(|word| word.as_str().to_owned()).collect()
}

/// A list of complaints is as long as the task's data makes it.
fn without_repeats(all: Vec<String>) -> Vec<String> {
    let mut words = Vec::new();
    for word in all {
        words.push(word);
        let end = words.len();
        let repeats = |length: &usize| words[end - length..] == words[end - 2 * length..end - length];
        if let Some(length) = (1..=LONGEST_REPEAT.min(end / 2)).find(repeats) {
            words.truncate(end - length);
        }
    }
    words
}
