//! What collecting needs of the archive that it fills.

use std::{collections::HashSet, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_cell::source::{CollectedArchive, Object, Store};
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

    async fn list_folder(&self, folder: &str) -> Result<Vec<Object>> {
        let mut objects = self.hidden_folder(folder)?.list(TimeRange::EVER).await?.objects;
        objects.reverse();
        Ok(objects)
    }

    async fn read_new(&self, folder: &str, known: &HashSet<Arc<str>>) -> Result<Vec<(Arc<str>, Bytes)>> {
        let inner = self.hidden_folder(folder)?;
        let mut objects = self.list_folder(folder).await?;
        objects.retain(|object| !known.contains(&object.name));
        let reads: Vec<_> = objects.iter().map(|object| inner.fetch(object)).collect();
        let contents: Vec<_> = stream::iter(reads).buffered(CONCURRENT_READS).try_collect().await?;
        Ok(objects.into_iter().map(|object| object.name).zip(contents).collect())
    }
}

impl Archive {
    /// As an archive of its own, since a listing passes over hidden folders.
    fn hidden_folder(&self, folder: &str) -> Result<Arc<Self>> {
        let root = self.config.local_path().map_or(self.config.url.clone(), |path| path.display().to_string());
        let url = format!("{}/{folder}", root.trim_end_matches('/'));
        let inner = Self::collected(ArchiveConfig { url, ..self.config.clone() })?;
        let mut hidden = self.hidden.lock().expect("nothing panics under this lock");
        Ok(hidden.entry(folder.to_owned()).or_insert(inner).clone())
    }
}
