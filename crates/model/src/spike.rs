//! Finds the spikes of a histogram.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};

use crate::{Bucket, Time, TimeRange};

const LEAST_HEIGHT: u64 = 10;
const MOST: usize = 10;
/// Data that spans this many buckets is a background of its own, however empty the rest of the range is.
const BACKGROUND_BUCKETS: usize = 24;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Spike {
    pub from: Time,
    pub to: Time,
    pub count: u64,
    /// What as many usual buckets hold.
    pub usual: u64,
}

impl Spike {
    /// The largest first.
    pub fn find(buckets: &[Bucket]) -> Vec<Self> {
        let usual = usual_height(buckets);
        // The root keeps the chance scatter of small counts from passing for a spike.
        let least = (usual * 3).max(usual + 6 * usual.isqrt()).max(LEAST_HEIGHT);
        let mut heights: Vec<_> = buckets.iter().map(|bucket| bucket.count).collect();
        let mut spikes = Vec::new();
        while let Some(peak) = (0..heights.len()).max_by_key(|&at| heights[at]).filter(|&at| heights[at] >= least) {
            let first = peak - reach(heights[peak], usual, heights[..peak].iter().rev());
            let last = peak + reach(heights[peak], usual, heights[peak + 1..].iter());
            let bars = &mut heights[first..=last];
            let count = bars.iter().sum();
            let usual = usual * bars.len() as u64;
            spikes.push(Self { from: buckets[first].start, to: buckets[last].end, count, usual });
            bars.fill(0);
        }
        spikes.sort_by_key(|spike| Reverse(spike.count - spike.usual));
        spikes.truncate(MOST);
        spikes
    }

    pub fn range(&self) -> Option<TimeRange> {
        TimeRange::new(self.from, self.to).ok()
    }
}

fn usual_height(buckets: &[Bucket]) -> u64 {
    let has_tasks = |bucket: &Bucket| bucket.count > 0;
    let ends = buckets.iter().position(has_tasks).zip(buckets.iter().rposition(has_tasks));
    let data = ends.map(|(first, last)| &buckets[first..=last]).filter(|data| data.len() >= BACKGROUND_BUCKETS);
    let mut heights: Vec<_> = data.unwrap_or(buckets).iter().map(|bucket| bucket.count).collect();
    heights.sort_unstable();
    heights.get(heights.len().saturating_sub(1) / 2).copied().unwrap_or_default()
}

/// How many bars beside a peak belong to it: the high ones, and the slope down from those.
fn reach<'a>(peak: u64, usual: u64, outwards: impl Iterator<Item = &'a u64>) -> usize {
    let high = usual + (peak - usual) / 4;
    let mut inner = peak;
    let belongs = |&&height: &&u64| {
        let is_slope = height * 4 < std::mem::replace(&mut inner, height) * 3;
        height > high || (is_slope && height > usual * 2)
    };
    outwards.take_while(belongs).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each spike's first bucket, its end and its tasks.
    fn spikes(counts: &[u64]) -> Vec<(i64, i64, u64)> {
        let at = |second| Time::from_timestamp(second, 0).unwrap();
        let bucket = |(index, &count)| Bucket { start: at(index), end: at(index + 1), count, by_series: vec![] };
        let found = Spike::find(&(0..).zip(counts).map(bucket).collect::<Vec<_>>());
        found.iter().map(|spike| (spike.from.timestamp(), spike.to.timestamp(), spike.count)).collect()
    }

    #[test]
    fn each_spike_is_found_with_its_slopes() {
        assert_eq!(spikes(&[10, 12, 40, 9, 11, 60, 100, 70, 29, 28, 10, 9, 10]), [(5, 9, 259), (2, 3, 40)]);
        assert_eq!(spikes(&[0, 0, 0, 50, 60, 0, 0]), [(3, 5, 110)]);
    }

    #[test]
    fn scatter_and_the_start_of_the_data_are_no_spikes() {
        assert_eq!(spikes(&[0, 1, 0, 4, 0, 9, 1]), []);
        assert_eq!(spikes(&[vec![0; 100], vec![500; 30]].concat()), []);
    }
}
