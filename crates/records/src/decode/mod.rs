//! From an object's bytes to records and problems.

mod encoding;
mod field;
mod framing;
mod mapping;
mod outbound;
pub(crate) mod pointer;
mod record;
mod suggestion;
pub(crate) mod table;
mod text;
pub(crate) mod time;
mod unmapped;
mod view;
mod wrapper;
mod wrapping;

pub use encoding::PayloadEncoding;
pub use field::{Field, FieldSet};
pub(crate) use field::{Values, is_spelling_of};
pub use framing::{Broken, Records};
pub use mapping::{Fields, Mapping, Places};
pub use outbound::Outbound;
pub use record::Record;
pub use text::{LARGEST_TEXT, read_records, text_in, text_up_to};
pub use view::View;
pub(crate) use view::{ENVELOPE_KEY, PAYLOAD_WAS_HERE};
pub use wrapping::with_payload_replaced;
