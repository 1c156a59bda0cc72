//! What a search box needs to know of text that is still being typed.

use super::{
    Wanted, grammar, parse,
    tokens::{self, Input, attempt, is_in_name, keyword, symbol},
};
use crate::{OwnField, TaskField};

/// Whether it starts like an expression, and not like words to search for.
pub fn is_meant_as_expression(text: &str) -> bool {
    let input = &mut Input::new(text);
    while symbol(input, "(") || keyword(input, "not") {}
    if keyword(input, "has") {
        return attempt(input, '(').is_some();
    }
    let Some(name) = tokens::name(input) else { return false };
    let keys = grammar::keys(input);
    if TaskField::ROOTS.contains(&name) && keys.as_ref().map_or(true, |keys| !keys.is_empty()) {
        return true;
    }
    let is_field = TaskField::ROOTS.contains(&name) || OwnField::all().any(|own| own.name() == name);
    let is_spaced = input.starts_with(char::is_whitespace);
    if ["=", "!=", "<", ">"].into_iter().any(|operator| symbol(input, operator)) {
        // Errors and logs are full of `code=42` and `List<String>`.
        return is_field || is_spaced || parse(&format!("payload.{text}")).is_ok_and(|_| !text.contains('='));
    }
    keyword(input, "not");
    if keyword(input, "in") {
        return symbol(input, "(") && (is_field || tokens::text(input).is_ok_and(|text| text.is_some()));
    }
    keyword(input, "contains") && (is_field || tokens::text(input).is_ok_and(|text| text.is_some()))
}

/// What may follow, at the end of an expression's beginning.
#[derive(Clone, Debug, PartialEq)]
pub struct Completion {
    pub wanted: Wanted,
    /// Where the part starts that has been typed of it, in bytes.
    pub start: usize,
}

impl Completion {
    pub fn after(text: &str) -> Option<Self> {
        let before_word = text.trim_end_matches(|c| is_in_name(c) || matches!(c, '.' | '[' | ']')).len();
        let open_quote = text.rfind(['"', '\'']);
        [Some(before_word), open_quote].into_iter().flatten().find_map(|start| {
            let mistake = parse(&text[..start]).err().filter(|mistake| mistake.span.start == start)?;
            Some(Self { wanted: mistake.wanted?, start })
        })
    }
}
