//! `or` binds least, then `and`, then `not`.

use winnow::stream::Location;

use super::{
    Comparison, Condition, Literal, Mistake, Test, Wanted, checking,
    tokens::{self, Input, attempt, keyword, next_span, position, symbol},
};
use crate::{TaskField, format::count};

const MOST_CHARACTERS: usize = 4000;
const DEEPEST: usize = 20;
/// So many fit into a statement of SQL.
const MOST_TESTS: usize = 40;
const MOST_KEYS: usize = 12;

type Parsed<T> = Result<T, Mistake>;

pub fn parse(text: &str) -> Parsed<Condition> {
    if let Some((beyond, _)) = text.char_indices().nth(MOST_CHARACTERS) {
        let limit = format!("An expression has {} characters at most.", count(MOST_CHARACTERS as u64));
        return Err(Mistake::new(beyond..text.len(), limit));
    }
    let input = &mut Input::new(text);
    let condition = alternatives(input, 0)?;
    if position(input) < text.len() {
        return Err(Mistake::new(next_span(input), "Expected `and`, `or` or the end."));
    }
    if condition.tests().len() > MOST_TESTS {
        let limit = format!("An expression has {MOST_TESTS} comparisons at most. A list after `in` counts as one.");
        return Err(Mistake::new(0..text.len(), limit));
    }
    Ok(condition)
}

pub(crate) fn parse_field(text: &str) -> Parsed<TaskField> {
    let input = &mut Input::new(text);
    let field = field(input)?;
    if position(input) < text.len() {
        let advice = r#"A field is one name. Write a key with spaces or symbols as payload["its key"]."#;
        return Err(Mistake::new(next_span(input), advice));
    }
    Ok(field)
}

fn alternatives(input: &mut Input, depth: usize) -> Parsed<Condition> {
    joined(input, "or", Condition::Any, |input| joined(input, "and", Condition::All, |input| term(input, depth)))
}

fn joined(
    input: &mut Input,
    joiner: &str,
    join: fn(Vec<Condition>) -> Condition,
    part: impl Fn(&mut Input) -> Parsed<Condition>,
) -> Parsed<Condition> {
    let mut parts = vec![part(input)?];
    while keyword(input, joiner) {
        parts.push(part(input)?);
    }
    Ok(if parts.len() == 1 { parts.remove(0) } else { join(parts) })
}

fn term(input: &mut Input, depth: usize) -> Parsed<Condition> {
    if depth > DEEPEST {
        return Err(Mistake::new(next_span(input), format!("Brackets and `not` nest {DEEPEST} deep at most.")));
    }
    if keyword(input, "not") {
        return Ok(Condition::Not(Box::new(term(input, depth + 1)?)));
    }
    if symbol(input, "(") {
        let inner = alternatives(input, depth + 1)?;
        return expect(input, ")", "Expected `and`, `or` or `)`.").map(|()| inner);
    }
    if keyword(input, "has") {
        expect(input, "(", "Expected a field in brackets, as in has(payload.coupon).")?;
        let field = field(input)?;
        return expect(input, ")", "Expected `)`.").map(|()| Condition::Test(field, Test::Has));
    }
    comparison(input)
}

fn comparison(input: &mut Input) -> Parsed<Condition> {
    let field = field(input)?;
    let start = position(input);
    let is_unequal = symbol(input, "!=") || symbol(input, "<>");
    let is_negated = is_unequal || keyword(input, "not");
    let test = if is_unequal || symbol(input, "==") || symbol(input, "=") {
        Test::In(vec![value(input, &field)?])
    } else if keyword(input, "in") {
        Test::In(list(input, &field)?)
    } else if keyword(input, "contains") {
        Test::Contains(value(input, &field)?)
    } else if let Some(comparison) = order(input) {
        Test::Compare(comparison, value(input, &field)?)
    } else {
        return Err(Mistake::new(next_span(input), "Expected =, !=, <, <=, >, >=, `in` or `contains`."));
    };
    checking::check_test(&field, &test).map_err(|why| Mistake::new(start..input.previous_token_end(), why))?;
    let condition = Condition::Test(field, test);
    Ok(if is_negated { Condition::Not(Box::new(condition)) } else { condition })
}

fn order(input: &mut Input) -> Option<Comparison> {
    let longest_first = [Comparison::LessOrEqual, Comparison::GreaterOrEqual, Comparison::Less, Comparison::Greater];
    longest_first.into_iter().find(|comparison| symbol(input, comparison.symbol()))
}

fn list(input: &mut Input, field: &TaskField) -> Parsed<Vec<Literal>> {
    expect(input, "(", r#"Expected a list in round brackets, as in ("CHF", "EUR")."#)?;
    let mut values = vec![value(input, field)?];
    while symbol(input, ",") {
        values.push(value(input, field)?);
    }
    expect(input, ")", "Expected `,` or `)`.").map(|()| values)
}

fn field(input: &mut Input) -> Parsed<TaskField> {
    let start = position(input);
    let Some(name) = tokens::name(input) else {
        let mistake = Mistake::new(next_span(input), "Expected a field, such as event or payload.amount.");
        return Err(Mistake { wanted: Some(Wanted::Field), ..mistake });
    };
    let keys = keys(input)?;
    let span = start..input.previous_token_end();
    if keys.len() > MOST_KEYS {
        return Err(Mistake::new(span, format!("A field has {MOST_KEYS} keys at most.")));
    }
    checking::field_named(name, keys).map_err(|why| Mistake::new(span, why))
}

pub(super) fn keys(input: &mut Input) -> Parsed<Vec<String>> {
    let mut keys = Vec::new();
    loop {
        let key = match attempt(input, winnow::token::one_of(['.', '['])) {
            None => return Ok(keys),
            Some('.') => tokens::name(input).map(Into::into),
            Some(_) => {
                let key = tokens::text(input)?.or_else(|| tokens::index(input).map(Into::into));
                key.filter(|_| symbol(input, "]"))
            }
        };
        let advice = r#"Expected a key, as in payload.name, payload[0] or payload["its key"]."#;
        keys.push(key.ok_or_else(|| Mistake::new(next_span(input), advice))?);
    }
}

fn value(input: &mut Input, field: &TaskField) -> Parsed<Literal> {
    let start = position(input);
    let literal = match tokens::text(input)? {
        Some(text) => Literal::Text(text),
        None => unquoted_value(input, field)?,
    };
    checking::fitted(field, literal).map_err(|why| Mistake::new(start..input.previous_token_end(), why))
}

fn unquoted_value(input: &mut Input, field: &TaskField) -> Parsed<Literal> {
    let span = next_span(input);
    let Some(word) = tokens::word(input) else {
        let mistake = Mistake::new(span, "Expected a value: a number, text in quotes, true, false or null.");
        return Err(Mistake { wanted: Some(Wanted::ValueOf(field.clone())), ..mistake });
    };
    match word.to_ascii_lowercase().as_str() {
        "null" => Ok(Literal::Null),
        "true" => Ok(Literal::Bool(true)),
        "false" => Ok(Literal::Bool(false)),
        number if tokens::is_number(number) => Ok(Literal::Number(word.to_owned())),
        _ => Err(Mistake::new(span, format!("Text goes in quotes: {}.", serde_json::Value::from(word)))),
    }
}

fn expect(input: &mut Input, wanted: &'static str, otherwise: &str) -> Parsed<()> {
    if symbol(input, wanted) { Ok(()) } else { Err(Mistake::new(next_span(input), otherwise)) }
}
