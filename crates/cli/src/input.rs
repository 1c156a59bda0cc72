//! Text that a flag names a file for.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result};
use encoding_rs_io::DecodeReaderBytes;

/// `-` is standard input.
pub fn read(path: &Path) -> Result<String> {
    let decode = |bytes: &mut dyn Read| io::read_to_string(DecodeReaderBytes::new(bytes));
    let text =
        if path == "-" { decode(&mut io::stdin()) } else { File::open(path).and_then(|mut file| decode(&mut file)) };
    text.with_context(|| format!("Cannot read {}", path.display()))
}
