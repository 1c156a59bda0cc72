//! Finds one value in valid JSON without building anything, which a comparison does for every task.

use dlqx_model::json;

/// Where a key repeats, the last that leads to a value counts. An array's items are under their indices.
pub(crate) fn value_at<'a>(text: &'a str, keys: &[String]) -> Option<&'a str> {
    let mut found = None;
    Cursor { text, at: 0 }.follow(keys, &mut found);
    found
}

struct Cursor<'a> {
    text: &'a str,
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Passes over one value.
    fn follow(&mut self, keys: &[String], found: &mut Option<&'a str>) {
        let opening = self.next_byte();
        let start = self.at;
        let Some((wanted, rest)) = keys.split_first().filter(|_| matches!(opening, Some(b'{' | b'['))) else {
            self.skip_value();
            // An empty list has no first item.
            if keys.is_empty() && self.at > start {
                *found = self.text.get(start..self.at);
            }
            return;
        };
        let wanted_index = if opening == Some(b'[') { index(wanted) } else { None };
        for place in 0.. {
            // The bracket, or a comma.
            self.at += 1;
            let is_wanted = if opening == Some(b'{') { self.key_is(wanted) } else { wanted_index == Some(place) };
            if is_wanted {
                self.follow(rest, found)
            } else {
                self.skip_value()
            }
            if self.next_byte() != Some(b',') {
                break;
            }
        }
        self.at += 1;
    }

    /// Passes over the key and its colon.
    #[inline]
    fn key_is(&mut self, wanted: &str) -> bool {
        if self.next_byte() != Some(b'"') {
            return false;
        }
        let start = self.at;
        let has_escape = self.skip_string();
        let is_wanted = if has_escape {
            self.text.get(start..self.at).is_some_and(|quoted| json::text(quoted) == wanted)
        } else {
            self.text.as_bytes().get(start + 1..self.at - 1) == Some(wanted.as_bytes())
        };
        self.next_byte();
        self.at += 1;
        is_wanted
    }

    #[inline]
    fn skip_value(&mut self) {
        let bytes = self.text.as_bytes();
        match self.next_byte() {
            Some(b'"') => _ = self.skip_string(),
            Some(b'{' | b'[') => self.skip_container(),
            _ => {
                while bytes.get(self.at).is_some_and(|byte| !matches!(byte, b',' | b'}' | b']' | ..=b' ')) {
                    self.at += 1;
                }
            }
        }
    }

    fn skip_container(&mut self) {
        let mut depth = 0;
        while let Some(byte) = self.text.as_bytes().get(self.at) {
            match byte {
                b'"' => {
                    self.skip_string();
                    continue;
                }
                b'{' | b'[' => depth += 1,
                b'}' | b']' => depth -= 1,
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return;
            }
        }
    }

    /// Returns whether it has an escape.
    #[inline]
    fn skip_string(&mut self) -> bool {
        let bytes = self.text.as_bytes();
        let mut has_escape = false;
        let mut at = self.at + 1;
        while let Some(&byte) = bytes.get(at).filter(|byte| **byte != b'"') {
            has_escape |= byte == b'\\';
            at += if byte == b'\\' { 2 } else { 1 };
        }
        self.at = at + 1;
        has_escape
    }

    /// After any spaces.
    #[inline]
    fn next_byte(&mut self) -> Option<u8> {
        loop {
            match *self.text.as_bytes().get(self.at)? {
                ..=b' ' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }
}

fn index(key: &str) -> Option<usize> {
    key.parse().ok().filter(|_| key == "0" || !key.starts_with(['0', '+']))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn any_json() -> impl Strategy<Value = String> {
        let leaves = vec!["1.10", "-5", "null", r#""""#, r#""a\\""#, r#""]\",é{""#];
        let keys = || prop::sample::select(vec![r#""a""#, r#" "\u0061" "#, r#""0""#, r#""b\"""#]);
        prop::sample::select(leaves).prop_map(String::from).prop_recursive(4, 40, 4, move |inner| {
            let member = (keys(), inner.clone()).prop_map(|(key, value)| format!("{key}: {value}"));
            prop_oneof![
                prop::collection::vec(inner, 0..4).prop_map(|items| format!("[{} ]", items.join(" ,"))),
                prop::collection::vec(member, 0..4).prop_map(|members| format!("{{{}}}", members.join(","))),
            ]
        })
    }

    #[test]
    fn a_repeated_key_that_leads_nowhere_leaves_the_earlier_value() {
        assert_eq!(value_at(r#"{"a": [1], "a": [ ]}"#, &["a".into(), "0".into()]), Some("1"));
    }

    proptest! {
        #[test]
        fn it_finds_what_a_parser_finds(text in any_json(), keys in prop::collection::vec("a|0|1|01|b\"", 0..3)) {
            prop_assert_eq!(value_at(&text, &keys), json::values_at(&text, &keys).pop());
        }
    }
}
