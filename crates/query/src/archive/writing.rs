//! What collecting needs of the archive that it fills. Nothing else writes to one.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
};

use bytes::Bytes;
use dlqx_model::{Error, Result, TimeRange};
use futures::{StreamExt, TryStreamExt, stream};
use object_store::ObjectStoreExt;

use super::{Archive, ArchiveConfig, Store, reading::blocking, s3};

impl Archive {
    /// When this returns, the object is whole and survives a power cut. Until then no reader sees it.
    pub async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let cannot = |cause: String| Error::unavailable(format!("Cannot write to {}: {cause}", self.config.url));
        match self.store().await? {
            Store::Folder(root) => {
                let path = std::path::absolute(root.join(name));
                blocking(move || write_durably(&path?, &bytes)).await.map_err(|error| cannot(format!("{error}.")))
            }
            Store::Bucket(bucket) => {
                let put = async { bucket.store.put(&bucket.key(name)?, bytes.into()).await };
                put.await.map(drop).map_err(|error| {
                    cannot(s3::explain(&error).replace("s3:ListBucket and s3:GetObject", "s3:PutObject"))
                })
            }
            Store::Stream(_) => Err(cannot("it is a stream.".into())),
        }
    }

    /// The objects of one folder, which may be a hidden one, in name order.
    pub async fn read_folder(&self, folder: &str) -> Result<Vec<Bytes>> {
        let url = self.config.local_path().map_or(self.config.url.clone(), |path| path.display().to_string());
        let inner =
            Self::new(ArchiveConfig { url: format!("{}/{folder}", url.trim_end_matches('/')), ..self.config.clone() })?;
        if inner.config.local_path().is_some_and(|path| !path.exists()) {
            return Ok(Vec::new());
        }
        let listing = inner.list(TimeRange::EVER).await?;
        let reads = Vec::from_iter(listing.objects.iter().rev().map(|object| inner.fetch(object)));
        stream::iter(reads).buffered(16).try_collect().await
    }
}

fn write_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let new_folders = folder.ancestors().take_while(|folder| !folder.exists()).count();
    fs::create_dir_all(folder)?;
    // Its name starts with a dot, so it is not data.
    let partial = folder.join(format!(".{}", path.file_name().unwrap_or_default().display()));
    let mut file = File::create(&partial)?;
    file.write_all(bytes).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&partial, path))?;
    // A new name is durable only once its folder is. Windows cannot open a folder, and needs no such step.
    folder
        .ancestors()
        .take(new_folders + 1)
        .filter(|_| cfg!(unix))
        .try_for_each(|folder| File::open(folder)?.sync_all())
}
