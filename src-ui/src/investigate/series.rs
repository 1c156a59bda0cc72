//! What the histogram is stacked by: the largest patterns, or the commonest values of a field.

use dlqx_model::{Bucket, FieldValues, Query, Series, Summary, ValuesRequest, value_label};
use leptos::prelude::*;

use crate::{
    app::{App, Remote, api},
    state::fields::Place,
};

/// As many as `charts.css` has hues for.
const VALUES: usize = 5;

#[derive(Clone, PartialEq)]
pub struct Layer {
    pub label: String,
    /// Its classes.
    pub tone: String,
}

#[derive(Clone, Default, PartialEq)]
pub struct Stack {
    /// Each bucket's `by_series` follows them.
    pub layers: Vec<Layer>,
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
        let layer = |(index, value): (usize, &dlqx_model::FieldValue)| Layer {
            label: value_label(value.json.as_deref()),
            tone: format!("tone value{index}"),
        };
        let bucket = |(index, bucket): (usize, &Bucket)| {
            let by_series =
                values.iter().map(|value| value.by_bucket.get(index).copied().unwrap_or_default()).collect();
            Bucket { by_series, ..bucket.clone() }
        };
        let failure = answer.error().map(|error| format!(": {error}")).unwrap_or_default();
        Stack {
            layers: values.iter().enumerate().map(layer).collect(),
            buckets: shown.summary.histogram.iter().enumerate().map(bucket).collect(),
            heading: Some(format!("by {}{failure}", request.field)),
        }
    })
}

/// Patterns of one class share its hue, and differ in shade.
fn by_pattern(Summary { series, histogram, .. }: &Summary) -> Stack {
    let layer = |(index, own): (usize, &Series)| {
        let shade = series[..index].iter().filter(|earlier| earlier.class == own.class).count();
        Layer { label: own.label.clone(), tone: format!("tone {}-{shade}", own.class.key()) }
    };
    Stack { layers: series.iter().enumerate().map(layer).collect(), buckets: histogram.clone(), heading: None }
}
