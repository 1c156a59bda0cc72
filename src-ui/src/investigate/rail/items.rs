//! The rows of the rail: what stands out, the fields that the user has added, and the usual facets.

use dlqx_model::{Facet, FacetCounts, FieldValues, Narrowing, Outlier, OwnField, Remainder, Summary, TaskField};

const VALUES_AT_FIRST: usize = 4;

#[derive(Clone, PartialEq)]
pub enum Item {
    Outlier(Outlier),
    /// `json` is nothing for the tasks that lack the field.
    Value {
        field: TaskField,
        json: Option<String>,
        tasks: u64,
    },
    /// Opens the facet, and once that is open, the list of every value.
    More {
        field: TaskField,
        rest: Remainder,
        is_open: bool,
    },
}

impl Item {
    pub fn step(&self, exclude: bool) -> Option<Narrowing> {
        match self {
            Self::Outlier(outlier) if exclude => Some(outlier.narrow.clone().excluding()),
            Self::Outlier(outlier) => Some(outlier.narrow.clone()),
            Self::Value { field, json, .. } => field.narrowing(json.as_deref(), exclude),
            Self::More { .. } => None,
        }
    }

    pub fn field(&self) -> Option<TaskField> {
        match self {
            Self::Outlier(Outlier { narrow: Narrowing::Payload { pointer, .. }, .. }) => {
                dlqx_model::json::pointer_keys(pointer).map(TaskField::Payload)
            }
            Self::Outlier(outlier) => outlier.field.parse().ok(),
            Self::Value { field, .. } | Self::More { field, .. } => Some(field.clone()),
        }
    }

    pub fn heading(&self) -> String {
        match (self, self.field()) {
            (Self::Outlier(_), _) | (_, None) => "What stands out".to_owned(),
            (_, Some(TaskField::Own(OwnField::Facet(facet)))) => facet.label().to_owned(),
            (_, Some(field)) => field.to_string(),
        }
    }
}

pub fn items(summary: &Summary, outliers: &[Outlier], added: &[FieldValues], opened: &[TaskField]) -> Vec<Item> {
    let mut items: Vec<_> = outliers.iter().cloned().map(Item::Outlier).collect();
    let mut add = |field: TaskField, mut values: Vec<(Option<String>, u64)>, other: Remainder| {
        let is_open = opened.contains(&field) || values.len() <= VALUES_AT_FIRST + 1;
        let hidden = values.split_off(if is_open { values.len() } else { VALUES_AT_FIRST });
        items.extend(values.into_iter().map(|(json, tasks)| Item::Value { field: field.clone(), json, tasks }));
        let count = other.count + hidden.iter().map(|(_, tasks)| tasks).sum::<u64>();
        let rest = Remainder { values: other.values + hidden.len() as u64, count };
        items.extend((count > 0).then_some(Item::More { field, rest, is_open }));
    };
    for FieldValues { field, values, other, .. } in added {
        add(field.clone(), values.iter().map(|value| (value.json.clone(), value.count)).collect(), *other);
    }
    for FacetCounts { facet, values, other } in &summary.facets {
        let field = TaskField::Own(OwnField::Facet(*facet));
        // A facet that no record has says nothing.
        let is_used =
            values.iter().any(|entry| !entry.value.is_empty() && (*facet, &*entry.value) != (Facet::Status, "open"));
        let json = |text: &str| (!text.is_empty()).then(|| serde_json::Value::from(text).to_string());
        if is_used && added.iter().all(|added| added.field != field) {
            add(field, values.iter().map(|entry| (json(&entry.value), entry.count)).collect(), *other);
        }
    }
    items
}
