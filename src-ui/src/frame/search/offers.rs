//! The fields and values that could complete what is in the search box.

use dlqx_model::{
    FieldValues, TaskField, ValuesRequest,
    expression::{Completion, Wanted, is_meant_as_expression},
};
use leptos::prelude::*;

use crate::{
    app::{App, Remote, api},
    state::{
        search::{self, Offer},
        view::Typed,
    },
};

const VALUES_ASKED_FOR: usize = 200;

/// With where in the text they would go. Nothing is asked of the server until an expression is being typed.
pub fn for_text(app: App, typed: Signal<String>) -> Memo<(usize, Vec<Offer>)> {
    // What the box itself has narrowed to would hide the other values.
    let query = Memo::new(move |_| {
        let mut question = app.question.get();
        question.replace_typed(Typed::Text, None);
        question.query(app.now.get()).ok()
    });
    let is_expression = Memo::new(move |_| is_meant_as_expression(&typed.read()));
    let completion = Memo::new(move |_| Completion::after(&typed.read()));
    let fields = Remote::<Vec<TaskField>>::new();
    Effect::new(move || {
        if let Some(query) = query.get().filter(|_| is_expression.get()) {
            fields.load(async move { api::post("fields", &query).await });
        }
    });
    let compared = Memo::new(move |_| match completion.get()?.wanted {
        Wanted::ValueOf(field) => Some(field),
        Wanted::Field => None,
    });
    let values = Remote::<FieldValues>::new();
    Effect::new(move || {
        if let Some((query, field)) = query.get().zip(compared.get()) {
            let request = ValuesRequest::new(query, field, Some(VALUES_ASKED_FOR));
            values.load(async move { api::post("values", &request).await });
        }
    });
    Memo::new(move |_| {
        let Some(Completion { wanted, start }) = completion.get() else { return Default::default() };
        let begun = &typed.read()[start..];
        let offers = match wanted {
            Wanted::Field if !is_expression.get() => search::first_names(begun),
            Wanted::Field => search::fields(&fields.value().unwrap_or_default(), begun),
            Wanted::ValueOf(field) => {
                let common = values.value().filter(|common| common.field == field);
                common.map(|common| search::values(&common.values, begun)).unwrap_or_default()
            }
        };
        (start, offers)
    })
}
