//! A broker's message as rows and as hex.

use dlqx_model::{BrokerMessage, Header, Time, time::rfc3339};

pub const MOST_DUMPED: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq)]
pub struct Line {
    pub depth: usize,
    pub name: String,
    pub kind: String,
    pub value: String,
}

/// The key and the properties, then the headers in their order.
pub fn lines(message: &BrokerMessage) -> Vec<Line> {
    let mut lines = Vec::new();
    if let Some(key) = message.key_bytes() {
        add(&mut lines, 0, "key".to_owned(), &Header::new("", "key", Some(&key)));
    }
    let property = |(name, value): (&String, &String)| Line {
        depth: 0,
        name: name.clone(),
        kind: "property".into(),
        value: if name == "timestamp" { with_time(value) } else { value.clone() },
    };
    lines.extend(message.properties.iter().map(property));
    for header in message.headers.iter() {
        add(&mut lines, 0, header.name.to_string(), header);
    }
    lines
}

fn add(lines: &mut Vec<Line>, depth: usize, name: String, header: &Header) {
    let is_readable = |text: &&String| !text.contains(|c: char| c.is_control() && !c.is_whitespace());
    let value = match (header.value.as_ref().filter(is_readable), header.bytes(), &header.items) {
        (Some(text), ..) if header.kind == "timestamp" => with_time(text),
        (Some(text), ..) => text.clone(),
        (_, Some(bytes), _) => format!("0x{}", hex(&bytes, "")),
        (.., Some(_)) => String::new(),
        // Masking leaves a `base64` that does not decode.
        _ => header.base64.clone().unwrap_or_else(|| "null".to_owned()),
    };
    lines.push(Line { depth, name, kind: header.kind.to_string(), value });
    for (index, item) in header.items().iter().enumerate() {
        add(lines, depth + 1, if header.kind == "array" { index.to_string() } else { item.name.to_string() }, item);
    }
}

/// AMQP counts seconds. A number that is too large for that is left as it is.
fn with_time(seconds: &str) -> String {
    let time = seconds.parse().ok().filter(|seconds| *seconds < 100_000_000_000).and_then(Time::from_timestamp_secs);
    time.map_or(seconds.to_owned(), |time| format!("{seconds} ({})", rfc3339(time)))
}

pub fn hex_dump(bytes: &[u8]) -> String {
    const WIDTH: usize = 8;
    let line = |(index, row): (usize, &[u8])| {
        let text: String =
            row.iter().map(|byte| if matches!(byte, b' '..=b'~') { char::from(*byte) } else { '·' }).collect();
        format!("{:04x}  {:23}  {text}\n", index * WIDTH, hex(row, " "))
    };
    bytes.chunks(WIDTH).take(MOST_DUMPED / WIDTH).enumerate().map(line).collect()
}

fn hex(bytes: &[u8], separator: &str) -> String {
    Vec::from_iter(bytes.iter().map(|byte| format!("{byte:02x}"))).join(separator)
}

#[cfg(test)]
mod tests {
    use dlqx_model::Broker;

    use super::*;

    #[test]
    fn bytes_show_as_hex_beside_their_ascii() {
        assert_eq!(
            hex_dump(b"ab\0\xff\x1b efg"),
            "0000  61 62 00 ff 1b 20 65 66  ab··· ef\n0008  67                       g\n"
        );
    }

    #[test]
    fn headers_keep_their_order_and_tell_null_from_empty_and_binary() {
        let values = [Some(&b"\0\0\0\x02"[..]), None, Some(b""), Some(b"two\nlines")];
        let message =
            BrokerMessage::new(Broker::Kafka, None, values.map(|value| Header::new("h", "bytes", value)).into());
        let shown = Vec::from_iter(lines(&message.with_key(Some(b"\xff"))).into_iter().map(|line| line.value));
        assert_eq!(shown, ["0xff", "0x00000002", "null", "", "two\nlines"]);
    }

    #[test]
    fn a_timestamp_is_also_shown_as_a_time() {
        assert_eq!(with_time("1796119200"), "1796119200 (2026-12-01T10:00:00Z)");
        assert_eq!(with_time("1796119200000"), "1796119200000");
    }
}
