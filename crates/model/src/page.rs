//! The page's files. Each program hands them to the server, so that an edit to the page recompiles only the program.

use std::borrow::Cow;

#[derive(Clone, Copy)]
pub struct Page {
    pub index: &'static str,
    /// Finds a file by its path under `/assets`. Its compressed forms end in `.br` and `.gzip`.
    pub asset: fn(&str) -> Option<Asset>,
}

pub struct Asset {
    pub content_type: String,
    pub bytes: Cow<'static, [u8]>,
}
