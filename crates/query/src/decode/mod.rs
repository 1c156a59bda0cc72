//! From an object's bytes to records and problems.

mod framing;
mod mapping;
mod presets;
mod record;
mod suggestion;
mod text;
mod time;

pub(crate) use framing::{Broken, Records};
pub(crate) use mapping::{Field, Mapping};
pub(crate) use record::Record;
pub(crate) use text::{LARGEST_TEXT, read_records, text_up_to};
