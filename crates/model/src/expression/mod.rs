//! The expressions of `--where` and the search box, such as `payload.amount > 1000 and not has(payload.coupon)`.

mod checking;
mod grammar;
mod tokens;
mod typing;

use std::{cmp::Ordering, ops::Range};

use crate::{Error, TaskField, Time};
pub use grammar::parse;
pub(crate) use grammar::parse_field;
pub(crate) use tokens::is_in_name;
pub use tokens::is_number;
pub use typing::{Completion, is_meant_as_expression};

#[derive(Clone, Debug, PartialEq)]
pub enum Condition {
    All(Vec<Condition>),
    Any(Vec<Condition>),
    Not(Box<Condition>),
    Test(TaskField, Test),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    Has,
    /// `=` is a list of one, and `!=` its negation.
    In(Vec<Literal>),
    Compare(Comparison, Literal),
    Contains(Literal),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Comparison {
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    Null,
    Bool(bool),
    /// As it was written, so that no digit is lost.
    Number(String),
    Text(String),
    Time(Time),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Mistake {
    /// In bytes.
    pub span: Range<usize>,
    pub message: String,
    /// What should have come there, if that can be offered.
    wanted: Option<Wanted>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    Field,
    ValueOf(TaskField),
}

impl Condition {
    pub fn tests(&self) -> Vec<(&TaskField, &Test)> {
        match self {
            Self::All(parts) | Self::Any(parts) => parts.iter().flat_map(Self::tests).collect(),
            Self::Not(part) => part.tests(),
            Self::Test(field, test) => vec![(field, test)],
        }
    }

    pub fn fields(&self) -> impl Iterator<Item = &TaskField> {
        self.tests().into_iter().map(|(field, _)| field)
    }
}

impl Test {
    pub fn literals(&self) -> &[Literal] {
        match self {
            Self::Has => &[],
            Self::In(literals) => literals,
            Self::Compare(_, literal) | Self::Contains(literal) => std::slice::from_ref(literal),
        }
    }
}

impl Comparison {
    /// `order` is that of the field's value to the literal.
    pub fn holds(self, order: Ordering) -> bool {
        match self {
            Self::Less => order.is_lt(),
            Self::LessOrEqual => order.is_le(),
            Self::Greater => order.is_gt(),
            Self::GreaterOrEqual => order.is_ge(),
        }
    }

    pub fn symbol(self) -> &'static str {
        match self {
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
        }
    }
}

impl Mistake {
    fn new(span: Range<usize>, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), wanted: None }
    }

    /// `text` is the expression that it is in.
    pub fn into_error(self, text: &str) -> Error {
        let place = match &text[self.span.clone()] {
            "" => "its end".to_owned(),
            _ => format!("character {}", text[..self.span.start].chars().count() + 1),
        };
        Error::invalid(format!("The expression has a mistake at {place}. {}", self.message))
    }
}

#[cfg(test)]
mod tests;
