//! The page's files, as `build.rs` made them. Only the programs depend on this crate.

use dlqx_model::page::{Asset, Page};
use rust_embed::Embed;

pub const PAGE: Page = Page { index: include_str!(concat!(env!("OUT_DIR"), "/index.html")), asset };

/// In a folder that is named after their hash, each beside its compressed forms.
#[derive(Embed)]
#[folder = "$OUT_DIR/assets"]
struct Assets;

fn asset(path: &str) -> Option<Asset> {
    let file = Assets::get(path)?;
    Some(Asset { content_type: file.metadata.mimetype().to_owned(), bytes: file.data })
}
