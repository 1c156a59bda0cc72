//! An archive on this machine.
//!
//! Not object_store's local store: that one fails a whole listing for one odd entry, and hides names such as `x#1`.

use std::{
    fs::{self, DirEntry, File, Metadata},
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    path::{Path, PathBuf},
};

use async_trait::async_trait;
use bytes::Bytes;
use dlqx_cell::source::{Object, Unlisted};
use dlqx_model::{Error, Result};

use super::storage::{Children, Folder, Link, Storage, is_hidden};

pub(super) struct LocalFolder {
    pub root: PathBuf,
    /// As the user wrote it.
    pub label: String,
    /// Whether a root that does not exist is just empty.
    pub may_be_missing: bool,
}

impl LocalFolder {
    async fn read<T: Send + 'static>(
        &self,
        name: &str,
        read: impl FnOnce(&Path) -> io::Result<T> + Send + 'static,
    ) -> Result<Option<T>> {
        let path = locate(&self.root, name);
        match blocking(move || read(&path)).await {
            Ok(found) => Ok(Some(found)),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.cannot_read(error)),
        }
    }

    fn cannot_read(&self, error: io::Error) -> Error {
        let message = format!("Cannot read {}: {error}. Check the path and its permissions.", self.label);
        Error::unavailable(message).with_source(error)
    }
}

#[async_trait]
impl Storage for LocalFolder {
    async fn children(&self, folder: &Folder, at_any_depth: bool) -> Result<Children> {
        if self.may_be_missing && self.root.try_exists().is_ok_and(|exists| !exists) {
            return Ok(Children::default());
        }
        let root = self.root.clone();
        let folder = folder.clone();
        blocking(move || children(&root, &folder, at_any_depth)).await.map_err(|error| self.cannot_read(error))
    }

    async fn head(&self, name: &str) -> Result<Option<Object>> {
        let metadata = self.read(name, Path::metadata).await?;
        Ok(metadata.and_then(|metadata| object(name, &metadata)))
    }

    async fn get(&self, name: &str) -> Result<Option<Bytes>> {
        self.read(name, |path| fs::read(path).map(Bytes::from)).await
    }

    async fn get_ranges(&self, name: &str, ranges: &[Range<u64>]) -> Result<Option<Vec<Bytes>>> {
        let ranges = ranges.to_vec();
        self.read(name, move |path| read_ranges(path, &ranges)).await
    }

    async fn put(&self, name: &str, bytes: Vec<u8>) -> Result<()> {
        let path = std::path::absolute(self.root.join(name));
        let written = blocking(move || write_durably(&path?, &bytes)).await;
        written
            .map_err(|error| Error::unavailable(format!("Cannot write to {}: {error}.", self.label)).with_source(error))
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> io::Result<T> {
    tokio::task::spawn_blocking(work).await?
}

fn unreadable(name: String, error: &io::Error) -> Unlisted {
    Unlisted { name, cause: format!("It cannot be read: {error}.") }
}

/// Blocks. Whatever cannot be listed inside the folder is reported beside the rest.
fn children(root: &Path, folder: &Folder, at_any_depth: bool) -> io::Result<Children> {
    let mut folder = folder.clone();
    let mut children = Children::default();
    if folder.way_here.is_empty() {
        folder.way_here.push(root.canonicalize()?);
        if root.is_file() {
            children.objects.extend(object("", &root.metadata()?));
            return Ok(children);
        }
    }
    add_all(root, &folder, &mut children)?;
    while at_any_depth && let Some(inner) = children.folders.pop() {
        if let Err(error) = add_all(root, &inner, &mut children) {
            children.unlisted.push(unreadable(inner.name, &error));
        }
    }
    Ok(children)
}

fn add_all(root: &Path, folder: &Folder, children: &mut Children) -> io::Result<()> {
    for entry in fs::read_dir(locate(root, &folder.name))? {
        let entry = entry?;
        let own_name = entry.file_name().to_string_lossy().into_owned();
        if !is_hidden(&own_name)
            && let Err(error) = add(&entry, folder, children)
        {
            children.unlisted.push(unreadable(folder.enter(&own_name).name, &error));
        }
    }
    Ok(())
}

fn add(entry: &DirEntry, parent: &Folder, children: &mut Children) -> io::Result<()> {
    let way_here = &parent.way_here[..];
    let name = entry.file_name().into_string().map_err(|_| io::Error::other("its name is not UTF-8"))?;
    let child = parent.enter(&name);
    let metadata = fs::metadata(entry.path())?;
    let real = match way_here.last() {
        Some(here) if !entry.file_type()?.is_symlink() => here.join(name),
        _ => entry.path().canonicalize()?,
    };
    if metadata.is_dir() {
        // A link to a folder that we are inside of would never end.
        if !way_here.iter().any(|passed| passed.starts_with(&real)) {
            children.folders.push(Folder { way_here: [way_here, &[real]].concat(), ..child });
        }
    } else if let Some(object) = object(&child.name, &metadata) {
        if way_here[0].join(&child.name) != real {
            children.links.push(Link { object, real_path: real });
        } else {
            children.objects.push(object);
        }
    }
    Ok(())
}

/// `None` for what is not data: empty files, pipes and the like.
fn object(name: &str, metadata: &Metadata) -> Option<Object> {
    (metadata.is_file() && metadata.len() > 0).then(|| Object {
        name: name.into(),
        version: version(metadata).into(),
        size: metadata.len(),
        is_size_guessed: false,
        modified: metadata.modified().map(Into::into).unwrap_or_default(),
    })
}

/// A copy may keep the time of modification, but not the time at which its inode changed.
#[cfg(unix)]
fn version(metadata: &Metadata) -> String {
    use std::os::unix::fs::MetadataExt;
    format!(
        "{}.{} {}.{} {}",
        metadata.mtime(),
        metadata.mtime_nsec(),
        metadata.ctime(),
        metadata.ctime_nsec(),
        metadata.ino()
    )
}

#[cfg(not(unix))]
fn version(metadata: &Metadata) -> String {
    format!("{:?} {:?}", metadata.modified().ok(), metadata.created().ok())
}

pub(super) fn locate(root: &Path, name: &str) -> PathBuf {
    if name.is_empty() { root.to_owned() } else { root.join(name) }
}

fn read_ranges(path: &Path, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
    let mut file = File::open(path)?;
    let read = |range: &Range<u64>| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(range.start))?;
        (&mut file).take(range.end - range.start).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    };
    ranges.iter().map(read).collect()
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
    if cfg!(unix) {
        for folder in folder.ancestors().take(new_folders + 1) {
            File::open(folder)?.sync_all()?;
        }
    }
    Ok(())
}
