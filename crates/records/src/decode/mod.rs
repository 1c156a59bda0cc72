//! From an object's bytes to records and problems.

mod field;
mod framing;
mod mapping;
mod record;
mod suggestion;
mod supplement;
mod text;
pub(crate) mod time;

pub use field::Field;
pub(crate) use field::{Values, is_spelling_of};
pub use framing::{Broken, Records};
pub use mapping::Mapping;
pub use record::Record;
pub use text::{LARGEST_TEXT, read_records, text_up_to};
