//! From an object's bytes to records and problems.

mod framing;
mod mapping;
mod record;
mod time;

use std::io::Read;

use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;

pub(crate) use framing::{Broken, Records};
pub(crate) use mapping::{Field, Mapping};
pub(crate) use record::Record;

/// Offsets into an object are 32 bits.
const LARGEST_TEXT: u64 = 2 << 30;

/// An object's text, as far as it could be read.
pub(crate) struct Text {
    pub bytes: Bytes,
    pub problem: Option<String>,
    /// Whether offsets into the text are offsets into the stored object too.
    pub stored_as_is: bool,
}

impl Text {
    pub fn inflate(stored: &Bytes) -> Self {
        let (reader, format) = match niffler::get_reader(Box::new(&stored[..])) {
            Ok(opened) => opened,
            Err(niffler::Error::FileTooShort) => (Box::new(&stored[..]) as Box<dyn Read>, niffler::Format::No),
            Err(_) => {
                let problem = Some("Its compression is not supported. Use gzip, zstd or none.".to_owned());
                return Self { bytes: Bytes::new(), problem, stored_as_is: false };
            }
        };
        let decoded = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(reader);
        let mut bytes = Vec::with_capacity(stored.len());
        let problem = match decoded.take(LARGEST_TEXT).read_to_end(&mut bytes) {
            Ok(size) if size as u64 == LARGEST_TEXT => Some("Only its first 2 GiB were read. Split it.".to_owned()),
            Ok(_) => None,
            Err(error) => Some(format!("It is cut short or corrupt ({error}). The records before that are shown.")),
        };
        let stored_as_is = format == niffler::Format::No && bytes == stored[..];
        Self { bytes: bytes.into(), problem, stored_as_is }
    }
}
