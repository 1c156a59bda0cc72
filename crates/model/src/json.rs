//! Looks into JSON text without changing it: numbers keep their digits, and keys their order and repeats.

use std::{borrow::Cow, fmt, ops::Range};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// What Python writes for the numbers that JSON lacks, each with a number of the same length.
const NON_FINITE: [(&str, &str); 2] = [("NaN", "0.0"), ("Infinity", "0.000000")];

/// An object's entries, or an array's items under their indices. Nothing for any other value.
/// `NaN` and `Infinity` count as numbers.
pub fn children(json: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    strict_children(json).or_else(|| children_with_non_finite(json))
}

fn children_with_non_finite(json: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    if !json.trim_start().starts_with(['{', '[']) || !NON_FINITE.iter().any(|(word, _)| json.contains(word)) {
        return None;
    }
    let mut finite = json.to_owned();
    for (at, _) in outside_strings(json.as_bytes()) {
        for (word, number) in NON_FINITE.iter().filter(|(word, _)| json.as_bytes()[at..].starts_with(word.as_bytes())) {
            finite.replace_range(at..at + word.len(), number);
        }
    }
    let as_written = |(key, value): (Cow<str>, &str)| (key.into_owned().into(), &json[span_in(&finite, value)]);
    Some(strict_children(&finite)?.into_iter().map(as_written).collect())
}

/// Where a slice of the text lies in it.
pub fn span_in(text: &str, slice: &str) -> Range<usize> {
    let start = slice.as_ptr().addr() - text.as_ptr().addr();
    start..start + slice.len()
}

/// Each byte that is in no string, and each string's opening quote, with its offset.
pub fn outside_strings(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let mut is_in_string = false;
    let mut is_escaped = false;
    text.iter().copied().enumerate().filter(move |(_, byte)| {
        let was_in_string = is_in_string;
        // No string holds a line break, so one that was cut off ends there.
        is_in_string = (is_in_string ^ (*byte == b'"' && !is_escaped)) && *byte != b'\n';
        is_escaped = is_in_string && *byte == b'\\' && !is_escaped;
        !was_in_string
    })
}

fn strict_children(json: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
    match json.trim_start().as_bytes().first()? {
        b'{' => Some(serde_json::from_str::<Entries>(json).ok()?.0),
        b'[' => {
            let items: Vec<&RawValue> = serde_json::from_str(json).ok()?;
            Some(items.iter().enumerate().map(|(index, item)| (index.to_string().into(), item.get())).collect())
        }
        _ => None,
    }
}

/// A string's content, or any other value's own text.
#[inline]
pub fn text(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(plain) if !has_escape(plain) => plain.into(),
        Some(_) => serde_json::from_str::<Text>(json).map_or(json.into(), |text| text.0),
        None => json.into(),
    }
}

/// Without an early exit, which for keys and other short text costs more than it saves.
#[inline]
fn has_escape(text: &str) -> bool {
    text.bytes().fold(false, |found, byte| found | (byte == b'\\'))
}

/// The keys of a JSON Pointer, or nothing if `pointer` is not one.
pub fn pointer_keys(pointer: &str) -> Option<Vec<String>> {
    let keys = pointer.split('/').skip(1).map(|key| key.replace("~1", "/").replace("~0", "~"));
    (pointer.is_empty() || pointer.starts_with('/')).then(|| keys.collect())
}

pub fn child_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// `/client/version` as `payload.client.version`.
pub fn dotted(pointer: &str) -> String {
    pointer_keys(pointer).unwrap_or_default().iter().fold("payload".to_owned(), |path, key| path + "." + key)
}

/// Every value under `keys`; more than one where a key repeats.
pub fn values_at<'a>(json: &'a str, keys: &[String]) -> Vec<&'a str> {
    let Some((first, rest)) = keys.split_first() else { return vec![json] };
    let named = children(json).unwrap_or_default().into_iter().filter(|(key, _)| key == first);
    named.flat_map(|(_, value)| values_at(value, rest)).collect()
}

/// Strings are equal whatever their escapes; other values must be spelt alike.
pub fn same_value(a: &str, b: &str) -> bool {
    a == b || (a.starts_with('"') && b.starts_with('"') && text(a) == text(b))
}

/// An object's entries with their JSON text.
pub struct Entries<'a>(pub Vec<(Cow<'a, str>, &'a str)>);

impl<'de> Deserialize<'de> for Entries<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct EntriesVisitor;

        impl<'de> Visitor<'de> for EntriesVisitor {
            type Value = Entries<'de>;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut entries = Vec::with_capacity(16);
                while let Some((key, value)) = map.next_entry::<&RawValue, &RawValue>()? {
                    entries.push((text(key.get()), value.get()));
                }
                Ok(Entries(entries))
            }
        }

        deserializer.deserialize_map(EntriesVisitor)
    }
}

/// Read as bytes, because `String` refuses the half surrogate pair that JavaScript leaves when it cuts a message.
struct Text(Cow<'static, str>);

impl<'de> Deserialize<'de> for Text {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextVisitor;

        impl Visitor<'_> for TextVisitor {
            type Value = Text;

            fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
                f.write_str("a string")
            }

            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Text, E> {
                Ok(Text(String::from_utf8_lossy(bytes).into_owned().into()))
            }
        }

        deserializer.deserialize_bytes(TextVisitor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_keep_their_digits_and_keys_their_repeats() {
        let entries = children(r#"{"n":9007199254740993,"m":18446744073709551615,"p":1.10,"n":2}"#).unwrap();
        let entries: Vec<_> = entries.iter().map(|(key, value)| (key.as_ref(), *value)).collect();
        assert_eq!(entries, [("n", "9007199254740993"), ("m", "18446744073709551615"), ("p", "1.10"), ("n", "2")]);
    }

    #[test]
    fn pointers_reach_awkward_keys_and_array_items() {
        let pointer = child_pointer(&child_pointer("", "a/~b"), "1");
        assert_eq!(values_at(r#"{"a/~b":[true,"x"]}"#, &pointer_keys(&pointer).unwrap()), [r#""x""#]);
    }

    #[test]
    fn half_a_surrogate_pair_does_not_lose_the_text() {
        assert!(text(r#""cut\n\ud83d""#).starts_with("cut\n\u{fffd}"));
    }

    #[test]
    fn numbers_that_json_lacks_keep_their_spelling() {
        let entries = children(r#"{"a":NaN,"b":[-Infinity],"NaN":"\"NaN"}"#).unwrap();
        let entries: Vec<_> = entries.iter().map(|(key, value)| (key.as_ref(), *value)).collect();
        assert_eq!(entries, [("a", "NaN"), ("b", "[-Infinity]"), ("NaN", r#""\"NaN""#)]);
        assert_eq!(children("[NaNa]"), None);
    }

    #[test]
    fn a_string_never_equals_a_number() {
        assert!(same_value(r#""\u00e9""#, r#""é""#));
        assert!(!same_value(r#""1""#, "1"));
    }
}
