//! A body as a payload to look at and search. The bytes themselves stay in the record's `message`.

use std::{collections::BTreeSet, io::Read};

use bzip2::read::BzDecoder;
use dlqx_model::json;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use serde_json::value::{RawValue, to_raw_value};

const LARGEST_INFLATED: u64 = 16 << 20;
const KEYS_IN_A_SHAPE: usize = 12;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    Zlib,
    Bzip2,
    Zstd,
}

/// Nothing if the body is damaged, or would grow too large.
pub fn decompressed(body: &[u8], compression: Compression) -> Option<Vec<u8>> {
    let reader: Box<dyn Read> = match compression {
        Compression::Gzip => Box::new(MultiGzDecoder::new(body)),
        Compression::Zlib => Box::new(ZlibDecoder::new(body)),
        Compression::Bzip2 => Box::new(BzDecoder::new(body)),
        Compression::Zstd => niffler::get_reader(Box::new(body)).ok()?.0,
    };
    let mut inflated = Vec::new();
    let size = reader.take(LARGEST_INFLATED).read_to_end(&mut inflated).ok()?;
    ((size as u64) < LARGEST_INFLATED).then_some(inflated)
}

/// JSON as it is, other text as a string, and nothing for what is neither.
pub fn payload(body: &[u8]) -> Option<Box<RawValue>> {
    let inflated = body.starts_with(&[0x1f, 0x8b]).then(|| decompressed(body, Compression::Gzip)).flatten();
    let text = str::from_utf8(inflated.as_deref().unwrap_or(body)).ok().filter(|text| !text.is_empty())?;
    match serde_json::from_str::<&RawValue>(text.trim_start_matches('\u{feff}')) {
        // A record is one line, and in valid JSON a line break can only be layout.
        Ok(json) if json.get().contains(['\n', '\r']) => {
            RawValue::from_string(json.get().replace(['\n', '\r'], "")).ok()
        }
        Ok(json) => Some(json.to_owned()),
        Err(_) if text.contains(|c: char| c.is_control() && !matches!(c, '\t' | '\n' | '\r')) => None,
        Err(_) => to_raw_value(text).ok(),
    }
}

pub fn shape(body: Option<&[u8]>, payload: Option<&str>) -> String {
    let kind = match (body, payload) {
        (None, _) => "null",
        (Some([]), _) => "empty",
        (_, None | Some("")) => "binary",
        (_, Some(json)) if json.starts_with('{') => return keys(json),
        (_, Some(json)) if json.starts_with('[') => "list",
        _ => "text",
    };
    format!("{kind} body")
}

fn keys(object: &str) -> String {
    // A map that is keyed by ids has no shape of its own.
    let is_name = |key: &str| key.len() <= 40 && key.bytes().filter(u8::is_ascii_digit).count() < 3;
    let entries = json::children(object).unwrap_or_default();
    let names: BTreeSet<&str> = entries.iter().map(|(key, _)| &**key).filter(|key| is_name(key)).collect();
    match Vec::from_iter(names.into_iter().take(KEYS_IN_A_SHAPE)).join(", ") {
        none if none.is_empty() => "object body".to_owned(),
        names => format!("with keys {names}"),
    }
}
