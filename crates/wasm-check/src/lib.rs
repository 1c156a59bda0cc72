//! cfg-if takes this crate for `core`.

#![no_std]

pub use core::*;
