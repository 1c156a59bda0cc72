//! The rows outside a time selection are only charted, which can be done for many at once.

use std::ops::Range;

use dlqx_model::time::Buckets;

use crate::scan::counting_part::Row;

/// The rows before the selection, in it and after it.
pub(super) fn split<'a>(rows: &'a [Row], selection: &Range<i64>) -> [&'a [Row]; 3] {
    let (before, rest) = rows.split_at(rows.partition_point(|row| row.dead_at < selection.start));
    let (selected, after) = rest.split_at(rest.partition_point(|row| row.dead_at < selection.end));
    [before, selected, after]
}

/// Hands over the latest row of each kind in each bucket, newest first, with the number of rows that it stands for.
pub(super) fn by_bucket_and_kind(mut rows: &[Row], buckets: Buckets, kinds: usize, mut visit: impl FnMut(&Row, u64)) {
    let mut counts = vec![0u32; kinds];
    let mut latest = Vec::new();
    while let Some(last) = rows.last() {
        let start = buckets.start(buckets.index(last.dead_at)).timestamp_micros();
        let (earlier, in_bucket) = rows.split_at(rows.partition_point(|row| row.dead_at < start));
        for row in in_bucket.iter().rev() {
            let count = &mut counts[row.kind as usize];
            if *count == 0 {
                latest.push(row);
            }
            *count += 1;
        }
        for row in latest.drain(..) {
            visit(row, std::mem::take(&mut counts[row.kind as usize]).into());
        }
        rows = earlier;
    }
}
