//! The geometry of the histogram, and the brush on it.

use std::{fmt::Write, ops::RangeInclusive};

use chrono::{DateTime, NaiveTime};
use dlqx_model::{Bucket, Spike, Time, TimeRange};

use super::clock::Clock;

/// A selection of whole bars. Like a text selection, it grows and shrinks at its head.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Brush {
    pub anchor: usize,
    pub head: usize,
}

impl Brush {
    /// The largest spike, or else the tallest bar.
    pub fn on_spike(buckets: &[Bucket]) -> Option<Self> {
        let tallest = (0..buckets.len()).max_by_key(|&index| buckets[index].count)?;
        let spike = Spike::find(buckets).first().and_then(|spike| Self::over(spike.range()?, buckets));
        spike.or(Some(Self { anchor: tallest, head: tallest }))
    }

    pub fn over(range: TimeRange, buckets: &[Bucket]) -> Option<Self> {
        let overlaps = |bucket: &Bucket| bucket.start < range.to() && range.from() < bucket.end;
        Some(Self { anchor: buckets.iter().position(overlaps)?, head: buckets.iter().rposition(overlaps)? })
    }

    pub fn bars(self) -> RangeInclusive<usize> {
        self.anchor.min(self.head)..=self.anchor.max(self.head)
    }

    pub fn moved(self, by: isize, bars: usize) -> Self {
        let by = by.min(bars as isize - 1 - *self.bars().end() as isize).max(-(*self.bars().start() as isize));
        Self { anchor: self.anchor.saturating_add_signed(by), head: self.head.saturating_add_signed(by) }
    }

    pub fn resized(self, by: isize, bars: usize) -> Self {
        Self { head: self.head.saturating_add_signed(by).min(bars.saturating_sub(1)), ..self }
    }

    /// To be resized by the handle within `reach` of a place. Both are in bars, from the chart's left edge.
    pub fn gripped_at(self, place: f64, reach: f64) -> Option<Self> {
        let (first, last) = self.bars().into_inner();
        let (to_left, to_right) = ((place - first as f64).abs(), (place - (last + 1) as f64).abs());
        let gripped =
            if to_left < to_right { Self { anchor: last, head: first } } else { Self { anchor: first, head: last } };
        (to_left.min(to_right) <= reach).then_some(gripped)
    }

    /// The time that it covers, and the tasks in that time.
    pub fn selection(self, buckets: &[Bucket]) -> Option<(TimeRange, u64)> {
        let covered = buckets.get(self.bars())?;
        let range = TimeRange::new(covered.first()?.start, covered.last()?.end).ok()?;
        Some((range, covered.iter().map(|bucket| bucket.count).sum()))
    }
}

/// How far along the chart a time is, from 0 to 1. Bars are equally wide, even the partial ones at the ends.
pub fn position(time: Time, buckets: &[Bucket]) -> f64 {
    let index = buckets.partition_point(|bucket| bucket.end <= time);
    let within = buckets.get(index).map_or(0.0, |bucket| {
        ((time - bucket.start).as_seconds_f64() / (bucket.end - bucket.start).as_seconds_f64()).max(0.0)
    });
    (index as f64 + within) / buckets.len().max(1) as f64
}

/// The top of the scale, and the round counts that get a line.
pub fn scale(tallest: u64, most_lines: u64) -> (f64, Vec<u64>) {
    let round = (0..19).flat_map(|power| [1, 2, 5].map(|digit| digit * 10u64.pow(power)));
    let step = round.into_iter().find(|step| tallest / step <= most_lines).unwrap_or(u64::MAX);
    // Otherwise only zero would have a line.
    let step = if step > tallest { step.div_ceil(2) } else { step };
    (tallest.max(1) as f64 * 1.05, (0..=tallest / step).map(|line| line * step).collect())
}

/// An SVG path of bars, one unit apart, in a box 100 high. Each item is a bar's foot and its height, out of `top`.
pub fn bars_path(bars: impl Iterator<Item = (u64, u64)>, top: f64, least_height: f64) -> String {
    let mut path = String::new();
    for (index, (foot, size)) in bars.enumerate().filter(|(_, (_, size))| *size > 0) {
        let height = (size as f64 / top * 100.0).max(if foot == 0 { least_height } else { 0.0 });
        _ = write!(path, "M{index}.1 {:.2}h.8v-{height:.2}h-.8z", 100.0 - foot as f64 / top * 100.0);
    }
    path
}

/// Round times on the given clock, with their labels. Midnight is labelled with its date.
pub fn ticks(range: TimeRange, clock: Clock, most: i64) -> Vec<(Time, String)> {
    const DAY: i64 = 86_400;
    let least = range.length().num_seconds() / most + 1;
    let steps = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
    let step = steps.into_iter().find(|step| *step >= least).unwrap_or((least + DAY - 1) / DAY * DAY);
    let first = clock.at(range.from()).naive_local().and_utc().timestamp().div_euclid(step);
    let walls =
        (first..first + most + 2).filter_map(|count| Some(DateTime::from_timestamp(count * step, 0)?.naive_utc()));
    let label = |wall: chrono::NaiveDateTime| {
        let pattern = if wall.time() == NaiveTime::MIN {
            "%a %-d %b"
        } else if step < 60 {
            "%T"
        } else {
            "%R"
        };
        Some((clock.instants(wall).earliest()?, wall.format(pattern).to_string()))
    };
    walls.filter_map(label).filter(|(time, _)| (range.from()..range.to()).contains(time)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hour(hour: i64) -> Time {
        Time::from_timestamp(hour * 3600, 0).unwrap()
    }

    fn buckets(counts: &[u64]) -> Vec<Bucket> {
        (0..)
            .zip(counts)
            .map(|(at, &count)| Bucket { start: hour(at), end: hour(at + 1), count, by_series: vec![] })
            .collect()
    }

    #[test]
    fn the_brush_starts_on_the_whole_spike() {
        let buckets = buckets(&[10, 12, 40, 9, 11, 60, 100, 70, 29, 28, 10, 9, 10]);
        let (range, tasks) = Brush::on_spike(&buckets).unwrap().selection(&buckets).unwrap();
        assert_eq!((range.from(), range.to(), tasks), (hour(5), hour(9), 259));
    }

    #[test]
    fn the_brush_keeps_its_width_at_the_edges_and_can_grow_leftwards() {
        let brush = Brush { anchor: 1, head: 2 };
        assert_eq!(
            [brush.moved(-5, 5).bars(), brush.moved(9, 5).bars(), brush.resized(-2, 5).bars()],
            [0..=1, 3..=4, 0..=1]
        );
    }

    #[test]
    fn ticks_are_round_and_name_the_new_day() {
        let labels: Vec<_> =
            ticks(TimeRange::new(hour(21), hour(27)).unwrap(), Clock::Utc, 4).into_iter().map(|tick| tick.1).collect();
        assert_eq!(labels, ["22:00", "Fri 2 Jan", "02:00"]);
    }
}
