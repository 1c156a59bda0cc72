//! HTTP statuses and errno names: the numbers in an error that are its identity and not its values.

use std::{collections::BTreeSet, fmt};

use dlqx_model::ErrorLink;

use crate::regex;

#[derive(Debug, Default)]
pub struct Codes {
    pub statuses: BTreeSet<u16>,
    pub errnos: BTreeSet<String>,
}

impl Codes {
    pub fn find(chain: &[ErrorLink], stack: &str, statuses: fn(&str) -> Vec<u16>) -> Self {
        let errno = regex!(
            r"(?-u)\b(E(?:CONN[A-Z]+|TIMEDOUT|PIPE|NOENT|ACCES|PERM|EXIST|NOTFOUND|AI_AGAIN|AGAIN|BUSY|MFILE|NOSPC|(?:HOST|NET)UNREACH|INVAL|ISDIR|NOTDIR)|Errno -?[0-9]+|os error [0-9]+)\b"
        );
        // Node prints an error's `status` and `code` as properties below its frames.
        let properties =
            regex!(r"(?m)^ {2,4}(?:status|statusCode|code): .*$").find_iter(stack).map(|line| line.as_str());

        let mut codes = Self::default();
        for text in chain.iter().map(|link| link.message.as_str()).chain(properties) {
            codes.statuses.extend(statuses(text));
            codes.errnos.extend(errno.find_iter(text).map(|name| name.as_str().to_owned()));
        }
        codes
    }
}

/// How many bytes on either side of a number are read.
const CONTEXT: usize = 300;
/// How the name of each status starts, in lower case.
const REASONS: [(u16, &[&str]); 23] = [
    (400, &["bad request"]),
    (401, &["unauthori"]),
    (402, &["payment required"]),
    (403, &["forbidden"]),
    (404, &["not found"]),
    (405, &["method not allowed"]),
    (406, &["not acceptable"]),
    (407, &["proxy auth"]),
    (408, &["request time"]),
    (409, &["conflict"]),
    (410, &["gone"]),
    (412, &["precondition"]),
    (413, &["payload too", "request entity", "content too"]),
    (414, &["uri too", "request-uri"]),
    (415, &["unsupported media"]),
    (422, &["unprocessable"]),
    (423, &["locked"]),
    (429, &["too many requests"]),
    (500, &["internal server"]),
    (501, &["not implemented"]),
    (502, &["bad gateway"]),
    (503, &["service unavailable", "service temporarily", "slow down"]),
    (504, &["gateway time", "gatewaytime"]),
];

/// The numbers that the words around them show to be HTTP statuses, and not ids or counts.
pub fn statuses(text: &str) -> Vec<u16> {
    let status = |found: regex::Match| {
        let number = found.as_str().parse().ok()?;
        let before = &text[text.floor_char_boundary(found.start().saturating_sub(CONTEXT))..found.start()];
        let after = &text[found.end()..text.floor_char_boundary(found.end() + CONTEXT)];
        is_status(number, before, after).then_some(number)
    };
    regex!(r"(?-u:\b)[45][0-9]{2}(?-u:\b)").find_iter(text).filter_map(status).collect()
}

fn is_status(number: u16, before: &str, after: &str) -> bool {
    let names_it = regex!(
        r#"(?i-u)\b(?:(?:http_?)?status(?:[ _]?code)?|http(?:/[0-9.]+)?(?: error)?|(?:response|error|http)[ _]?code)\\?["']?[ :=(\[]{1,3}$"#
    );
    let may_lead_to_it = regex!(
        r#"(?i-u)\b(?:answered|returned|responded|replied|failed|got|received)(?: with)?(?: an?)?[ :(]{1,2}$|"code": ?$"#
    );
    let ends_there = regex!(
        r"^(?:$|[,;:)}\n]|\.(?:\s|$)| [-(\[{]| (?:for|from|on|while|when|after|at|error|response|status)(?-u:\b))"
    );
    // "Order 404 not found" is about an order.
    let is_apart = regex!(r"(?i)(?:^|[:(\[`'\x22>-] ?|/\S* |(?-u:\b)(?:error|response|code|a|with|was|is) )$");
    let numbers_a_thing = regex!(r"(?i)(?:(?-u:\b)|_)(?:id|no|nr|number):? ?$|[A-Za-z]-$");
    let reasons = REASONS.iter().find(|(status, _)| *status == number).map(|(_, reasons)| *reasons);
    let following = after.trim_start_matches([' ', ':', '(', '-']).to_lowercase();
    let is_named = reasons
        .iter()
        .copied()
        .flatten()
        .chain(&["client error", "server error"])
        .any(|reason| following.starts_with(reason));
    names_it.is_match(before)
        || (may_lead_to_it.is_match(before) && reasons.is_some() && (is_named || ends_there.is_match(after)))
        || (is_named && is_apart.is_match(before) && !numbers_a_thing.is_match(before))
}

impl fmt::Display for Codes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let statuses = self.statuses.iter().map(|status| format!("HTTP {status}"));
        f.write_str(&statuses.chain(self.errnos.iter().cloned()).collect::<Vec<_>>().join(", "))
    }
}
