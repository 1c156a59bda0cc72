use std::sync::Arc;

use dlqx_records::{FoundError, Mapping, Record, View};
use foldhash::HashMap;
use xxhash_rust::xxh3::xxh3_64_with_seed;

/// The errors that were found for one cell's tasks.
#[derive(Clone, Default)]
pub(crate) struct FoundErrors {
    /// By the digest of the task's stored record.
    errors: HashMap<u64, Arc<FoundError>>,
    /// A hash of each object's errors, which is the same in every process. It is decoded anew when they change.
    revisions: HashMap<Arc<str>, u64>,
}

impl FoundErrors {
    pub fn has(&self, digest: u64) -> bool {
        self.errors.contains_key(&digest)
    }

    pub fn revision(&self, object: &str) -> u64 {
        self.revisions.get(object).copied().unwrap_or(0)
    }

    /// Whether it was news. One that ranks no higher is not, so that logs which expire take nothing back.
    pub fn add(&mut self, object: &Arc<str>, digest: u64, error: &FoundError) -> bool {
        let is_news = self.errors.get(&digest).is_none_or(|known| known.rank() < error.rank());
        if is_news {
            let hash = |error: &FoundError| xxh3_64_with_seed(format!("{error:?}").as_bytes(), digest);
            let replaced = self.errors.insert(digest, Arc::new(error.clone())).map_or(0, |old| hash(&old));
            let revision = self.revisions.entry(object.clone()).or_default();
            *revision = revision.wrapping_add(hash(error)).wrapping_sub(replaced);
        }
        is_news
    }

    /// What a stored record is read as, if that is not its own text.
    pub fn view(&self, stored: &Record, mapping: &Mapping) -> Option<View> {
        let found = if self.errors.is_empty() { None } else { self.errors.get(&stored.digest()) };
        stored.view(mapping, found.map(Arc::as_ref))
    }
}
