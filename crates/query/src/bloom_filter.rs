//! A Bloom filter of task ids, which SQL can test too. It never misses an id, and none can be read back from it.

use base64::{Engine, prelude::BASE64_STANDARD};
use xxhash_rust::xxh64::xxh64;

/// 2 MiB, whatever the number of ids.
const BITS: u64 = 1 << 24;
/// As many as fit into a statement.
const MOST_BITS_IN_SQL: u64 = 1 << 20;
const SHIFTS: [u32; 3] = [0, 20, 40];

#[derive(Clone)]
pub struct BloomFilter(Vec<u8>);

impl Default for BloomFilter {
    fn default() -> Self {
        Self(vec![0; BITS as usize / 8])
    }
}

pub(crate) fn hash(task_id: &str) -> u64 {
    xxh64(task_id.as_bytes(), 0)
}

fn places(hash: u64) -> [(usize, u8); 3] {
    SHIFTS.map(|shift| (hash >> shift) % BITS).map(|bit| (bit as usize / 8, 1 << (bit % 8)))
}

impl BloomFilter {
    pub fn insert(&mut self, task_id: &str) {
        self.insert_hash(hash(task_id));
    }

    pub(crate) fn insert_hash(&mut self, hash: u64) {
        for (byte, bit) in places(hash) {
            self.0[byte] |= bit;
        }
    }

    pub fn may_hold(&self, task_id: &str) -> bool {
        places(hash(task_id)).into_iter().all(|(byte, bit)| self.0[byte] & bit != 0)
    }

    /// The same test of a column, on a copy that is folded down to what its ids need.
    pub(crate) fn may_hold_in_sql(&self, column: &str) -> String {
        let set: u64 = self.0.iter().map(|byte| u64::from(byte.count_ones())).sum();
        let bits = (set * 512).next_power_of_two().clamp(8, MOST_BITS_IN_SQL);
        let mut folded = vec![0; bits as usize / 8];
        for run in self.0.chunks(folded.len()) {
            for (all, byte) in folded.iter_mut().zip(run) {
                *all |= byte;
            }
        }
        let hash = format!("from_big_endian_64(xxhash64(to_utf8({column})))");
        let places = SHIFTS.map(|shift| format!("bitwise_and(bitwise_right_shift({hash}, {shift}), {})", bits - 1));
        // Four bytes are read at a time, of which the last is the one that is meant.
        let padded = BASE64_STANDARD.encode([&[0; 3], &folded[..]].concat());
        format!(
            "all_match(ARRAY[{}], place -> bitwise_and(from_big_endian_32(substr(from_base64('{padded}'), place / 8 + 1, 4)), \
             bitwise_left_shift(1, CAST(place % 8 AS integer))) <> 0)",
            places.join(", ")
        )
    }
}
