//! The facets that are fields of a record, laid out as columns at compile time from the table of facets.

use dlqx_model::{Facet, FacetValues};
use dlqx_records::Field;

#[derive(Clone, Copy)]
pub(crate) struct Column {
    pub facet: Facet,
    pub field: Field,
    /// Its place among the columns that are stored in the same way.
    pub index: usize,
}

pub(crate) const GROUPED: [Column; count(FacetValues::Grouped)] = columns(FacetValues::Grouped);
pub(crate) const PER_TASK: [Column; count(FacetValues::PerTask)] = columns(FacetValues::PerTask);

const _: () = assert!(
    count(FacetValues::Tallied) == 1 && matches!(Facet::Workspace.values(), FacetValues::Tallied),
    "a row has room for one tallied facet, which is the workspace"
);

impl Column {
    pub const EVENT: Self = Self::of(Facet::Event);
    pub const TASK_GROUP: Self = Self::of(Facet::TaskGroup);
    pub const ERROR_TYPE: Self = Self::of(Facet::ErrorType);
    pub const WORKSPACE: Self = Self::of(Facet::Workspace);
    pub const ACTOR: Self = Self::of(Facet::Actor);

    /// The column of a facet that is a field.
    pub const fn of(facet: Facet) -> Self {
        Self { facet, field: field_named(facet.key()), index: index_of(facet) }
    }

    pub fn all() -> impl Iterator<Item = Self> {
        GROUPED.into_iter().chain([Self::WORKSPACE]).chain(PER_TASK)
    }
}

pub(crate) const fn index_of(facet: Facet) -> usize {
    count_before(facet as usize, facet.values())
}

const fn count(values: FacetValues) -> usize {
    count_before(Facet::ALL.len(), values)
}

// Constant functions have neither iterators nor `==` on an enum.
const fn count_before(end: usize, values: FacetValues) -> usize {
    let mut count = 0;
    let mut at = 0;
    while at < end {
        if Facet::ALL[at].values() as u8 == values as u8 {
            count += 1;
        }
        at += 1;
    }
    count
}

const fn columns<const N: usize>(values: FacetValues) -> [Column; N] {
    let mut columns = [Column::EVENT; N];
    let mut at = 0;
    while at < Facet::ALL.len() {
        if Facet::ALL[at].values() as u8 == values as u8 {
            let column = Column::of(Facet::ALL[at]);
            columns[column.index] = column;
        }
        at += 1;
    }
    columns
}

const fn field_named(key: &str) -> Field {
    let mut at = 0;
    while at < Field::ALL.len() {
        if Field::ALL[at].name().eq_ignore_ascii_case(key) {
            return Field::ALL[at];
        }
        at += 1;
    }
    panic!("a facet that is read from the record needs a `Field` with its key for a name")
}
