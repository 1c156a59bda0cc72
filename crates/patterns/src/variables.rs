//! The values that a pattern's messages really hold.

use std::collections::HashMap;

use dlqx_model::{ValueCount, Variable, format::shortened};
use regex::Regex;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use crate::{
    message::{Piece, pieces},
    regex,
};

const COMMON_VALUES: usize = 5;
const LONGEST_VALUE: usize = 120;
/// A variable with more values than this would split its pattern into crumbs.
const MOST_PARTS: usize = 50;
/// How many tokens on either side of a variable place it.
const CONTEXT: usize = 6;

struct Token {
    /// The word, or for a value its name in `‹›`.
    shape: String,
    text: String,
}

/// The first message's template, in which a word that differs between the messages is a variable too, and each
/// variable's commonest values.
pub fn variables(messages: &[&str]) -> (String, Vec<Variable>) {
    let all: Vec<_> = messages.iter().map(|message| tokens(message)).collect();
    let Some(model) = all.first() else { return Default::default() };
    let mut seen = vec![HashMap::<String, u64>::new(); model.len()];
    for own in &all {
        for operation in capture_diff_slices(Algorithm::Myers, &shapes(model), &shapes(own)) {
            let (tag, slots, found) = operation.as_tag_tuple();
            let mut note = |slot: usize, tokens: &[Token]| {
                let text: String = tokens.iter().map(|token| token.text.as_str()).collect();
                *seen[slot].entry(shortened(&text, LONGEST_VALUE)).or_default() += 1;
            };
            if slots.len() == found.len() {
                for (slot, token) in slots.zip(own[found].chunks(1)) {
                    note(slot, token);
                }
            } else if tag == DiffTag::Replace {
                note(slots.start, &own[found]);
            }
        }
    }
    let mut template = String::new();
    let mut variables = Vec::new();
    let is_variable =
        Vec::from_iter(model.iter().zip(&seen).map(|(token, counts)| token.shape != token.text || counts.len() > 1));
    for (slot, (token, counts)) in model.iter().zip(&seen).enumerate() {
        let name =
            token.shape.strip_prefix('‹').and_then(|name| name.strip_suffix('›')).filter(|_| token.shape != token.text);
        let Some(name) = name.or((counts.len() > 1).then_some("text")) else {
            template += &token.text;
            continue;
        };
        template += &format!("‹{name}›");
        let (values, other) =
            ValueCount::rank(counts.iter().map(|(value, count)| (value.as_str(), *count)), COMMON_VALUES);
        let may_split = (2..=MOST_PARTS).contains(&counts.len());
        let split_by = may_split.then(|| expression_for(slot, model, &is_variable, messages[0])).flatten();
        variables.push(Variable { name: name.to_owned(), values, other, split_by });
    }
    (template, variables)
}

/// Finds the variable by the wording around it, in the syntax that Rust and SQL engines share.
/// Nothing if none finds it in the message itself, from which the tokens may differ.
fn expression_for(slot: usize, tokens: &[Token], is_variable: &[bool], message: &str) -> Option<String> {
    let written = |at: usize| if is_variable[at] { ".+?".to_owned() } else { regex::escape(&tokens[at].text) };
    let before = |length: usize| match slot.checked_sub(length) {
        Some(start) if slot > 0 => String::from_iter((start..slot).map(written)),
        _ => format!("(?:^|: ){}", String::from_iter((0..slot).map(written))),
    };
    let following = (slot + 1..tokens.len()).take(CONTEXT).take_while(|at| !is_variable[*at]);
    let after = Some(String::from_iter(following.map(written))).filter(|after| !after.is_empty());
    let afters = after.map_or_else(|| vec![r"\r?$".to_owned(), "\"".to_owned()], |after| vec![after]);
    let finds_it = |expression: &String| {
        let found = Regex::new(expression).ok().and_then(|expression| expression.captures(message)?.get(1));
        found.is_some_and(|value| value.as_str() == tokens[slot].text)
    };
    // Not on an indented line, where a traceback has the source code that made the message.
    let expression = |length: usize, after: &String| format!(r"(?m)^ {{0,3}}(?:\S.*?)??{}(.+?){after}", before(length));
    let lengths = [CONTEXT, 2 * CONTEXT, 2];
    lengths.into_iter().flat_map(|length| afters.iter().map(move |after| expression(length, after))).find(finds_it)
}

fn shapes(tokens: &[Token]) -> Vec<&str> {
    tokens.iter().map(|token| token.shape.as_str()).collect()
}

fn tokens(message: &str) -> Vec<Token> {
    let split = |piece| match piece {
        Piece::Value { name, text } => vec![Token { shape: format!("‹{name}›"), text }],
        Piece::Wording(text) => {
            let words = regex!(r"[\p{L}\p{N}_-]+|.").find_iter(&text).map(|word| word.as_str().to_owned());
            words.map(|word| Token { shape: word.clone(), text: word }).collect()
        }
    };
    pieces(message).into_iter().flat_map(split).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_word_that_differs_is_a_variable_too() {
        let (template, found) = variables(&[
            "No rate for EUR after 3 tries",
            "No rate for yen after 3 tries",
            "No rate for EUR after 5 tries",
        ]);
        assert_eq!(template, "No rate for ‹text› after ‹n› tries");
        let top: Vec<_> =
            found.iter().map(|variable| (variable.values[0].value.as_str(), variable.values[0].count)).collect();
        assert_eq!(top, [("EUR", 2), ("3", 2)]);
        let value = |variable: &Variable| {
            let expression = Regex::new(variable.split_by.as_ref().unwrap()).unwrap();
            expression.captures("No rate for New Lira after 12 tries").unwrap()[1].to_owned()
        };
        assert_eq!(Vec::from_iter(found.iter().map(value)), ["New Lira", "12"]);

        let (_, found) = variables(&[r#"no plan "gold""#, r#"no plan "silver""#]);
        let expression = Regex::new(found[0].split_by.as_ref().unwrap()).unwrap();
        let traceback = "    raise ValueError(f'no plan {name}')\nValueError: no plan \"tin\"";
        assert_eq!(&expression.captures(traceback).unwrap()[1], "\"tin\"");
    }
}
