//! A log record that tells of a failure, whichever way it was written.

use dlqx_model::{WITHOUT_ERROR, format::shortened};
use dlqx_patterns::{ErrorText, Rules};
use dlqx_records::FoundError;

use crate::{Zone, framing, json, regex, text, zone::LogTime};

const LONGEST_MESSAGE: usize = 4000;
const LONGEST_STACK: usize = 64_000;

#[derive(Default)]
pub(crate) struct Failure {
    /// The whole record, anywhere in which a task may be named.
    pub record: String,
    pub time: Option<LogTime>,
    pub error_type: String,
    /// The error's, or else the record's.
    pub message: String,
    pub stack: String,
}

impl Failure {
    /// One line may be a batch of records.
    pub fn all_in(record: &[u8], zone: Zone) -> Vec<Self> {
        const TELLING_WORDS: &str =
            r#"(?i-u)err|exc|fatal|ftl|crit|sever|traceback|stack|panic|\sat\s|"@x"|"level(?:no)?": ?[456]0"#;
        // Most records that name a task only say that it began or ended, and this spares parsing them.
        if !regex!(regex::bytes::Regex, TELLING_WORDS).is_match(record) {
            return Vec::new();
        }
        let record = framing::plain_text(record);
        let mut failures = match serde_json::from_str(&record) {
            Ok(object @ serde_json::Value::Object(_)) => json::failures(&object, zone),
            _ => Vec::from_iter(text::failure(&record, zone)),
        };
        // The dead letters themselves may lie among the logs.
        failures.retain(|failure| !failure.error_type.starts_with(WITHOUT_ERROR));
        for failure in &mut failures {
            failure.message = shortened(&failure.message, LONGEST_MESSAGE);
            failure.stack = shortened(&failure.stack, LONGEST_STACK);
            if failure.error_type.is_empty() && failure.stack.is_empty() {
                split_off_type(&mut failure.error_type, &mut failure.message);
            }
        }
        failures
    }
}

/// Takes the type and the message from the stack, where the record has no field for them. Parsing a stack takes long, so
/// this is left until a task's error is chosen.
pub(crate) fn name_error(error: &mut FoundError) {
    if !error.error_type.is_empty() || error.stack.is_empty() {
        return;
    }
    let outer = Rules::default().parse(ErrorText { error_type: "", message: "", stack: &error.stack }).swap_remove(0);
    if outer.error_type.is_empty() {
        split_off_type(&mut error.error_type, &mut error.message);
    } else {
        error.error_type = outer.error_type;
        error.message = outer.message;
    }
}

/// For a message that ends in `KeyError: text` or `KeyError(text)`.
fn split_off_type(error_type: &mut String, message: &mut String) {
    let exception = regex!(r"\b((?:\w+\.)*(?:[A-Z]\w*)?(?:Error|Exception))(?:: (.*)|\((.*)\)$)");
    if let Some(found) = exception.captures(message) {
        *error_type = found[1].to_owned();
        *message = found.get(2).or(found.get(3)).map_or("", |text| text.as_str()).to_owned();
    }
}
