//! Refuses what could never match, since an empty answer would read as good news.

use super::{Literal, Test};
use crate::{
    Class, Facet, OwnField, Status, TaskField,
    time::{has_whole_year, start_of},
};

/// By Jaro and Winkler's measure, from which on a name is taken for a misspelling.
const SIMILAR: f64 = 0.84;

pub(super) fn field_named(name: &str, keys: Vec<String>) -> Result<TaskField, String> {
    match (name, OwnField::all().find(|own| own.name() == name)) {
        ("payload", _) => Ok(TaskField::Payload(keys)),
        ("headers", _) => Ok(TaskField::Header(keys)),
        ("record", _) if keys == ["stack"] => Ok(TaskField::Own(OwnField::Stack)),
        ("record", _) => Ok(TaskField::Record(keys)),
        (_, Some(own)) if keys.is_empty() => Ok(TaskField::Own(own)),
        _ => Err(unknown(name, keys)),
    }
}

fn unknown(name: &str, keys: Vec<String>) -> String {
    let own_names = OwnField::all().map(OwnField::name).filter(|_| keys.is_empty());
    let likeness = |known: &&str| strsim::jaro_winkler(&name.to_lowercase(), known);
    let nearest = own_names.chain(TaskField::ROOTS).max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    let path = TaskField::Payload(keys).to_string().split_off("payload".len());
    let suggestion = match nearest.filter(|nearest| likeness(nearest) >= SIMILAR) {
        Some(nearest) => format!("`{nearest}{path}`"),
        None => format!("`payload.{name}{path}`, `headers.{name}{path}` or `record.{name}{path}`"),
    };
    format!("There is no field `{name}{path}`. Did you mean {suggestion}?")
}

/// The literal as this field's values are compared with it.
pub(super) fn fitted(field: &TaskField, literal: Literal) -> Result<Literal, String> {
    let TaskField::Own(own) = field else { return Ok(literal) };
    match (own, literal) {
        (_, Literal::Null) => Err(format!("`{field}` is never null. Write not has({field}).")),
        (OwnField::DeadAt | OwnField::EnqueuedAt, literal) => {
            time(literal).ok_or_else(|| format!(r#"`{field}` is a time, such as "2026-12-01T10:00:00Z"."#))
        }
        (OwnField::Attempts, number @ Literal::Number(_)) => Ok(number),
        (OwnField::Attempts, _) => Err(format!("`{field}` is a number, which takes no quotes.")),
        (OwnField::Facet(Facet::Class), literal) => one_of(field, &Class::ALL.map(Class::key), literal),
        (OwnField::Facet(Facet::Status), literal) => one_of(field, &Status::ALL.map(Status::key), literal),
        (_, Literal::Bool(_)) => Err(format!("`{field}` is text, which goes in quotes.")),
        (_, literal) => Ok(literal),
    }
}

pub(super) fn check_test(field: &TaskField, test: &Test) -> Result<(), String> {
    use OwnField::{Attempts, DeadAt, EnqueuedAt};
    match (field, test) {
        (_, Test::Compare(_, Literal::Null | Literal::Bool(_))) => {
            Err("Only numbers, text and times have an order.".to_owned())
        }
        (_, Test::Contains(Literal::Text(text))) if text.is_empty() => {
            Err(format!("All text contains the empty one. Write has({field})."))
        }
        (
            TaskField::Own(OwnField::Facet(Facet::Class | Facet::Status | Facet::Pattern)),
            Test::Compare(..) | Test::Contains(_),
        ) => Err(format!("`{field}` takes =, != and `in`.")),
        (TaskField::Own(Attempts | DeadAt | EnqueuedAt), Test::Contains(_)) => {
            Err(format!("`{field}` is not text, so it contains nothing."))
        }
        _ => Ok(()),
    }
}

/// A date alone is its start in UTC.
fn time(literal: Literal) -> Option<Literal> {
    let Literal::Text(text) = literal else { return None };
    let time = text.parse().ok().or_else(|| text.parse().ok().map(start_of));
    time.filter(|_| has_whole_year(&text)).map(Literal::Time)
}

fn one_of(field: &TaskField, known: &[&str], literal: Literal) -> Result<Literal, String> {
    let typed =
        if let Literal::Text(text) = literal { text.to_lowercase().replace([' ', '-'], "_") } else { String::new() };
    if known.contains(&typed.as_str()) {
        return Ok(Literal::Text(typed));
    }
    Err(format!(r#"`{field}` is one of "{}"."#, known.join(r#"", ""#)))
}
