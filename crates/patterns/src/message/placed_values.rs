//! Corrects the values of a line by what stands around them: a host with one label, or a quoted name of the code's own.

use std::ops::Range;

use regex::Regex;

use super::{values::Value, vocabulary};
use crate::regex;

/// In order, and never overlapping.
pub fn refine(line: &str, mut values: Vec<Value>) -> Vec<Value> {
    values.retain(|value| !names_code(line, value) && !names_a_part(line, value));
    values.extend(by_shape(line));
    values.extend(by_place(line));
    for value in &mut values {
        value.place = whole_token(line, value);
    }
    values.sort_by_key(|value| (value.place.start, std::cmp::Reverse(value.place.end)));
    values.dedup_by(|next, kept| {
        let overlaps = next.place.start < kept.place.end;
        if overlaps {
            kept.place.end = kept.place.end.max(next.place.end);
        }
        overlaps
    });
    values
}

/// Such a name is the identity of an error, as `"currency"` is in `Undefined array key "currency"`.
fn names_code(line: &str, value: &Value) -> bool {
    let is_identifier = || regex!(r#"^['"`]\$?[A-Za-z_][A-Za-z_.]*['"`]$"#).is_match(&line[value.place.clone()]);
    let before = regex!(r"(?i)(?:array key|for key|missing key|field|table|index|function|class|module|on the) $");
    let after = regex!(r"^ (?:is (?:a )?required|must |is not allowed|failed on)");
    let is_named = || before.is_match(&line[..value.place.start]);
    value.name == "string" && is_identifier() && (is_named() || after.is_match(&line[value.place.end..]))
}

/// As "record" does in "customer record not found".
fn names_a_part(line: &str, value: &Value) -> bool {
    value.name == "name"
        && !vocabulary::may_be_a_name(&line[value.place.clone()])
        && regex!(r"(?:^|[:,;] )\p{L}+ $").is_match(&line[..value.place.start])
}

fn by_shape(line: &str) -> Vec<Value> {
    let shapes: [(&str, &Regex); 8] = [
        ("data", regex!(r#"(\{\s*\\?["'](?:.*\}|.*))"#)),
        ("list", regex!(r#"(?:^|[ :=])(\[(?:[^\[\],]*,)+[^\[\],]*\]|\[\])"#)),
        ("host", regex!(r"(?:^|[ @(])([a-z][a-z0-9.-]*:[0-9]+|\[[0-9a-f]*:[0-9a-f:]+\])(?:$|[ ,;:).])")),
        (
            "host",
            regex!(
                r"(?:^|[ @(])([a-z][a-z0-9-]+\.(?:[a-hj-z][a-z]|i[a-ce-z]|svc|lan|corp|prod|staging|cluster|consul|cloud|app|shop|info|biz|xyz|localdomain))(?:$|[ ,;:)]|\.$)"
            ),
        ),
        ("id", regex!(r"(?:^| )((?:[a-z_-]+:)+[\w-]*[0-9][\w-]*(?::[\w-]+)+|(?:[a-z_-]+:){2,}[\w-]*[0-9][\w-]*)")),
        (
            "host",
            regex!(
                r"(?:ENOTFOUND|EAI_AGAIN|(?:tcp:|udp:|^|:) lookup|resolve host:?|getaddrinfo for) ([a-z][a-z0-9.-]*[a-z0-9])(?:$|[:;,]| on | fail)"
            ),
        ),
        (
            "path",
            regex!(
                r"([\p{L}0-9_-]+\.(?i:jpe?g|png|pdf|csv|zip|txt|xlsx|docx|webp|gif|svg|heic|tiff?|mp[34]|mov|wav|doc|xls|pptx?|tar|tgz|parquet|avro|tsv|bin|eml))(?-u:\b)"
            ),
        ),
        (
            "id",
            regex!(
                r"(?:^|[ (])([#@][\p{L}_][\p{L}0-9_.-]*[\p{L}0-9]|[a-z]{2,5}_[A-Z][A-Za-z]{5,}|[A-Z]{2,}(?:-[A-Z]+)+|[a-z]*(?:[A-Z]{2,}[a-z]{1,2}){3,}[A-Za-z]*)(?-u:\b)"
            ),
        ),
    ];
    let found = |(name, shape): (&'static str, &'static Regex)| {
        shape.captures_iter(line).filter_map(move |found| Some(Value { place: found.get(1)?.range(), name }))
    };
    shapes.into_iter().flat_map(found).collect()
}

/// Bare words where only a name can stand, unless they are words of English that could stand there too.
fn by_place(line: &str) -> Vec<Value> {
    let after_noun = regex!(
        r"(?x)(?:^|[\ (\[])(?i:user|username|tenant|workspace|account|customer|org|organi[sz]ation|team|project|bucket|host|hostname|shop|store
            |merchant|seller|vendor|supplier|company|partner|member|owner|recipient|sku|product|coupon|campaign|region|zone|country
            |city|currency|locale|language|timezone|warehouse|domain|subdomain|site|repo|repository|branch|channel|slug)[:=]?\ +"
    );
    let name = regex!(r"^(?:\p{Lu}[\p{L}&'-]*(?: \p{Lu}[\p{L}&'-]*){0,3}|\p{L}[\p{L}_./-]*\p{L})");
    let mut values = Vec::new();
    let mut add = |start: usize, text: &str| {
        let words = text.split(' ').take_while(|word| vocabulary::may_be_a_name(word));
        let length = words.map(|word| word.len() + 1).sum::<usize>().saturating_sub(1);
        values.extend((length > 0).then_some(Value { place: start..start + length, name: "name" }));
    };
    for noun in after_noun.find_iter(line) {
        if let Some(found) = name.find(&line[noun.end()..]) {
            add(noun.end(), found.as_str());
        }
    }
    let between_prepositions = regex!(r"(?-u:\b)for ([\p{L}][\p{L}_.-]*) (?:from|at|on|in) [^ ]*[0-9]");
    let host = regex!(r"(?i)(?:connect(?:ing|ion)?|request) to ([a-z][a-z0-9]*[.-][a-z0-9.-]*[a-z])");
    for found in [between_prepositions, host].iter().flat_map(|place| place.captures_iter(line)) {
        found.get(1).inspect(|word| add(word.start(), word.as_str()));
    }
    let list = regex!(r"[a-z]{3}[^su ]s: \[?([\p{L}_.]+(?:, ?[\p{L}_.]+)*)\]?\.?$");
    let list =
        list.captures(line).and_then(|found| found.get(1)).filter(|list| !vocabulary::is_never_a_name(list.as_str()));
    values.extend(list.map(|list| Value { place: list.range(), name: "list" }));
    values
}

/// With the letters that are tied to it, as in `3.5MB/s` or `db-2.eu`.
fn whole_token(line: &str, value: &Value) -> Range<usize> {
    let Range { start, end } = value.place;
    if matches!(value.name, "string" | "data" | "list") {
        return start..end;
    }
    let after =
        regex!(r"^(?:[A-Za-z]{1,3}(?-u:\b))?(?:[-_/.][a-z][A-Za-z0-9]*|[-_][A-Z][A-Za-z0-9]*)+").find(&line[end..]);
    let before = regex!(r"(?:[A-Za-z0-9]+[-_])+$").find(&line[..start]);
    before.map_or(start, |before| before.start())..end + after.map_or(0, |after| after.len())
}
