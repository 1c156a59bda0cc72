//! The smallest parts of an expression. Each passes over the spaces before it.

use std::ops::Range;

use winnow::{
    LocatingSlice, Parser,
    ascii::{digit1, multispace0},
    combinator::{alt, delimited, opt, repeat},
    error::EmptyError,
    stream::Location,
    token::{any, none_of, one_of, take_till, take_while},
};

use super::Mistake;

pub(super) type Input<'a> = LocatingSlice<&'a str>;
/// Larger exponents would take long to compare, and no program writes them.
const EXPONENT_DIGITS: usize = 4;

pub(crate) fn is_in_name(character: char) -> bool {
    character.is_alphanumeric() || matches!(character, '_' | '-' | '$' | '@')
}

/// As in JSON, but that it may start with zeros.
pub fn is_number(text: &str) -> bool {
    let exponent = (one_of(['e', 'E']), opt(one_of(['+', '-'])), take_while(1..=EXPONENT_DIGITS, '0'..='9'));
    (opt('-'), digit1::<_, EmptyError>, opt(('.', digit1)), opt(exponent)).parse(text).is_ok()
}

/// Nothing is consumed unless it matches.
pub(super) fn attempt<'a, T>(input: &mut Input<'a>, parser: impl Parser<Input<'a>, T, EmptyError>) -> Option<T> {
    opt(parser).parse_next(input).ok().flatten()
}

/// Where the next token starts.
pub(super) fn position(input: &mut Input) -> usize {
    // Chat tools turn spaces into no-break ones.
    attempt(input, take_while(0.., char::is_whitespace));
    input.current_token_start()
}

pub(super) fn symbol(input: &mut Input, wanted: &'static str) -> bool {
    position(input);
    attempt(input, wanted).is_some()
}

pub(super) fn name<'a>(input: &mut Input<'a>) -> Option<&'a str> {
    attempt(input, take_while(1.., is_in_name))
}

/// In any case.
pub(super) fn keyword(input: &mut Input, wanted: &str) -> bool {
    position(input);
    attempt(input, take_while(1.., is_in_name).verify(|word: &str| word.eq_ignore_ascii_case(wanted))).is_some()
}

/// All that comes before the next space, bracket or comma.
pub(super) fn word<'a>(input: &mut Input<'a>) -> Option<&'a str> {
    position(input);
    attempt(input, take_till(1.., |c: char| c.is_whitespace() || matches!(c, '(' | ')' | '[' | ']' | ',')))
}

pub(super) fn index<'a>(input: &mut Input<'a>) -> Option<&'a str> {
    attempt(input, delimited(multispace0, digit1, multispace0))
}

/// Between double quotes with JSON's escapes, or between single ones with none.
pub(super) fn text(input: &mut Input) -> Result<Option<String>, Mistake> {
    let start = position(input);
    if let Some(plain) = attempt(input, delimited('\'', take_till(0.., '\''), '\'')) {
        return Ok(Some(plain.to_owned()));
    }
    let inside = repeat::<_, _, (), _, _>(0.., alt((('\\', any).void(), none_of('"').void())));
    if let Some((quoted, span)) = attempt(input, ('"', inside, '"').take().with_span()) {
        let advice = r"This text has an escape that JSON lacks. Write \\ for a backslash, or use single quotes.";
        return serde_json::from_str(quoted).map(Some).map_err(|_| Mistake::new(span, advice));
    }
    let rest = start..start + input.len();
    match input.chars().next() {
        Some('"' | '\'') => Err(Mistake::new(rest, "This text has no closing quote.")),
        Some('“' | '”' | '„' | '‘' | '’') => {
            Err(Mistake::new(rest, "These quotes are curly. Use straight ones."))
        }
        _ => Ok(None),
    }
}

/// Of the next word or character, which is left where it is.
pub(super) fn next_span(input: &mut Input) -> Range<usize> {
    let start = position(input);
    let length = word(&mut input.clone()).map(str::len).or(input.chars().next().map(char::len_utf8));
    start..start + length.unwrap_or(0)
}
