//! From stored bytes or a broker's message to the record of a dead task, with its sensitive values hidden.
//!
//! This crate does no I/O, and never parses a payload into numbers or maps.

mod body;
pub mod conventions;
mod decode;
mod failure;
mod found_error;
mod letter;
mod masks;
mod time_basis;

pub use decode::{
    Broken, Field, FieldSet, Fields, LARGEST_TEXT, Mapping, Outbound, PayloadEncoding, Places, Record, Records, View,
    read_records, text_in, text_up_to, time::parse as parse_time, with_payload_replaced,
};
pub use failure::Failure;
pub use found_error::FoundError;
pub use letter::{Letter, can_be_read_back};
pub use masks::{MASK, Masks, MasksConfig};
pub use time_basis::TimeBasis;

fn constant(expression: &str) -> regex::Regex {
    regex::Regex::new(expression).expect("a valid constant")
}
