//! What Symfony Messenger's own serializer writes, as JSON. Nothing in it is run.
//!
//! That is `addslashes(serialize($envelope))`, in base64 if it is not UTF-8.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

const DEEPEST: usize = 100;
/// Holds an object's class.
const CLASS_KEY: &str = "@class";

/// `O:`, plain or in base64.
pub(super) fn may_start(body: &[u8]) -> bool {
    body.starts_with(b"O:") || body.starts_with(b"Tzo")
}

pub(super) fn to_json(body: &[u8]) -> Option<String> {
    let slashed = if body.starts_with(b"O:") { body.to_vec() } else { BASE64_STANDARD.decode(body).ok()? };
    Reader { rest: &without_slashes(&slashed) }.value(0)
}

fn without_slashes(slashed: &[u8]) -> Vec<u8> {
    let mut bytes = slashed.iter().copied();
    let mut plain = Vec::with_capacity(slashed.len());
    while let Some(byte) = bytes.next() {
        match byte {
            b'\\' => plain.extend(bytes.next().map(|escaped| if escaped == b'0' { 0 } else { escaped })),
            _ => plain.push(byte),
        }
    }
    plain
}

struct Reader<'a> {
    rest: &'a [u8],
}

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Option<&'a [u8]> {
        self.rest.split_off(..length)
    }

    /// Passes the `end` too.
    fn until(&mut self, end: u8) -> Option<&'a str> {
        let text = self.take(self.rest.iter().position(|byte| *byte == end)?)?;
        self.take(1)?;
        str::from_utf8(text).ok()
    }

    /// A length, so many bytes between two delimiters, and `after` more.
    fn counted(&mut self, after: usize) -> Option<String> {
        let length = self.until(b':')?.parse().ok()?;
        self.take(1)?;
        let text = String::from_utf8_lossy(self.take(length)?).into_owned();
        self.take(1 + after)?;
        Some(text)
    }

    fn value(&mut self, depth: usize) -> Option<String> {
        let quoted = |text: String| Value::from(text).to_string();
        match self.take(2).filter(|_| depth < DEEPEST)? {
            b"N;" => Some("null".to_owned()),
            b"b:" => Some((self.until(b';')? == "1").to_string()),
            b"i:" | b"d:" => {
                let number = self.until(b';')?;
                Some(if number.parse::<serde_json::Number>().is_ok() {
                    number.to_owned()
                } else {
                    quoted(number.to_owned())
                })
            }
            // A reference to an earlier value.
            b"r:" | b"R:" => self.until(b';').map(|_| "null".to_owned()),
            b"s:" | b"E:" => self.counted(1).map(quoted),
            b"a:" => self.members(None, depth),
            b"O:" => {
                let class = self.counted(1)?;
                self.members(Some(class), depth)
            }
            // An object that has serialized itself in a form of its own.
            b"C:" => self.counted(1).and(self.counted(0)).map(quoted),
            _ => None,
        }
    }

    fn members(&mut self, class: Option<String>, depth: usize) -> Option<String> {
        let count: usize = self.until(b':')?.parse().ok()?;
        self.take(1)?;
        let mut members = Vec::from_iter(class.map(|class| (CLASS_KEY.to_owned(), Value::from(class).to_string())));
        for _ in 0..count {
            if !matches!(self.rest, [b'i' | b's', ..]) {
                return None;
            }
            let key = dlqx_model::json::text(&self.value(depth + 1)?).into_owned();
            // A private or protected property's name follows its owner's.
            members.push((key.rsplit('\0').next()?.to_owned(), self.value(depth + 1)?));
        }
        self.take(1)?;
        if members.iter().enumerate().all(|(index, (key, _))| key.parse() == Ok(index)) {
            return Some(format!("[{}]", Vec::from_iter(members.into_iter().map(|(_, value)| value)).join(",")));
        }
        let members = members.into_iter().map(|(key, value)| format!("{}:{value}", Value::from(key)));
        Some(format!("{{{}}}", Vec::from_iter(members).join(",")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn objects_and_lists_become_json_and_a_cut_one_nothing() {
        let body = br#"O:5:\"A\\Pay\":2:{s:9:\"\0A\\Pay\0id\";i:7;s:1:\"l\";a:3:{i:0;s:2:\"\";\";i:1;N;i:2;d:INF;}}"#;
        assert_eq!(to_json(body).unwrap(), r#"{"@class":"A\\Pay","id":7,"l":["\";",null,"INF"]}"#);
        assert_eq!(to_json(br#"O:1:"A":1:{a:0:{}N;}"#), None);
        assert!((0..body.len()).all(|length| to_json(&body[..length]).is_none()));
    }
}
