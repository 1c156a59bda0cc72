//! Whether trying again could help, and what says so. Unknown is better than wrong.

use std::sync::LazyLock;

use dlqx_model::{
    Class::{self, Permanent, Transient},
    ErrorLink,
};
use regex::Regex;

use crate::{codes::Codes, regex};

/// Masks the values of a message, so that a page titled "Timeout" decides nothing.
pub type Template = fn(&str) -> String;

pub struct Finding {
    pub class: Class,
    pub evidence: String,
}

/// Faults that libraries word in many ways, each under one name. The first that matches counts.
/// `p1` ids depend on these, so new wordings go into `in_usual_words`.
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

pub fn classify(chain: &[ErrorLink], codes: &Codes, template: Template) -> Finding {
    let by_status = codes.statuses.iter().find_map(|status| {
        let class = match status {
            408 | 425 | 429 | 502..=504 => Transient,
            400 | 404 | 405 | 410 | 413..=415 | 422 => Permanent,
            _ => return None,
        };
        Some(Finding { class, evidence: format!("HTTP status {status}") })
    });
    // The root cause speaks first: a wrapper's type says little.
    let by_error = || chain.iter().rev().find_map(|link| by_type_and_wording(link, &template(&link.message)));
    let nothing = || Finding { class: Class::Unknown, evidence: "No status, type or wording that tells".to_owned() };
    by_status.or_else(by_error).unwrap_or_else(nothing)
}

/// The template, with the wordings that would mislead or mean nothing put as `FAULTS` knows them.
pub fn in_usual_words(message: &str) -> String {
    let lost = regex!(
        r"(?i)(?:invalid|bad|broken|stale) connection *(?:$|[:;,.)])|conn (?:closed|busy)|terminating connection|closed network connection|connection (?:has been|already) closed|I/O error occurred while|error while reading line|empty reply from|remote end closed"
    );
    let others = [
        (lost, "lost connection"),
        (regex!(r"^time out$"), "timed out"),
        (
            regex!(r"(?i)OOM command not allowed|read.only (?:replica|transaction)|is loading the dataset"),
            "unavailable",
        ),
        (
            regex!(r"(?i)PKIX path|unable to (?:verify the first|get local issuer) certificate"),
            "certificate verify failed",
        ),
        (regex!(r"(?i)larger than max|field overflow"), "too large"),
        (regex!(r"(?i)(?:cannot|could not|failed to|unable to) (?:parse|deserialize)|unrecognized field"), "malformed"),
    ];
    let put =
        |text: String, (wording, usual): (&Regex, &str)| wording.replace(&text, format!(" {usual} ")).trim().to_owned();
    others.into_iter().fold(crate::template(message), put)
}

/// The name of the known fault that a template tells of, its class, and the words that tell it.
pub fn fault_in(template: &str) -> Option<(&'static str, Class, String)> {
    fault(template, |_| true)
}

fn fault(text: &str, is_wanted: impl Fn(Class) -> bool) -> Option<(&'static str, Class, String)> {
    let mut all = FAULTS.iter().zip(MATCHERS.iter()).filter(|((_, class, _), _)| is_wanted(*class));
    all.find_map(|(&(name, class, _), matcher)| Some((name, class, matcher.find(text)?.as_str().to_owned())))
}

fn by_type_and_wording(link: &ErrorLink, template: &str) -> Option<Finding> {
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
    match fault_in(template) {
        // "Invalid timeout" and "cannot read the timeout of undefined" could be either.
        Some((_, Transient, _)) if fault(template, |class| class == Permanent).is_some() => None,
        Some((name, class, words)) => {
            Some(Finding { class, evidence: format!("“{words}” in the message means {name}") })
        }
        // The Fetch standard reports every network failure as a TypeError.
        None if matches!(link.message.as_str(), "fetch failed" | "Failed to fetch" | "terminated") => None,
        None => is_a_bug.then(|| by_type(Permanent, "a bug or bad data")),
    }
}
