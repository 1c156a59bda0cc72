//! Every pass leaves a mark in the archive before it writes. By those, a journal tells whether its checkpoint still holds.

use dlqx_cell::source::{Collect, Object};
use dlqx_journal::{ArchiveEnd, Checkpoint, QueueCheckpoints};
use dlqx_model::Result;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::archive::OWNER;

const FOLDER: &str = "_passes";
/// Marks lie in numbered folders of so many, so that the last few can be listed alone.
const MARKS_IN_A_PAGE: usize = 100;

/// The last checkpoint, unless anyone has written to the archive without adding to it.
pub async fn valid_checkpoint(collect: &Collect, checkpoints: &QueueCheckpoints<'_>) -> Result<Option<Checkpoint>> {
    let Some(checkpoint) = checkpoints.last().await? else { return Ok(None) };
    let end = &checkpoint.end;
    let is_followed = end.marks >= MARKS_IN_A_PAGE && !names_in(collect, end.page + 1).await?.is_empty();
    let is_unchanged = !is_followed && end_of(collect, end.page, names_in(collect, end.page).await?).await? == *end;
    Ok(is_unchanged.then_some(checkpoint))
}

/// Lists every mark.
pub async fn find_end(collect: &Collect) -> Result<ArchiveEnd> {
    let marks = collect.archive.list_folder(FOLDER).await?;
    let page_of = |mark: &Object| mark.name.split_once('/')?.0.parse().ok();
    let page = marks.iter().filter_map(page_of).max().unwrap_or(0);
    end_of(collect, page, names_in(collect, page).await?).await
}

/// Returns the new end. If someone else has left a mark since `end`, no listing will agree with that.
pub async fn add_mark(collect: &Collect, end: &ArchiveEnd, name: &str) -> Result<ArchiveEnd> {
    let is_full = end.marks >= MARKS_IN_A_PAGE;
    let page = end.page + u64::from(is_full);
    collect.archive.put(&format!("{FOLDER}/{page:06}/{name}"), collect.queue.name().into()).await?;
    let marks = if is_full { 1 } else { end.marks + 1 };
    Ok(ArchiveEnd { marks, ..end_of(collect, page, names_in(collect, page).await?).await? })
}

async fn names_in(collect: &Collect, page: u64) -> Result<Vec<Object>> {
    collect.archive.list_folder(&format!("{FOLDER}/{page:06}")).await
}

async fn end_of(collect: &Collect, page: u64, marks: Vec<Object>) -> Result<ArchiveEnd> {
    // 0.1.0 leaves no mark, but writes the owner's anew in each pass. On S3 that changes only its time.
    let owners = collect.archive.list_folder(OWNER).await?;
    let owners = owners.iter().map(|owner| format!("{} {}", owner.version, owner.modified));
    let texts = marks.iter().map(|mark| mark.name.to_string()).chain(owners);
    let digest = texts.fold(0, |hash, text| xxh3_64_with_seed(text.as_bytes(), hash));
    Ok(ArchiveEnd { page, marks: marks.len(), digest })
}
