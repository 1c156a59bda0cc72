//! Puts another payload where one lies in a body, under whatever JSON, quotes and base64 are around it.

use base64::{Engine, prelude::BASE64_STANDARD};
use dlqx_model::json;
use serde_json::Value;

use super::pointer;

const DEEPEST: usize = 8;

/// Nothing unless `old` is in exactly one place, as it is not in a body that is compressed or binary.
pub fn with_payload_replaced(body: &[u8], old: &str, new: &str) -> Option<String> {
    let [only] = replacements(str::from_utf8(body).ok()?, old, new, 0).try_into().ok()?;
    Some(only)
}

/// The text once for each place.
fn replacements(text: &str, old: &str, new: &str, depth: usize) -> Vec<String> {
    let content = text.trim_start_matches('\u{feff}').trim();
    let in_place_of = |part: &str, replacement: &str| pointer::spliced(text, &[(part, replacement)]);
    // A payload is shown on one line, and in valid JSON a line break can only be layout.
    let on_one_line = |json: &str| Vec::from_iter(json.trim().bytes().filter(|byte| !b"\r\n".contains(byte)));
    if content.is_empty() || content.len() < old.trim().len() / 2 || depth > DEEPEST {
        return Vec::new();
    }
    if content == old || on_one_line(content) == on_one_line(old) {
        return vec![in_place_of(content, new)];
    }
    let inside = |inner: &str| replacements(inner, old, new, depth + 1).into_iter();
    if let Some(children) = json::children(content) {
        let in_child = |(_, child)| inside(child).map(move |edited| in_place_of(child, &edited));
        return children.into_iter().flat_map(in_child).collect();
    }
    if content.starts_with('"') {
        return inside(&json::text(content))
            .map(|edited| in_place_of(content, &Value::from(edited).to_string()))
            .collect();
    }
    let decoded = BASE64_STANDARD.decode(content).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    inside(&decoded.unwrap_or_default()).map(|edited| in_place_of(content, &BASE64_STANDARD.encode(edited))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD: &str = r#"{"n":1}"#;
    const NEW: &str = r#"{"n":2}"#;

    #[test]
    fn a_payload_is_replaced_under_each_wrapping_and_the_rest_stays() {
        let base64 = |text: &str| BASE64_STANDARD.encode(text);
        let wrappings: [&dyn Fn(&str) -> String; 4] = [
            &|payload| format!("\u{feff}{payload}\r\n"),
            &|payload| format!(r#"{{"p": 1.10, "detail": {payload} }}"#),
            &|payload| format!(r#"{{"Message": {}}}"#, Value::from(payload)),
            &|payload| base64(&format!(r#"{{"body": "{}", "headers": {{}}}}"#, base64(payload))),
        ];
        for wrap in wrappings {
            assert_eq!(with_payload_replaced(wrap(OLD).as_bytes(), OLD, NEW), Some(wrap(NEW)));
        }
    }

    #[test]
    fn a_payload_that_is_there_twice_or_not_as_text_is_not_replaced() {
        assert_eq!(with_payload_replaced(format!("[{OLD},{OLD}]").as_bytes(), OLD, NEW), None);
        assert_eq!(with_payload_replaced(b"\x1f\x8b\x08", OLD, NEW), None);
    }
}
