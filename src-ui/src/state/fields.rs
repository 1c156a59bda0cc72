//! The fields that the user has added to the facets, the task list and the histogram.

use dlqx_model::TaskField;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShownFields(pub Vec<(Place, TaskField)>);

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    Facet,
    Column,
    /// It holds one field at most.
    Series,
}

impl Place {
    pub const ALL: [Self; 3] = [Self::Facet, Self::Column, Self::Series];

    /// In a link.
    pub fn key(self) -> &'static str {
        match self {
            Self::Facet => "facet",
            Self::Column => "column",
            Self::Series => "series",
        }
    }
}

impl ShownFields {
    pub fn at(&self, wanted: Place) -> Vec<TaskField> {
        self.0.iter().filter(|(place, _)| *place == wanted).map(|(_, field)| field.clone()).collect()
    }

    pub fn toggle(&mut self, place: Place, field: TaskField) {
        let entry = (place, field);
        let was_shown = self.0.contains(&entry);
        self.0.retain(|other| *other != entry && (place, other.0) != (Place::Series, Place::Series));
        self.0.extend((!was_shown).then_some(entry));
    }
}

/// Those whose names hold what was typed, in any case: first those that start with it.
pub fn matching<'a>(fields: &'a [TaskField], typed: &str) -> Vec<&'a TaskField> {
    let typed = typed.trim().to_lowercase();
    let rank = |field: &'a TaskField| {
        let name = field.to_string().to_lowercase();
        Some(((name != typed, name.find(&typed)? > 0), field))
    };
    let mut found: Vec<_> = fields.iter().filter_map(rank).collect();
    found.sort_by_key(|(rank, _)| *rank);
    found.into_iter().map(|(_, field)| field).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_series_replaces_the_first_and_a_second_column_joins_it() {
        let [a, b] = ["payload.a", "payload.b"].map(|name| name.parse::<TaskField>().unwrap());
        let mut shown = ShownFields::default();
        for place in [Place::Column, Place::Series] {
            shown.toggle(place, a.clone());
            shown.toggle(place, b.clone());
        }
        assert_eq!((shown.at(Place::Column), shown.at(Place::Series)), (vec![a.clone(), b.clone()], vec![b.clone()]));
        shown.toggle(Place::Column, a);
        assert_eq!(shown.at(Place::Column), [b]);
    }
}
