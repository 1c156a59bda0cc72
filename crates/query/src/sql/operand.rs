//! A field of an expression as SQL reads it from a line.

use dlqx_model::{Facet, OwnField, TaskField};

use super::{
    ids::MAY_HAVE_FRAMEWORK_ID,
    json, literal,
    tasks::{DecidedBy, micros_of},
};

pub struct Operand {
    pub form: Form,
    /// The name of its column.
    pub column: String,
    /// What the column holds.
    pub definition: String,
    /// Whether the scan engine may read the line otherwise. It may use the column.
    pub is_unsure: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// As it was written, or NULL.
    Json,
    /// Never NULL.
    Text,
    /// Microseconds, or NULL.
    Time,
}

impl Operand {
    /// Nothing for a field that SQL does not see, or that a group's error decides.
    pub fn of(field: &TaskField, column: String) -> Option<Self> {
        let keys = field.keys();
        let in_json = |text: &str| {
            // The expression gives up on deep nesting and on needless escapes in a key.
            let is_missed = format!("{column} IS NULL AND try(json_extract({text}, {})) IS NOT NULL", json::path(keys));
            (Form::Json, format!("regexp_extract({text}, {}, 1)", literal(&json::value_at(keys))), is_missed)
        };
        let only_ours = |is_unsure: &str| (Form::Json, "CAST(NULL AS varchar)".to_owned(), is_unsure.to_owned());
        let (form, definition, is_unsure) = match field {
            TaskField::Own(own) => own_field(*own, &column)?,
            TaskField::Payload(_) => in_json("payload"),
            TaskField::Header(_) => only_ours(r#"strpos(line, '"headers"') > 0 OR strpos(line, '"broker"') > 0"#),
            TaskField::Record(_) if keys.first().is_none_or(|key| key == "message") => only_ours("true"),
            TaskField::Record(_) => in_json("line"),
        };
        Some(Self { form, column, definition, is_unsure })
    }
}

fn own_field(field: OwnField, column: &str) -> Option<(Form, String, String)> {
    let name = field.name();
    let text = |is_unsure: &str| (Form::Text, name.to_owned(), is_unsure.to_owned());
    Some(match field {
        OwnField::Facet(facet) if is_judged_by_us(facet) => return None,
        OwnField::Facet(_) | OwnField::MessageGroupId => text("false"),
        OwnField::Id => text(&format!("id = '' OR {MAY_HAVE_FRAMEWORK_ID}")),
        // Only we can take a message out of its stack.
        OwnField::ErrorMessage | OwnField::Stack => text("error_type = '' AND error_message = '' AND stack <> ''"),
        OwnField::Attempts => {
            let is_unusual = r"NOT regexp_like(attempts, '\A[0-9]{0,9}\z')".to_owned();
            (Form::Json, "nullif(attempts, '')".to_owned(), is_unusual)
        }
        OwnField::DeadAt => (Form::Time, "\"at\"".to_owned(), "false".to_owned()),
        OwnField::EnqueuedAt => {
            (Form::Time, format!("try({})", micros_of(name)), format!("{column} IS NULL AND {name} <> ''"))
        }
    })
}

pub fn is_judged_by_us(facet: Facet) -> bool {
    matches!(DecidedBy::of(facet), DecidedBy::ErrorKey | DecidedBy::Us)
}
