//! What each test of an expression means for each kind of value. docs/dashboard.md states it, and SQL must agree.

use std::{borrow::Cow, cmp::Ordering};

use bigdecimal::BigDecimal;
use dlqx_model::{
    Result,
    expression::{Comparison, Literal, Test, is_number},
    json,
};
use dlqx_records::MASK;

use super::{field_value::FieldValue, search::Search};

/// A test that is ready for many values.
pub(super) enum Comparer {
    Has,
    In(Vec<Operand>),
    Compare(Comparison, Operand),
    Contains(Operand, Option<Search>),
}

pub(super) struct Operand {
    pub literal: Literal,
    /// Of a number.
    rounded: f64,
}

/// A value, unquoted once for all the literals that it meets.
enum Scalar<'a> {
    Text(Cow<'a, str>),
    /// A number, `true`, `false`, `null`, a list or an object.
    Other(&'a str),
    Time(i64),
}

impl Comparer {
    pub fn new(test: &Test) -> Result<Self> {
        Ok(match test {
            Test::Has => Self::Has,
            Test::In(literals) => Self::In(literals.iter().map(Operand::new).collect()),
            Test::Compare(comparison, literal) => Self::Compare(*comparison, Operand::new(literal)),
            Test::Contains(literal @ (Literal::Text(text) | Literal::Number(text))) => {
                Self::Contains(Operand::new(literal), Some(Search::new(text)?))
            }
            Test::Contains(literal) => Self::Contains(Operand::new(literal), None),
        })
    }

    #[inline]
    pub fn accepts(&self, value: &FieldValue, has_masks: bool) -> bool {
        let scalar = match value {
            FieldValue::Missing => return false,
            FieldValue::Json(json) => Scalar::of(json),
            FieldValue::Text(text) => Scalar::Text(Cow::Borrowed(text)),
            FieldValue::Time(micros) => Scalar::Time(*micros),
        };
        match (self, &scalar) {
            (Self::Has, _) => !matches!(value, FieldValue::Text(text) if text.is_empty()),
            (Self::In(operands), _) => operands.iter().any(|operand| operand.equals(&scalar)),
            (Self::Compare(..), Scalar::Text(text)) if has_masks && text.contains(MASK) => false,
            (Self::Compare(comparison, operand), _) => {
                operand.order_of(&scalar).is_some_and(|order| comparison.holds(order))
            }
            (Self::Contains(operand, _), Scalar::Other(list)) if list.starts_with('[') => {
                json::children(list).into_iter().flatten().any(|(_, item)| operand.equals(&Scalar::of(item)))
            }
            (Self::Contains(_, Some(search)), Scalar::Text(text)) => search.finds(text),
            (Self::Contains(_, Some(search)), Scalar::Other(number)) => is_number(number) && search.finds(number),
            (Self::Contains(..), _) => false,
        }
    }
}

impl<'a> Scalar<'a> {
    #[inline]
    fn of(json: &'a str) -> Self {
        if json.starts_with('"') { Self::Text(json::text(json)) } else { Self::Other(json) }
    }
}

impl Operand {
    fn new(literal: &Literal) -> Self {
        let rounded = if let Literal::Number(number) = literal { number.parse().ok() } else { None };
        Self { literal: literal.clone(), rounded: rounded.unwrap_or(f64::NAN) }
    }

    #[inline]
    fn equals(&self, value: &Scalar) -> bool {
        match (&self.literal, value) {
            (Literal::Null, Scalar::Other(json)) => *json == "null",
            (Literal::Bool(wanted), Scalar::Other(json)) => json.parse() == Ok(*wanted),
            _ => self.order_of(value).is_some_and(Ordering::is_eq),
        }
    }

    /// Nothing for a value of another kind.
    #[inline]
    fn order_of(&self, value: &Scalar) -> Option<Ordering> {
        match (&self.literal, value) {
            (Literal::Number(number), Scalar::Text(text)) => self.order_of_number(text, number),
            (Literal::Number(number), Scalar::Other(json)) => self.order_of_number(json, number),
            (Literal::Text(own), Scalar::Text(text)) => Some((**text).cmp(own)),
            (Literal::Time(own), Scalar::Time(micros)) => Some(micros.cmp(&own.timestamp_micros())),
            _ => None,
        }
    }

    /// Rounding keeps the order, so all digits are needed only where it makes two numbers equal.
    fn order_of_number(&self, text: &str, own: &str) -> Option<Ordering> {
        if !is_number(text) {
            return None;
        }
        match text.parse::<f64>().ok()?.partial_cmp(&self.rounded)? {
            Ordering::Equal if text != own => Some(text.parse::<BigDecimal>().ok()?.cmp(&own.parse().ok()?)),
            order => Some(order),
        }
    }
}
