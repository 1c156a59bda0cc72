//! What the histogram is stacked by: the largest patterns, or the commonest values of a field.

use dlqx_model::{Bucket, FieldValues, Query, Summary, ValuesRequest, value_label};
use leptos::prelude::*;

use crate::{
    app::{App, Remote, api},
    state::fields::Place,
};

/// As many as `charts.css` has hues for.
const VALUES: usize = 5;

#[derive(Clone, Default, PartialEq)]
pub struct Stack {
    /// Their labels. Each bucket's `by_series` follows them.
    pub layers: Vec<String>,
    pub buckets: Vec<Bucket>,
    /// Names the field, if it is stacked by one.
    pub heading: Option<String>,
}

pub fn stack(app: App) -> Memo<Stack> {
    // From the answer on screen, so that both count the same data.
    let request = Memo::new(move |_| {
        let field = app.fields.read().at(Place::Series).pop()?;
        let query = app.answer().filter(|answer| !answer.summary.is_partial)?.query.clone();
        let query = Query { filter: query.filter.over_whole_range(), ..query };
        Some(ValuesRequest { over_time: true, ..ValuesRequest::new(query, field, Some(VALUES)) })
    });
    let answer = Remote::<(ValuesRequest, FieldValues)>::new();
    Effect::new(move || match request.get() {
        Some(request) => {
            answer.load(async move { api::post("values", &request).await.map(|values| (request, values)) })
        }
        None => answer.clear(),
    });
    Memo::new(move |_| {
        let Some(shown) = app.answer() else { return Stack::default() };
        let Some(request) = request.get() else { return by_pattern(&shown.summary) };
        let values = answer.value().filter(|answer| answer.0 == request);
        let values = values.as_ref().map_or(&[][..], |answer| &answer.1.values);
        let bucket = |(index, bucket): (usize, &Bucket)| {
            let by_series =
                values.iter().map(|value| value.by_bucket.get(index).copied().unwrap_or_default()).collect();
            Bucket { by_series, ..bucket.clone() }
        };
        let failure = answer.error().map(|error| format!(": {error}")).unwrap_or_default();
        Stack {
            layers: values.iter().map(|value| value_label(value.json.as_deref())).collect(),
            buckets: shown.summary.histogram.iter().enumerate().map(bucket).collect(),
            heading: Some(format!("by {}{failure}", request.field)),
        }
    })
}

fn by_pattern(Summary { series, histogram, .. }: &Summary) -> Stack {
    Stack { layers: series.iter().map(|own| own.label.clone()).collect(), buckets: histogram.clone(), heading: None }
}
