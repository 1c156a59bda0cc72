//! Looks into JSON text without changing it: numbers keep their digits, and keys their order and repeats.

use std::{borrow::Cow, fmt};

use serde::de::{Deserialize, Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

/// An object's entries, or an array's items under their indices. Nothing for any other value.
pub fn children(json: &str) -> Option<Vec<(Cow<'_, str>, &str)>> {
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
    fn a_string_never_equals_a_number() {
        assert!(same_value(r#""\u00e9""#, r#""é""#));
        assert!(!same_value(r#""1""#, "1"));
    }
}
