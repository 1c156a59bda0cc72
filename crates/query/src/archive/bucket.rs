//! An archive under a prefix of an object store.

use std::sync::Arc;

use futures::TryStreamExt;
use object_store::{ObjectMeta, ObjectStore, ObjectStoreExt, Result, path::Path};

use super::{
    Object, is_hidden,
    listing::{Children, Folder},
};

#[derive(Clone)]
pub(super) struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    pub prefix: Path,
}

impl Bucket {
    pub fn key(&self, name: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{name}", self.prefix))?)
    }

    pub async fn children(&self, folder: &Folder, at_any_depth: bool) -> Result<Children> {
        let key = self.key(&folder.name)?;
        let (mut objects, prefixes) = if at_any_depth {
            (self.store.list(Some(&key)).try_collect().await?, Vec::new())
        } else {
            let listed = self.store.list_with_delimiter(Some(&key)).await?;
            (listed.objects, listed.common_prefixes)
        };
        // Only a single object lists as nothing and still exists.
        if folder.name.is_empty() && objects.is_empty() && prefixes.is_empty() && !key.as_ref().is_empty() {
            objects.extend(self.store.head(&key).await);
        }
        let names = prefixes.iter().filter_map(Path::filename).filter(|name| !is_hidden(name));
        Ok(Children {
            objects: objects.iter().filter_map(|meta| self.object(meta)).collect(),
            folders: names.map(|name| folder.enter(name)).collect(),
            ..Children::default()
        })
    }

    /// Nothing for what is not data: hidden files, markers and empty objects.
    pub fn object(&self, meta: &ObjectMeta) -> Option<Object> {
        let name = meta.location.as_ref().strip_prefix(self.prefix.as_ref())?.trim_start_matches('/');
        let version = meta.e_tag.clone().unwrap_or_else(|| meta.last_modified.to_rfc3339());
        (meta.size > 0 && !name.split('/').any(is_hidden)).then(|| Object {
            name: name.into(),
            version: version.into(),
            size: meta.size,
            modified: meta.last_modified,
        })
    }
}
