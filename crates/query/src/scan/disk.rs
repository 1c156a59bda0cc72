//! Keeps each object's counting part in a file, so that the next process reads only new objects.
//!
//! It is only a cache. A file that is missing, damaged or cannot be written costs time and nothing else. Files are
//! written whole and then renamed, so processes need no lock.

use std::{
    fs,
    io::{self, Write},
    path::PathBuf,
    sync::{Arc, Mutex},
    time::SystemTime,
};

use foldhash::HashMap;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use super::{
    counting_part::CountedObject,
    errors::{SharedErrors, Stack, StoredStack},
};

/// What even the smallest file takes of a disk.
const BLOCK: u64 = 4096;
const CHECKSUM_BYTES: usize = 8;

pub struct DiskCacheOptions {
    /// Nothing else may be kept in it.
    pub folder: PathBuf,
    pub most_bytes: u64,
}

pub(crate) struct DiskCache {
    options: DiskCacheOptions,
    /// Stands for this build, and so for its format and its own rules.
    program: String,
    /// Bytes in the folder, as far as this process knows. Nothing before its first write.
    used: Mutex<Option<u64>>,
}

/// Which stack each example has, and the stacks. They follow the object in its file.
type Stacks<T> = (Vec<u32>, Vec<T>);

impl DiskCache {
    /// Nothing if the folder cannot be made the user's alone.
    pub fn open(options: DiskCacheOptions) -> Option<Self> {
        let executable = std::env::current_exe().and_then(fs::metadata).ok()?;
        let program = format!("{} {} {:?}", env!("CARGO_PKG_VERSION"), executable.len(), executable.modified().ok());
        let cache = Self { options, program, used: Mutex::default() };
        cache.make_private().ok().map(|()| cache)
    }

    /// `key` holds all else that the object's counting part depends on.
    pub fn read(&self, key: &str, errors: &SharedErrors) -> Option<CountedObject> {
        let file = fs::read(self.path(key)).ok()?;
        let (bytes, checksum) = file.split_last_chunk::<CHECKSUM_BYTES>()?;
        if *checksum != self.checksum(key, bytes) {
            return None;
        }
        let (mut object, (indices, stacks)): (CountedObject, Stacks<StoredStack>) = postcard::from_bytes(bytes).ok()?;
        let stacks: Vec<_> = stacks.into_iter().map(|stack| errors.stored_stack(stack)).collect();
        object.weight = stacks.iter().filter(|(_, is_new)| *is_new).map(|(stack, _)| stack.bytes()).sum();
        let mut indices = indices.into_iter();
        for piece in &mut object.pieces {
            let piece = Arc::get_mut(piece)?;
            for example in &mut piece.examples {
                example.stack = stacks.get(indices.next()? as usize)?.0.clone();
            }
            // They are read without knowing their length for certain.
            piece.rows.shrink_to_fit();
            piece.marks.shrink_to_fit();
            object.weight += piece.weight();
        }
        Some(object)
    }

    /// An object with a broken record is left out, since the report of that quotes it.
    pub fn write(&self, key: &str, object: &CountedObject) {
        if object.bad_records().next().is_none() {
            _ = self.try_write(key, object);
        }
    }

    fn try_write(&self, key: &str, object: &CountedObject) -> io::Result<()> {
        let mut places = HashMap::default();
        let mut stacks: Stacks<&Stack> = Default::default();
        for example in object.pieces.iter().flat_map(|piece| &piece.examples) {
            stacks.0.push(*places.entry(example.stack.hash).or_insert_with(|| {
                stacks.1.push(&example.stack);
                stacks.1.len() as u32 - 1
            }));
        }
        let mut bytes = postcard::to_stdvec(&(object, stacks)).map_err(io::Error::other)?;
        bytes.extend(self.checksum(key, &bytes));
        if !self.make_room((bytes.len() as u64).next_multiple_of(BLOCK))? {
            return Ok(());
        }
        // The folder may have been deleted since it was made.
        let create = || tempfile::NamedTempFile::new_in(&self.options.folder);
        let mut file = create().or_else(|_| self.make_private().and_then(|()| create()))?;
        file.write_all(&bytes)?;
        file.persist(self.path(key)).map(drop).map_err(|error| error.error)
    }

    /// False for a file that would push out too many others.
    fn make_room(&self, bytes: u64) -> io::Result<bool> {
        let most = self.options.most_bytes;
        if bytes > most / 4 {
            return Ok(false);
        }
        let mut used = self.used.lock().expect("nothing panics under this lock");
        let known = match *used {
            Some(known) if known + bytes <= most => known,
            _ => self.trim(most - bytes)?,
        };
        *used = Some(known + bytes);
        Ok(true)
    }

    /// Past `most`, deletes the files that were used least lately, and a tenth more. Returns what is left.
    fn trim(&self, most: u64) -> io::Result<u64> {
        let describe = |entry: io::Result<fs::DirEntry>| {
            let (path, metadata) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
            let last_used = metadata.accessed().ok().max(metadata.modified().ok()).unwrap_or(SystemTime::UNIX_EPOCH);
            Some((last_used, metadata.len().next_multiple_of(BLOCK), path))
        };
        self.make_private()?;
        let mut files: Vec<_> = fs::read_dir(&self.options.folder)?.filter_map(describe).collect();
        let mut used: u64 = files.iter().map(|(_, bytes, _)| bytes).sum();
        if used > most {
            files.sort_unstable_by(|a, b| b.cmp(a));
            while used > most / 10 * 9
                && let Some((_, bytes, path)) = files.pop()
            {
                _ = fs::remove_file(path);
                used -= bytes;
            }
        }
        Ok(used)
    }

    /// Only its owner can set a folder's permissions, so this also refuses one that another user has put there.
    fn make_private(&self) -> io::Result<()> {
        fs::create_dir_all(&self.options.folder)?;
        #[cfg(unix)]
        fs::set_permissions(&self.options.folder, std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
        Ok(())
    }

    fn path(&self, key: &str) -> PathBuf {
        self.options.folder.join(format!("{:032x}", xxh3_128(format!("{} {key}", self.program).as_bytes())))
    }

    /// It covers the key, so that a file cannot pass for another.
    fn checksum(&self, key: &str, bytes: &[u8]) -> [u8; CHECKSUM_BYTES] {
        (xxh3_64(bytes) ^ xxh3_64(key.as_bytes())).to_le_bytes()
    }
}
