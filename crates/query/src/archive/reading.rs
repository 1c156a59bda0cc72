//! The requests that an archive makes of its store, and the wording of their failures.

use std::{
    io,
    ops::Range,
    path::{Component, Path},
};

use bytes::Bytes;
use dlqx_model::{Error, Result};
use object_store::{ObjectStoreExt, path::Path as Key};

use super::{
    Archive, Object, Store,
    bucket::Bucket,
    folder, is_hidden,
    listing::{Children, Folder},
    s3,
};

impl Archive {
    /// With `at_any_depth`, a store that can list a whole tree in one request does.
    pub(super) async fn children(&self, folder: &Folder, at_any_depth: bool) -> Result<Children> {
        match self.store().await? {
            Store::Bucket(bucket) => {
                bucket.children(folder, at_any_depth).await.map_err(|error| self.s3_failure(&error))
            }
            Store::Stream(_) => Ok(Children::default()),
            Store::Folder(root) if self.is_collected && root.try_exists().is_ok_and(|exists| !exists) => {
                Ok(Children::default())
            }
            Store::Folder(root) => {
                let (root, folder) = (root.clone(), folder.clone());
                blocking(move || folder::children(&root, &folder, at_any_depth))
                    .await
                    .map_err(|error| self.disk_failure(&error))
            }
        }
    }

    /// The current version of an object. `name` may come from a client.
    pub(crate) async fn find(&self, name: &str) -> Result<Object> {
        if let Store::Stream(blocks) = self.store().await? {
            return blocks.find(name).await?.ok_or_else(|| self.gone(name));
        }
        // `..` counts as hidden, so a locator cannot leave the archive.
        let is_inside = Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
            && !name.split('/').any(is_hidden);
        if !is_inside {
            return Err(Error::forbidden(format!("{name:?} is not an object of this archive.")));
        }
        let own_name = name.to_owned();
        let on_disk = move |path: &Path| Ok(folder::object(&own_name, &path.metadata()?));
        let in_bucket = |bucket: Bucket, key| async move { Ok(bucket.object(&bucket.store.head(&key).await?)) };
        self.read(name, on_disk, in_bucket).await?.ok_or_else(|| self.gone(name))
    }

    pub(crate) async fn fetch(&self, object: &Object) -> Result<Bytes> {
        if let Store::Stream(blocks) = self.store().await? {
            return blocks.fetch(object).await;
        }
        let in_bucket = |bucket: Bucket, key| async move { bucket.store.get(&key).await?.bytes().await };
        self.read(&object.name, |path| std::fs::read(path).map(Bytes::from), in_bucket).await
    }

    pub(crate) async fn fetch_ranges(&self, object: &Object, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let owned = ranges.to_vec();
        let in_bucket = |bucket: Bucket, key| async move { bucket.store.get_ranges(&key, ranges).await };
        self.read(&object.name, move |path| folder::read_ranges(path, &owned), in_bucket).await
    }

    async fn read<T: Send + 'static, Reading: Future<Output = object_store::Result<T>>>(
        &self,
        name: &str,
        on_disk: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
        in_bucket: impl FnOnce(Bucket, Key) -> Reading,
    ) -> Result<T> {
        match self.store().await? {
            Store::Stream(_) => Err(self.gone(name)),
            Store::Folder(root) => {
                let path = folder::locate(root, name);
                blocking(move || on_disk(&path)).await.map_err(|error| match error.kind() {
                    io::ErrorKind::NotFound => self.gone(name),
                    _ => self.disk_failure(&error),
                })
            }
            Store::Bucket(bucket) => in_bucket(bucket.clone(), bucket.key(name).map_err(|_| self.gone(name))?)
                .await
                .map_err(|error| match error {
                    object_store::Error::NotFound { .. } => self.gone(name),
                    error => self.s3_failure(&error),
                }),
        }
    }

    pub(crate) fn display_name(&self, object: &str) -> String {
        if object.is_empty() { self.config.url.clone() } else { object.to_owned() }
    }

    fn gone(&self, name: &str) -> Error {
        Error::not_found(format!("{} is no longer in the archive.", self.display_name(name)))
    }

    fn disk_failure(&self, error: &io::Error) -> Error {
        Error::unavailable(format!("Cannot read {}: {error}. Check the path and its permissions.", self.config.url))
    }

    fn s3_failure(&self, error: &object_store::Error) -> Error {
        Error::unavailable(format!("Cannot read {}: {}", self.config.url, s3::explain(error)))
    }
}

pub(super) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> io::Result<T> + Send + 'static,
) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}
