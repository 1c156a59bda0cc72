//! An archive on this machine.
//!
//! Not object_store's local store: that one fails a whole listing for one odd entry, and hides names such as `x#1`.

use std::{
    fs::{self, DirEntry, File, Metadata},
    io::{self, Read, Seek, SeekFrom},
    ops::Range,
    path::{Path, PathBuf},
};

use bytes::Bytes;

use super::{
    Object, is_hidden,
    listing::{Children, Folder},
};

/// Blocks. Whatever cannot be listed inside the folder is reported beside the rest.
pub(super) fn children(root: &Path, folder: &Folder, at_any_depth: bool) -> io::Result<Children> {
    let (mut folder, mut children) = (folder.clone(), Children::default());
    if folder.way_here.is_empty() {
        folder.way_here.push(root.canonicalize()?);
        if root.is_file() {
            children.objects.extend(object("", &root.metadata()?));
            return Ok(children);
        }
    }
    add_all(root, &folder, &mut children)?;
    while let Some(inner) = children.folders.pop_if(|_| at_any_depth) {
        if let Err(error) = add_all(root, &inner, &mut children) {
            children.problems.push((inner.name, format!("It cannot be read: {error}.")));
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
            children.problems.push((folder.enter(&own_name).name, format!("It cannot be read: {error}.")));
        }
    }
    Ok(())
}

fn add(entry: &DirEntry, parent: &Folder, children: &mut Children) -> io::Result<()> {
    let way_here = &parent.way_here[..];
    let name = entry.file_name().into_string().map_err(|_| io::Error::other("its name is not UTF-8"))?;
    let (child, metadata) = (parent.enter(&name), fs::metadata(entry.path())?);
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
            children.links.push((object, real));
        } else {
            children.objects.push(object);
        }
    }
    Ok(())
}

/// Nothing for what is not data: empty files, pipes and the like.
pub(super) fn object(name: &str, metadata: &Metadata) -> Option<Object> {
    let version = format!("{:?}", metadata.modified().ok());
    (metadata.is_file() && metadata.len() > 0).then(|| Object {
        name: name.into(),
        version: version.into(),
        size: metadata.len(),
        modified: metadata.modified().map(Into::into).unwrap_or_default(),
    })
}

pub(super) fn locate(root: &Path, name: &str) -> PathBuf {
    if name.is_empty() { root.to_owned() } else { root.join(name) }
}

pub(super) fn read_ranges(path: &Path, ranges: &[Range<u64>]) -> io::Result<Vec<Bytes>> {
    let mut file = File::open(path)?;
    let read = |range: &Range<u64>| {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(range.start))?;
        file.by_ref().take(range.end - range.start).read_to_end(&mut bytes)?;
        Ok(bytes.into())
    };
    ranges.iter().map(read).collect()
}
