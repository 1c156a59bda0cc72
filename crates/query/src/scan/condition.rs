//! Tests rows against an expression.

use dlqx_model::{
    Facet, OwnField, Result, TaskField,
    expression::{Condition, Literal, Test},
};
use dlqx_patterns::PatternId;

use super::{comparing::Comparer, counting_part::Row, field_column::FieldReader, field_value::FieldValue};

pub(super) enum Prepared {
    All(Vec<Prepared>),
    Any(Vec<Prepared>),
    Not(Box<Prepared>),
    /// A pattern is also known by the ids that it had.
    Pattern(Vec<PatternId>),
    /// A task is also known by its framework's id.
    Id(Comparer),
    Field(TaskField, Comparer),
}

impl Prepared {
    pub fn new(condition: &Condition) -> Result<Self> {
        let each = |parts: &[Condition]| parts.iter().map(Self::new).collect::<Result<_>>();
        let pattern = |literal: &Literal| if let Literal::Text(id) = literal { PatternId::parse(id) } else { None };
        Ok(match condition {
            Condition::All(parts) => Self::All(each(parts)?),
            Condition::Any(parts) => Self::Any(each(parts)?),
            Condition::Not(part) => Self::Not(Box::new(Self::new(part)?)),
            Condition::Test(TaskField::Own(OwnField::Facet(Facet::Pattern)), Test::In(ids)) => {
                Self::Pattern(ids.iter().filter_map(pattern).collect())
            }
            Condition::Test(TaskField::Own(OwnField::Id), test) => Self::Id(Comparer::new(test)?),
            Condition::Test(field, test) => Self::Field(field.clone(), Comparer::new(test)?),
        })
    }

    pub fn holds<'a>(&'a self, fields: &mut FieldReader<'a>, row: &Row) -> bool {
        let part = fields.part;
        match self {
            Self::All(parts) => parts.iter().all(|inner| inner.holds(fields, row)),
            Self::Any(parts) => parts.iter().any(|inner| inner.holds(fields, row)),
            Self::Not(inner) => !inner.holds(fields, row),
            Self::Pattern(ids) => {
                let placement = part.placement(part.segment.kind(row));
                ids.iter().any(|id| placement.is_or_was(part.corrections.target_of(*id)))
            }
            Self::Id(comparer) => part.ids(row).any(|id| comparer.accepts(&FieldValue::Text(id.into()), false)),
            Self::Field(field, comparer) => comparer.accepts(&fields.value(row, field), !part.masks.is_empty()),
        }
    }
}
