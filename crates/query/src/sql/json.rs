//! Regular expressions over JSON text. SQL's own JSON functions respell what they return: `1.10` becomes `1.1`.

use dlqx_model::json;

use super::literal;

pub const STRING: &str = r#""(?:[^"\\]++|\\.)*+""#;
const DEEPEST: usize = 16;

/// An object or an array.
fn container() -> String {
    (0..DEEPEST).fold(String::new(), |inner, _| {
        format!(r#"[\[{{](?:[^"\[\]{{}}]++|{STRING}{}{inner})*+[\]}}]"#, if inner.is_empty() { "" } else { "|" })
    })
}

/// Matches from the start of the text up to the value under these keys.
fn way_to(keys: &[String], spelling: impl Fn(&str) -> String) -> String {
    let piece = format!(r#"(?:[^",\[\]{{}}]++|{STRING}|{})*+,"#, container());
    let enter = |key: &String| {
        let member = format!(r#"\{{(?:{piece})*\s*"{}"\s*:\s*"#, spelling(key));
        match key.parse::<u16>().ok().filter(|index| index.to_string() == *key) {
            Some(index) => format!(r"(?:{member}|\[(?:{piece}){{{index}}}\s*)"),
            None => member,
        }
    };
    format!(r"\A\s*{}", String::from_iter(keys.iter().map(enter)))
}

/// Its first group is the value as it was written.
pub fn value_at(keys: &[String]) -> String {
    value_after(&way_to(keys, spelt_anyhow))
}

/// As `value_at`. Without keys of its own, the payload is under any case of its name.
pub fn payload(keys: Option<&[String]>) -> String {
    keys.map_or_else(|| value_after(&way_to(&["payload".into()], |key| format!("(?i:{key})"))), value_at)
}

fn value_after(way: &str) -> String {
    format!(r#"{way}({STRING}|{}|[^\s,\[\]{{}}"]++)"#, container())
}

/// A literal for SQL's own functions.
pub fn path(keys: &[String]) -> String {
    let step = |key: &String| format!("[\"{}\"]", key.replace('\\', r"\\").replace('"', "\\\""));
    literal(&format!("${}", String::from_iter(keys.iter().map(step))))
}

/// Matches JSON that holds this value there. As in `json::same_value`, only a string may be spelt otherwise.
pub fn holding(keys: &[String], value: &str) -> String {
    let value = if value.starts_with('"') {
        format!("\"{}\"", spelt_anyhow(&json::text(value)))
    } else {
        value.chars().map(exactly).collect()
    };
    format!(r"{}{value}\s*(?:[,\]}}]|\z)", way_to(keys, spelt_anyhow))
}

fn exactly(character: char) -> String {
    if character.is_ascii_punctuation() { format!(r"\{character}") } else { character.to_string() }
}

fn spelt_anyhow(text: &str) -> String {
    let spellings = |character: char| {
        if character.is_ascii_alphanumeric() {
            return character.to_string();
        }
        let in_hex: String = character.encode_utf16(&mut [0; 2]).iter().map(|unit| format!(r"\\u{unit:04x}")).collect();
        let usual = serde_json::Value::from(character.to_string()).to_string();
        let usual: String = usual[1..usual.len() - 1].chars().map(exactly).collect();
        format!("(?:{usual}|(?i:{in_hex}){})", if character == '/' { r"|\\/" } else { "" })
    };
    text.chars().map(spellings).collect()
}
