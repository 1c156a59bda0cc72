//! An archive's objects under a prefix of an object store.

use std::{ops::Range, sync::Arc};

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_cell::source::{Object, Source, Unlisted};
use dlqx_model::Result;
use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, path::Path};
use tokio::sync::OnceCell;

use super::{
    connection::{Connection, connect},
    failure::{Access, explain},
    raw_listing::{RawLister, RawObject},
};
use crate::archive::{
    Archive, ArchiveConfig,
    storage::{Children, Folder, Storage, is_hidden},
};

pub struct Bucket {
    config: ArchiveConfig,
    name: String,
    prefix: Path,
    connection: OnceCell<Connection>,
}

/// An archive on a store of the caller's own, such as one that counts or delays requests.
pub fn source_on_store(config: ArchiveConfig, store: Arc<dyn ObjectStore>) -> Result<Source> {
    let bucket = Bucket { connection: Connection { store, raw_lister: None }.into(), ..Bucket::new(config.clone())? };
    config.source_on(Archive::on(config.clone(), Box::new(bucket)))
}

impl Bucket {
    /// Reads `s3://bucket/prefix`, and makes no request yet.
    pub fn new(config: ArchiveConfig) -> Result<Self> {
        let rest = config.url.strip_prefix("s3://").unwrap_or_default();
        let (name, prefix) = rest.split_once('/').unwrap_or((rest, ""));
        match Path::parse(prefix) {
            Ok(prefix) if !name.is_empty() => {
                Ok(Self { name: name.to_owned(), prefix, config, connection: OnceCell::new() })
            }
            _ => Err(config.not_an_archive()),
        }
    }

    async fn connection(&self) -> Result<&Connection> {
        self.connection.get_or_try_init(|| connect(&self.config, &self.name)).await
    }

    async fn store(&self) -> Result<&Arc<dyn ObjectStore>> {
        Ok(&self.connection().await?.store)
    }

    fn key(&self, name: &str) -> object_store::Result<Path> {
        Ok(Path::parse(format!("{}/{name}", self.prefix))?)
    }

    async fn list(
        &self,
        store: &dyn ObjectStore,
        folder: &Folder,
        at_any_depth: bool,
    ) -> object_store::Result<Children> {
        let key = self.key(&folder.name)?;
        let (mut objects, prefixes) = if at_any_depth {
            (store.list(Some(&key)).try_collect().await?, Vec::new())
        } else {
            let listed = store.list_with_delimiter(Some(&key)).await?;
            (listed.objects, listed.common_prefixes)
        };
        // Only a single object lists as nothing and still exists.
        if folder.name.is_empty() && objects.is_empty() && prefixes.is_empty() && !key.as_ref().is_empty() {
            objects.extend(store.head(&key).await);
        }
        let names = prefixes.iter().filter_map(Path::filename).filter(|name| !is_hidden(name));
        Ok(Children {
            objects: objects.iter().filter_map(|meta| self.object(meta)).collect(),
            folders: names.map(|name| folder.enter(name)).collect(),
            ..Children::default()
        })
    }

    /// Names as unlisted what `list` would fail on, and the objects in cold storage if the configuration asks for that.
    async fn list_raw(
        &self,
        lister: &RawLister,
        folder: &Folder,
        at_any_depth: bool,
    ) -> object_store::Result<Children> {
        let key = self.key(&folder.name)?;
        let prefix = if key.as_ref().is_empty() { String::new() } else { format!("{key}/") };
        let listing = lister.list(&prefix, at_any_depth).await?;
        let unlisted = |key: &str, cause: String| Unlisted {
            name: key.strip_prefix(&format!("{}/", self.prefix)).unwrap_or(key).to_owned(),
            cause,
        };
        let odd = "Its key has an empty part, as in `//`, or a part that cannot be asked for. Copy it to a plain key.";
        let is_plain = |key: &str| Path::parse(key).is_ok_and(|path| path.as_ref() == key);
        let mut children = Children::default();
        for inner in listing.common_prefixes {
            match inner.prefix.strip_prefix(&prefix).and_then(|name| name.strip_suffix('/')) {
                Some(name) if is_hidden(name) => {}
                Some(name) if !name.is_empty() && is_plain(name) => children.folders.push(folder.enter(name)),
                _ => children.unlisted.push(unlisted(&inner.prefix, odd.to_owned())),
            }
        }
        let is_data = |raw: &RawObject| raw.size > 0 && !raw.key[prefix.len()..].split('/').any(is_hidden);
        for raw in listing.contents.into_iter().filter(is_data) {
            match raw.cold_class().filter(|_| self.config.leaves_out_cold_objects) {
                _ if !is_plain(&raw.key) => children.unlisted.push(unlisted(&raw.key, odd.to_owned())),
                Some(class) => {
                    let cause =
                        format!("Its storage class is {class}, which Athena passes over. Copy it to another class.");
                    children.unlisted.push(unlisted(&raw.key, cause));
                }
                None => {
                    let RawObject { key, size, last_modified, e_tag, .. } = raw;
                    let meta = ObjectMeta { location: Path::parse(key)?, last_modified, size, e_tag, version: None };
                    children.objects.extend(self.object(&meta));
                }
            }
        }
        Ok(children)
    }

    /// The object, unless it is not data: a hidden file, a marker or an empty object.
    fn object(&self, meta: &ObjectMeta) -> Option<Object> {
        let name = meta.location.as_ref().strip_prefix(self.prefix.as_ref())?.trim_start_matches('/');
        let version = meta.e_tag.clone().unwrap_or_else(|| meta.last_modified.to_rfc3339());
        (meta.size > 0 && !name.split('/').any(is_hidden)).then(|| Object {
            name: name.into(),
            version: version.into(),
            size: meta.size,
            is_size_guessed: false,
            modified: meta.last_modified,
        })
    }

    /// Turns an object that is missing, or that no key could name, into `None`.
    async fn if_found<T>(&self, reading: impl Future<Output = object_store::Result<T>>) -> Result<Option<T>> {
        match reading.await {
            Ok(found) => Ok(Some(found)),
            Err(object_store::Error::NotFound { .. } | object_store::Error::InvalidPath { .. }) => Ok(None),
            Err(error) => Err(explain(&self.config.url, Access::Read, error)),
        }
    }
}

#[async_trait]
impl Storage for Bucket {
    async fn children(&self, folder: &Folder, at_any_depth: bool) -> Result<Children> {
        let Connection { store, raw_lister } = self.connection().await?;
        let listed = match raw_lister {
            Some(lister) if self.config.leaves_out_cold_objects => self.list_raw(lister, folder, at_any_depth).await,
            _ => match (self.list(store, folder, at_any_depth).await, raw_lister) {
                (Err(object_store::Error::InvalidPath { .. }), Some(lister)) => {
                    self.list_raw(lister, folder, at_any_depth).await
                }
                (listed, _) => listed,
            },
        };
        listed.map_err(|error| explain(&self.config.url, Access::Read, error))
    }

    async fn head(&self, name: &str) -> Result<Option<Object>> {
        let store = self.store().await?;
        let meta = self.if_found(async { store.head(&self.key(name)?).await }).await?;
        Ok(meta.and_then(|meta| self.object(&meta)))
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        let store = self.store().await?;
        self.if_found(async { store.get(&self.key(name)?).await?.bytes().await }).await
    }

    async fn get_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        let store = self.store().await?;
        self.if_found(async { store.get_ranges(&self.key(name)?, ranges).await }).await
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let store = self.store().await?;
        let put = async { store.put(&self.key(name)?, bytes.into()).await };
        put.await.map(drop).map_err(|error| explain(&self.config.url, Access::Write, error))
    }
}
