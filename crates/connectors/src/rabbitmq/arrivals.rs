//! When a message reached a stream, for those that carry no time.
//!
//! A delivery does not tell, but the broker says which offset a time leads to, so the time is found by bisection.
//! It is the same on every read, which the time of reading would not be.

use std::collections::HashMap;

use chrono::Utc;
use dlqx_model::{Result, Time};
use dlqx_records::{Letter, TimeBasis};
use lapin::types::AMQPValue;
use tokio::sync::Mutex;

use super::stream::{Boundary, Reader};

const MOST_REMEMBERED: usize = 200_000;

/// By partition and second.
#[derive(Default)]
pub(super) struct Arrivals(Mutex<HashMap<(String, u64), Boundary>>);

impl Reader {
    pub(super) async fn add_arrivals(&self, partition: &str, letters: &mut [Letter]) -> Result<()> {
        let offset = |letter: &Letter| letter.position.as_ref().map_or(0, |(_, offset)| *offset);
        let mut timeless = Vec::from_iter(letters.iter_mut().filter(|letter| !letter.has_time()));
        let mut known = self.arrivals.0.lock().await;
        if known.len() > MOST_REMEMBERED {
            known.clear();
        }
        // Fixed ends, so that every search asks about the same seconds.
        let mut searches = vec![(0..1 << 32, &mut timeless[..])];
        while let Some((seconds, letters)) = searches.pop() {
            let Some(last) = letters.last().map(|letter| offset(letter)) else { continue };
            if seconds.end - seconds.start == 1 {
                let time = Time::from_timestamp_secs(seconds.start as i64).unwrap_or_default();
                for letter in letters.iter_mut() {
                    letter.other_time = Some((time, TimeBasis::ReachedStream));
                }
                continue;
            }
            let key = (partition.to_owned(), u64::midpoint(seconds.start, seconds.end));
            let middle = key.1;
            let boundary = match known.get(&key).filter(|boundary| boundary.is_final || last < boundary.offset) {
                Some(boundary) => boundary.offset,
                None if middle > Utc::now().timestamp() as u64 + 86_400 => u64::MAX,
                None => {
                    let mut boundary = self.seek(partition, AMQPValue::Timestamp(middle)).await?;
                    if !boundary.is_final {
                        boundary.offset = boundary.offset.max(last + 1);
                    }
                    known.insert(key, boundary);
                    boundary.offset
                }
            };
            let (earlier, later) = letters.split_at_mut(letters.partition_point(|letter| offset(letter) < boundary));
            searches.extend([(seconds.start..middle, earlier), (middle..seconds.end, later)]);
        }
        Ok(())
    }
}
