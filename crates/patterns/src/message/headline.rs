//! The one line of a message that says what went wrong.

use std::collections::HashSet;

use dlqx_model::format::shortened;

use crate::{regex, scrub::without_colours};

const LONGEST: usize = 1000;

pub fn of(message: &str) -> String {
    let line = joined_lines(without_colours(message).trim_start());
    let line = in_words(&line).unwrap_or(line);
    // Each tenant may have a schema of its own.
    let line = regex!(r#"((?:relation|[Tt]able) ["'`])[A-Za-z0-9_-]+\."#).replace_all(&line, "$1");
    // An error that quotes another one.
    let quoted =
        regex!(r#"(?i)((?-u:\b)(?:err|error|reason|message|msg|cause|desc|detail|failed) ?[:=] ?)"([^"]+ [^"]+)""#);
    quoted.replace_all(&line, "$1$2").into_owned()
}

/// The first line, and those that it only announces.
fn joined_lines(message: &str) -> String {
    let mut lines = message.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let announces = regex!(r":$|^[0-9]+ validation errors? for \S+$");
    let mut text = first.to_owned();
    if announces.is_match(first) {
        let next = lines.next().unwrap_or_default();
        text = format!("{}: {next}", first.trim_end_matches(':'));
        // A field's name, and below it what is wrong with the field.
        text.extend(lines.by_ref().take(usize::from(!next.contains([' ', '{', '[']))).map(|line| format!(": {line}")));
    }
    if text.ends_with(['{', '[']) {
        text.extend(lines.take(LONGEST).map(|line| format!(" {line}")));
    }
    shortened(&text, LONGEST)
}

/// With what an error object says in place of the object. It may be cut off or escaped, or be a Python dict.
fn in_words(line: &str) -> Option<String> {
    let start = regex!(r#"(?:\[\s*)?\{\s*\\?["']"#).find(line)?.start();
    let object = line[start..].replace("\\\"", "\"");
    let member = regex!(
        r#"(?xi)["'] (?:error_?)?(?<key>(?:__)?type|code|decline_code|status|error|title|reason|message|msg|detail|details|description|errors|field|param|path|loc|instancePath|keyword)
          ["'] \s*:\s* (?<list>[\[(]\s*)? (?:"(?<double>(?:[^"\\]|\\.)*)|'(?<single>[^']*))"#
    );
    let mut keys = HashSet::new();
    let mut said: Vec<&str> = Vec::new();
    for found in member.captures_iter(&object) {
        let text = found.name("double").or(found.name("single")).map_or("", |text| text.as_str());
        // Of a list of errors, the first stands for all.
        if keys.insert(found["key"].to_lowercase()) && !text.is_empty() && !said.contains(&text) {
            said.push(text);
        }
    }
    let is_an_error = ["error", "errors", "reason", "message", "msg", "detail", "details", "code"]
        .iter()
        .any(|key| keys.contains(*key));
    if is_an_error || (start == 0 && !said.is_empty()) {
        return Some(format!("{}{}", &line[..start], said.join(": ")));
    }
    let names = regex!(r#"["']([A-Za-z_]+)["']\s*:"#).captures_iter(&object).map(|found| found[1].to_owned());
    (start == 0).then(|| format!("an object of {}", Vec::from_iter(names).join(", ")))
}
