//! What the text in the search box stands for, and what could follow it.

use dlqx_model::{
    FieldValue, Narrowing, OwnField, TaskField,
    expression::{self, Mistake, is_meant_as_expression},
    format::count,
};

use super::fields::matching;

const MOST_OFFERS: usize = 8;
/// One letter starts too many words that are not fields.
const LEAST_OF_A_NAME: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Offer {
    /// Takes the place of what has been typed of it.
    pub text: String,
    pub note: String,
}

/// Nothing for an empty box.
pub fn step(typed: &str) -> Result<Option<Narrowing>, Mistake> {
    let text = typed.trim().to_owned();
    if is_meant_as_expression(typed) {
        return expression::parse(typed).map(|_| Some(Narrowing::Where { expression: text }));
    }
    Ok((!text.is_empty()).then_some(Narrowing::Text { text }))
}

/// For a first word, which may be one to search for.
pub fn first_names(word: &str) -> Vec<Offer> {
    let own = OwnField::all().map(|field| format!("{} ", field.name()));
    let names = TaskField::ROOTS.into_iter().map(|root| format!("{root}.")).chain(own);
    let fits = |name: &String| word.len() >= LEAST_OF_A_NAME && name.starts_with(word);
    names.filter(fits).map(|text| Offer { text, note: "field".to_owned() }).collect()
}

pub fn fields(known: &[TaskField], begun: &str) -> Vec<Offer> {
    let offer = |field: &TaskField| Offer { text: format!("{field} "), note: String::new() };
    matching(known, begun).into_iter().take(MOST_OFFERS).map(offer).collect()
}

pub fn values(common: &[FieldValue], begun: &str) -> Vec<Offer> {
    let begun = begun.trim_start_matches(['"', '\'']).to_lowercase();
    let offer = |value: &FieldValue| {
        let json =
            value.json.as_ref().filter(|json| !json.starts_with(['[', '{']) && json.to_lowercase().contains(&begun))?;
        Some(Offer { text: json.clone(), note: count(value.count) })
    };
    common.iter().filter_map(offer).take(MOST_OFFERS).collect()
}
