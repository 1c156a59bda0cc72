//! Hands an object's bytes to a decoder, with a bound on how many are in memory.

use std::{
    io::{self, Read},
    sync::Arc,
};

use bytes::{Buf, Bytes};
use dlqx_cell::{Cell, on_cpu, source::Object};
use dlqx_model::{Error, ErrorKind, Result};
use dlqx_records::LARGEST_TEXT;
use tokio::sync::{Semaphore, mpsc};

/// A larger object is fetched in parts of this size, where its store can do that.
const PART_BYTES: u64 = 4 << 20;
/// One that is decoded, one that waits and one that is fetched.
const PARTS_HELD: u64 = 3;

pub(crate) struct Fetcher {
    /// In KiB, for the objects that are being fetched and decoded.
    room: Arc<Semaphore>,
    budget: u64,
    /// Few more than there are cores, so that no other question waits behind a long queue of decoding.
    decoders: Arc<Semaphore>,
}

pub(crate) struct Stored {
    part: Bytes,
    /// Ends with an empty part.
    rest: Option<mpsc::Receiver<Bytes>>,
    is_cut_off: bool,
}

impl Stored {
    /// Whether a fetch failed or was given up, so that what was read says nothing about the object's end.
    pub fn is_cut_off(&self) -> bool {
        self.is_cut_off
    }
}

impl Read for Stored {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(rest) = self.rest.as_mut().filter(|_| self.part.is_empty()) {
            let next = rest.blocking_recv();
            self.is_cut_off = next.is_none();
            self.part = next.ok_or(io::ErrorKind::UnexpectedEof)?;
            self.rest.take_if(|_| self.part.is_empty());
        }
        (&mut self.part).reader().read(buffer)
    }
}

impl Fetcher {
    pub fn new(cache_bytes: u64) -> Self {
        let budget = (cache_bytes / 32 / 1024).clamp(1, u32::MAX.into());
        let decoders = Arc::new(Semaphore::new(rayon::current_num_threads() + 2));
        Self { room: Arc::new(Semaphore::new(budget as usize)), budget, decoders }
    }

    pub async fn decode<T: Send + 'static>(
        &self,
        cell: &Cell,
        object: &Object,
        decode: impl FnOnce(&mut Stored) -> T + Send + 'static,
    ) -> Result<T> {
        if object.size > LARGEST_TEXT {
            return Err(Error::new(ErrorKind::TooLarge, "It is over the limit of 2 GiB for one object. Split it."));
        }
        let store = &cell.source.store;
        let is_in_parts = store.has_ranges() && object.size > PART_BYTES;
        let held = if is_in_parts { object.size.min(PARTS_HELD * PART_BYTES) } else { object.size };
        // An object that needs more than the whole room is decoded alone.
        let needed = (held / 1024).clamp(1, self.budget) as u32;
        let room = self.room.clone().acquire_many_owned(needed).await;
        let part = if is_in_parts { Bytes::new() } else { store.fetch(object).await? };
        let permits = (room, self.decoders.clone().acquire_owned().await);
        let (sender, rest) = is_in_parts.then(|| mpsc::channel(1)).unzip();
        let work = move || {
            let _permits = permits;
            decode(&mut Stored { part, rest, is_cut_off: false })
        };
        let Some(sender) = sender else { return Ok(on_cpu(work).await) };
        // It waits for its parts, which a thread of the pool must not.
        let decoding = tokio::task::spawn_blocking(work);
        for start in (0..object.size).step_by(PART_BYTES as usize) {
            let range = start..object.size.min(start + PART_BYTES);
            let part = store.fetch_ranges(object, &[range]).await?.pop().unwrap_or_default();
            if sender.send(part).await.is_err() {
                break;
            }
        }
        _ = sender.send(Bytes::new()).await;
        Ok(decoding.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic())))
    }
}
