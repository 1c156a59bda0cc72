//! Whether trying again could help, and what says so. Unknown is better than wrong.

use std::sync::LazyLock;

use dlqx_model::{
    Class::{self, Permanent, Transient},
    ErrorLink,
};
use regex::Regex;

use crate::{codes::Codes, message::template, regex};

pub struct Finding {
    pub class: Class,
    pub evidence: String,
}

/// Faults that libraries word in many ways, each under one name. The first that matches counts.
const FAULTS: [(&str, Class, &str); 17] = [
    ("a duplicate", Permanent, r"duplicate (?:key|entry)|unique (?:constraint|index|violation)|already exists"),
    ("a broken constraint", Permanent, r"constraint (?:failed|violat)|violates [a-z -]+constraint|foreign key"),
    ("a bad certificate", Permanent, r"certificate (?:has expired|verify failed|signed by unknown)|self.signed cert"),
    ("a refused connection", Transient, r"ECONNREFUSED|connection ?refused|actively refused|ConnectException"),
    ("a timeout", Transient, r"time-?out\b|Timeout|timed out|deadline ?exceeded|ETIMEDOUT"),
    (
        "a lost connection",
        Transient,
        r"ECONNRESET|ECONNABORTED|EPIPE|broken ?pipe|socket hang up|other side closed|server has gone away|server disconnected|(?:connection|socket) ?(?:was |is )?(?:reset|closed|aborted|lost|terminated)|closed (?:the )?connection|lost connection",
    ),
    (
        "an unreachable host",
        Transient,
        r"EAI_AGAIN|UNREACH|no route to host|temporary failure|(?:could not|cannot|unable to|failed to) connect",
    ),
    (
        "a lock conflict",
        Transient,
        r"deadlock|(?:database|table) is locked|SQLITE_BUSY|could not serialize|serialization failure|lock wait|could not obtain lock",
    ),
    (
        "throttling",
        Transient,
        r"rate ?limit|throttl|too many (?:requests|connections|clients)|SlowDown|ThroughputExceeded",
    ),
    (
        "an overload",
        Transient,
        r"unavailable|try again|overloaded|pool ?(?:is )?exhausted|RejectedExecution|circuit (?:breaker )?(?:is )?open|is (?:starting up|shutting down)",
    ),
    (
        "a missing value",
        Permanent,
        r"nil pointer|nil map|nil:NilClass|of (?:undefined|null)|NoneType|on a .None. value|is required|missing (?:required|field|key)|can't be blank",
    ),
    (
        "a value out of range",
        Permanent,
        r"out of (?:bounds|range)|too (?:long|large|big)|divi(?:de|ded|sion) by (?:zero|‹n›)",
    ),
    (
        "something missing",
        Permanent,
        r"not found|does not exist|doesn't exist|no such (?:file|table|column|key|bucket)|ENOENT|no rows",
    ),
    (
        "invalid data",
        Permanent,
        r"\binvalid\b|not valid|unsupported|malformed|validation (?:failed|error)|cannot unmarshal|could not be converted|must (?:be|have|match|not)|not allowed",
    ),
    ("a type error", Permanent, r"is not a function|is not iterable|interface conversion|undefined method"),
    ("endless recursion", Permanent, r"stack overflow|stack level too deep|call stack size|recursion depth"),
    ("a network fault", Transient, r"Connect(?:ion)?(?:Error|Failed|Failure)|Socket(?:Error|Exception)|NetworkError"),
];

static MATCHERS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let compile = |(.., wording): &(_, _, &str)| Regex::new(&format!("(?i){}", wording.replace(r"\b", r"(?-u:\b)")));
    FAULTS.iter().map(compile).collect::<Result<_, _>>().expect("the expressions are valid constants")
});

pub fn classify(chain: &[ErrorLink], codes: &Codes) -> Finding {
    let by_status = codes.statuses.iter().find_map(|status| {
        let class = match status {
            408 | 425 | 429 | 502..=504 => Transient,
            400 | 404 | 405 | 410 | 413..=415 | 422 => Permanent,
            _ => return None,
        };
        Some(Finding { class, evidence: format!("HTTP status {status}") })
    });
    // The root cause speaks first: a wrapper's type says little.
    let by_error = || chain.iter().rev().find_map(by_type_and_wording);
    let nothing = || Finding { class: Class::Unknown, evidence: "No status, type or wording that tells".to_owned() };
    by_status.or_else(by_error).unwrap_or_else(nothing)
}

/// The name of the known fault that a message tells of, and its class. Values are masked first, so that a page titled
/// "Timeout" decides nothing.
pub fn fault_in(message: &str) -> Option<(&'static str, Class, String)> {
    fault(&template(message), |_| true)
}

fn fault(text: &str, is_wanted: impl Fn(Class) -> bool) -> Option<(&'static str, Class, String)> {
    let mut all = FAULTS.iter().zip(MATCHERS.iter()).filter(|((_, class, _), _)| is_wanted(*class));
    all.find_map(|(&(name, class, _), matcher)| Some((name, class, matcher.find(text)?.as_str().to_owned())))
}

fn by_type_and_wording(link: &ErrorLink) -> Option<Finding> {
    let rejects_data = regex!(r"Validation|Zod|Integrity|Constraint|Unique|NotUnique|RecordInvalid");
    let is_a_bug = regex!(
        r"(?x-u) NotFound | NoResult | NoSuch | DoesNotExist | TooLarge | StackOverflow
        | (?:Key|Value|Index|Attribute|Type|Reference|Range|Argument|NoMethod|Name|Recursion|SystemStack|ZeroDivision)Error
        | (?:NullPointer|NullReference|IllegalArgument|Argument(?:Null|OutOfRange)?|Format|ClassCast|InvalidCast|OutOfBounds
            |OutOfRange|DivideByZero|Arithmetic|DateTimeParse)Exception"
    );
    let by_type = |class, what: &str| Finding { class, evidence: format!("The type {} means {what}", link.error_type) };
    // A validation error may well complain about a field called timeout.
    if rejects_data.is_match(&link.error_type) {
        return Some(by_type(Permanent, "rejected data"));
    }
    if let Some((name, ..)) = fault(&link.error_type, |class| class == Transient) {
        return Some(by_type(Transient, name));
    }
    let is_a_bug = is_a_bug.is_match(&link.error_type);
    match fault_in(&link.message) {
        // "Invalid timeout" and "cannot read the timeout of undefined" could be either.
        Some((_, Transient, _)) if fault(&template(&link.message), |class| class == Permanent).is_some() => None,
        Some((name, class, words)) => {
            Some(Finding { class, evidence: format!("“{words}” in the message means {name}") })
        }
        // The Fetch standard reports every network failure as a TypeError.
        None if matches!(link.message.as_str(), "fetch failed" | "Failed to fetch" | "terminated") => None,
        None => is_a_bug.then(|| by_type(Permanent, "a bug or bad data")),
    }
}
