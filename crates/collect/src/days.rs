//! Questions about all of a queue's archive, answered from the days that have changed.

use std::{collections::HashMap, time::Duration};

use chrono::TimeDelta;
use dlqx_cell::{Cell, source::Freshness};
use dlqx_journal::{Checkpoint, CollectedDay, DayCount, HandledSoFar, Journal};
use dlqx_model::{Filter, Gaps, Query, Result, Time, TimeRange, time::start_of};
use dlqx_query::Engine;

use crate::{ability_of, marks::valid_checkpoint};

/// A count of open tasks is made again after this, since objects may expire from an archive.
const COUNT_LASTS: TimeDelta = TimeDelta::days(1);
/// Days that are closer than this are counted in one scan.
const LONGEST_GAP: TimeDelta = TimeDelta::days(7);

/// The earliest time that a death since `from` may be filed under.
///
/// For a queue that may be days earlier, because a message that does not tell when it died is filed under its send.
pub async fn earliest_filing(journal: &Journal, cell: &Cell, from: Time) -> Result<Time> {
    if cell.source.knowledge.freshness != Freshness::LastCollection {
        return Ok(from);
    }
    let checkpoints = journal.checkpoints_of(&cell.environment, &cell.name);
    // The scan that follows reports an archive that cannot be listed.
    let Ok(Some(_)) = valid_checkpoint(ability_of(cell)?, &checkpoints).await else {
        return Ok(TimeRange::EVER.from());
    };
    let days = checkpoints.days().await?;
    // A day is noted just before it is written.
    let first = days.iter().find(|day| day.written_at >= from - TimeDelta::hours(1));
    Ok(first.map_or(from, |first| start_of(first.day).clamp(TimeRange::EVER.from(), from)))
}

/// The open tasks that the cell's archive holds.
pub async fn count_open_tasks(
    engine: &Engine,
    journal: Option<&Journal>,
    cell: &Cell,
    now: Time,
) -> Result<(u64, Gaps)> {
    let count_in =
        async |range| engine.open_tasks_by_day(&Query::new(cell.whole_scope()?.over(range), Filter::default())).await;
    let known = match journal {
        Some(journal) => known_days(journal, cell).await.ok().flatten().map(|known| (journal, known)),
        None => None,
    };
    let Some((journal, Known { checkpoint, days, handled, is_at_rest })) = known else {
        let (by_day, gaps) = count_in(TimeRange::EVER).await?;
        return Ok((by_day.values().sum(), gaps));
    };
    let holds = |count: &DayCount| {
        let may_have_fallen = count.handled.settling != handled.settling || now - count.at > COUNT_LASTS;
        count.handled.reopening == handled.reopening && (count.open == 0 || !may_have_fallen)
    };
    let mut open: HashMap<_, _> =
        days.iter().filter_map(|day| Some((day.day, day.counted.filter(holds)?.open))).collect();
    // Today is always among them, since a scan also tells what the queue holds besides.
    let mut stale = Vec::from_iter(days.iter().map(|day| day.day).filter(|day| !open.contains_key(day)));
    stale.push(now.date_naive());
    stale.sort_unstable();
    let checkpoints = journal.checkpoints_of(&cell.environment, &cell.name);
    let mut all_gaps = Gaps::default();
    for run in stale.chunk_by(|earlier, later| *later - *earlier <= LONGEST_GAP) {
        let range = TimeRange::new(start_of(run[0]), start_of(run[run.len() - 1]) + TimeDelta::days(1))?;
        let (by_day, gaps) = count_in(range).await?;
        let is_exact = gaps.unread().is_none() && !gaps.stale_statuses;
        for day in run {
            let count = DayCount { open: by_day.get(day).copied().unwrap_or(0), at: now, handled };
            open.insert(*day, count.open);
            if is_exact && is_at_rest {
                checkpoints.keep_count(*day, count, &checkpoint).await?;
            }
        }
        // Every scan tells of the queue, so it is enough to keep one that has missed something.
        if all_gaps.unread().is_none() && !all_gaps.stale_statuses {
            all_gaps = gaps;
        }
    }
    Ok((open.values().sum(), all_gaps))
}

struct Known {
    checkpoint: Checkpoint,
    days: Vec<CollectedDay>,
    handled: HandledSoFar,
    /// No pass was under way, so none can write without changing the checkpoint first.
    is_at_rest: bool,
}

/// Nothing unless the journal knows every day of the archive.
async fn known_days(journal: &Journal, cell: &Cell) -> Result<Option<Known>> {
    let checkpoints = journal.checkpoints_of(&cell.environment, &cell.name);
    let lock = journal.lock_for_collecting(&cell.environment, &cell.name, Duration::ZERO).await?;
    let checkpoint = valid_checkpoint(ability_of(cell)?, &checkpoints).await?;
    let Some(checkpoint) = checkpoint.filter(|checkpoint| checkpoint.cold_objects == 0) else { return Ok(None) };
    let (days, handled) = (checkpoints.days().await?, journal.handled_so_far(&cell.environment).await?);
    Ok(Some(Known { checkpoint, days, handled, is_at_rest: lock.is_some() }))
}
