//! What collecting needs of the archive that it fills.

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_cell::source::{CollectedArchive, Store};
use dlqx_model::{Result, TimeRange};
use futures::{StreamExt, TryStreamExt, stream};

use super::{Archive, ArchiveConfig};

const CONCURRENT_READS: usize = 16;

#[async_trait]
impl CollectedArchive for Archive {
    fn label(&self) -> &str {
        &self.config.url
    }

    fn is_on_this_machine(&self) -> bool {
        self.config.local_path().is_some()
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        self.storage.put(name, bytes).await
    }

    /// As an archive of its own, since a listing passes over hidden folders.
    async fn read_folder(&self, folder: &str) -> Result<Vec<Bytes>> {
        let root = self.config.local_path().map_or(self.config.url.clone(), |path| path.display().to_string());
        let url = format!("{}/{folder}", root.trim_end_matches('/'));
        let inner = Self::collected(ArchiveConfig { url, ..self.config.clone() })?;
        let listing = inner.list(TimeRange::EVER).await?;
        let reads: Vec<_> = listing.objects.iter().rev().map(|object| inner.fetch(object)).collect();
        stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await
    }
}
