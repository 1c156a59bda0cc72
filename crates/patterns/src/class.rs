//! Whether trying again could help. Unknown is better than wrong.

use dlqx_model::{Class, ErrorLink};

use crate::{codes::Codes, message::template, regex};

pub fn classify(chain: &[ErrorLink], codes: &Codes) -> Class {
    let by_status = codes.statuses.iter().find_map(|status| match status {
        408 | 425 | 429 | 502..=504 => Some(Class::Transient),
        400 | 404 | 405 | 410 | 413..=415 | 422 => Some(Class::Permanent),
        _ => None,
    });
    // The root cause speaks first: a wrapper's type says little.
    let by_words = || chain.iter().rev().find_map(by_wording);
    by_status.or_else(by_words).unwrap_or(Class::Unknown)
}

fn by_wording(link: &ErrorLink) -> Option<Class> {
    let transient = regex!(
        r"(?xi-u) timeout | timed\ out | deadline\ ?exceeded | ECONN | ETIMEDOUT | EPIPE | EAI_AGAIN | UNREACH
        | connection\ ?(?:refused|reset|closed|aborted|error|lost) | ConnectException | Socket(?:Error|Exception)
        | socket\ hang\ up | broken\ ?pipe | deadlock | is\ locked | rate\ ?limit | throttl | too\ many\ (?:requests|connections)
        | unavailable | try\ again | pool\ ?exhausted | RejectedExecution | could\ not\ serialize"
    );
    let permanent_type = regex!(
        r"(?x-u) Validation | Zod | Integrity | Constraint | Unique | NotFound | NoResult | NoSuch | DoesNotExist | TooLarge
        | (?:Key|Value|Index|Attribute|Type|Reference|Range|Argument|NoMethod|Recursion|ZeroDivision)Error
        | (?:NullPointer|NullReference|IllegalArgument|NumberFormat|ClassCast|OutOfBounds)Exception | StackOverflow"
    );
    let permanent_words = regex!(
        r"(?xi-u) duplicate\ key | constraint\ failed | out\ of\ (?:bounds|range) | \binvalid\b | unsupported | malformed
        | not\ found | does\ not\ exist | ENOENT | nil\ pointer"
    );
    // Values are masked first, so that a page titled "Timeout" decides nothing.
    let wording = template(&link.message);
    if transient.is_match(&link.error_type) {
        Some(Class::Transient)
    } else if permanent_words.is_match(&wording) {
        Some(Class::Permanent)
    } else if transient.is_match(&wording) {
        Some(Class::Transient)
    } else if wording == "fetch failed" {
        // The Fetch standard reports every network failure as a TypeError.
        None
    } else {
        permanent_type.is_match(&link.error_type).then_some(Class::Permanent)
    }
}
