//! Finds the values under certain keys in text that is not JSON: `pin=1`, `'pin': 1`, `:pin=>1`, `<pin>1</pin>`.

use std::{ops::Range, sync::LazyLock};

use dlqx_model::{Error, Result};
use regex::Regex;

/// A comma or a semicolon ends it only before a space or the next key.
static END_OF_A_BARE_VALUE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"[&)\]}<\r\n]|[,;](?:[\s"':]|$|[\w.-]+[=:])"#).expect("a valid constant"));
/// Inside brackets: a quoted text or a number, and then the sign of a key if it is one.
static SCALAR: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|(\d[\d.]*))(\s*(?::|=>))?"#).expect("a valid constant")
});

/// Matches up to where a value begins.
#[derive(Debug, Default)]
pub(super) struct Keys(Option<Regex>);

impl Keys {
    /// `names` are without separators, and are found in any case and style.
    pub fn new(names: &[String]) -> Result<Self> {
        let in_any_style = |name: &String| {
            let letters: Vec<_> = name.chars().map(|letter| regex::escape(&letter.to_string())).collect();
            letters.join("[_ -]?")
        };
        let any: Vec<_> = names.iter().filter(|name| !name.is_empty()).map(in_any_style).collect();
        if any.is_empty() {
            return Ok(Self(None));
        }
        let any = any.join("|");
        let colour = r"(?:\x1b\[[0-9;]*m)";
        let forms = [
            format!(
                r#"(?:^|[^A-Za-z0-9_]|{colour})(?:{any})(?:["'\])]|{colour})*[ \t]*(?:=>|[:=])(?:[ \t]|{colour})*(?:\r?\n[ \t]+)?"#
            ),
            format!(r"<(?:\w+:)?(?:{any})(?: [^<>]*)?>"),
            // A pair, an option in a list of arguments, and a name beside its value.
            format!(r#"(?:[(\[]\s*b?["']|["']--)(?:{any})["'],\s*"#),
            format!(r#"["'](?:{any})["'],?\s*["']?value["']?\s*[:=]\s*"#),
        ];
        let expression = format!("(?i){}", forms.join("|"));
        let compiled = Regex::new(&expression);
        compiled
            .map(|keys| Self(Some(keys)))
            .map_err(|error| Error::invalid(format!("A masked key is not valid: {error}")))
    }

    pub fn values_in(&self, text: &str) -> Vec<Range<usize>> {
        let mut values = Vec::new();
        let mut done = 0;
        while let Some(key) = self.0.as_ref().and_then(|keys| keys.find_at(text, done)) {
            let rest = &text[key.end()..];
            let is_element = key.as_str().ends_with('>') && !key.as_str().ends_with("=>");
            let is_cookie = key.as_str().to_ascii_lowercase().contains("cookie:");
            let value = if is_element {
                0..rest.find("</").unwrap_or(rest.len())
            } else if is_cookie {
                0..rest.find(['\r', '\n']).unwrap_or(rest.len())
            } else {
                value_at_start(rest)
            };
            done = key.end() + value.end;
            if !value.is_empty() {
                values.push(key.end() + value.start..done);
            }
        }
        values
    }
}

/// Nothing tells where a value without quotes ends, so it may have been taken with the words after it.
pub(super) fn first_word(value: &str) -> &str {
    value.split_whitespace().next().unwrap_or(value)
}

/// The texts and numbers inside a value that is in brackets, less its keys.
pub(super) fn scalars_in(value: &str) -> Vec<&str> {
    if !value.starts_with(['[', '{', '(']) {
        return Vec::new();
    }
    let values = SCALAR.captures_iter(value).filter(|found| found.get(4).is_none());
    values.filter_map(|found| Some(found.get(1).or(found.get(2)).or(found.get(3))?.as_str())).collect()
}

/// Without its quotes. One that is cut off reaches to the end.
fn value_at_start(text: &str) -> Range<usize> {
    match text.as_bytes() {
        [quote @ (b'"' | b'\''), rest @ ..] => 1..1 + until_quote(rest, *quote),
        [b'b' | b'u', quote @ (b'"' | b'\''), rest @ ..] => 2..2 + until_quote(rest, *quote),
        [b'[' | b'{' | b'(', ..] => 0..through_closing_bracket(text.as_bytes()),
        _ => 0..END_OF_A_BARE_VALUE.find(text).map_or(text.len(), |end| end.start()),
    }
}

fn until_quote(text: &[u8], quote: u8) -> usize {
    let mut is_escaped = false;
    let closes = |byte: &u8| {
        let closes = *byte == quote && !is_escaped;
        is_escaped = *byte == b'\\' && !is_escaped;
        closes
    };
    text.iter().position(closes).unwrap_or(text.len())
}

fn through_closing_bracket(text: &[u8]) -> usize {
    let mut depth = 0;
    let mut at = 0;
    while let Some(byte) = text.get(at) {
        at += 1;
        match byte {
            b'"' | b'\'' => at += until_quote(&text[at..], *byte) + 1,
            b'[' | b'{' | b'(' => depth += 1,
            b']' | b'}' | b')' if depth == 1 => return at,
            b']' | b'}' | b')' => depth -= 1,
            _ => {}
        }
    }
    text.len()
}
