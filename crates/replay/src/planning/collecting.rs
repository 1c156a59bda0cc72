//! Which of its queues a replay can copy while it watches. A task that dies again shows in no other way.

use dlqx_cell::{Cell, source::Collect};
use dlqx_model::{
    Error, Result, Watch,
    format::{count, plural},
};

/// A copy holds every message of its queue, and SQS lets 120,000 be held.
const DEEPEST: u64 = 100_000;
const LEAST_PAUSE_SECONDS: u32 = 2;
/// The pause grows with the depth, so that copying receives no more than this on average.
const MESSAGES_A_SECOND: u64 = 500;

pub(super) async fn plan(cells: Vec<&Cell>, watch: &mut Watch) {
    let mut messages = 0;
    for cell in cells {
        let Some(collect) = &cell.source.abilities.collect else { continue };
        match depth_if_copyable(cell, collect).await {
            Ok(depth) => {
                messages += depth;
                watch.collects.push(cell.name.to_string());
            }
            // A server moves it anyway.
            Err(_) if collect.move_every.is_some() => {}
            // The lines after the first are advice on collecting.
            Err(why) => watch.cannot_collect = why.message.lines().next().map(Into::into),
        }
    }
    if !watch.collects.is_empty() {
        watch.collect_every_seconds = LEAST_PAUSE_SECONDS.max((messages / MESSAGES_A_SECOND) as u32);
    }
}

async fn depth_if_copyable(cell: &Cell, collect: &Collect) -> Result<u64> {
    let depth = collect.queue.depth().await?;
    if depth.consumers > 0 {
        let consumers = plural(depth.consumers, "consumer");
        return Err(Error::conflict(format!("{} has {consumers}, whose messages cannot be seen.", cell.name)));
    }
    if depth.waiting > DEEPEST {
        let most = count(DEEPEST);
        return Err(Error::conflict(format!(
            "{} holds over {most} messages, too many to copy again and again.",
            cell.name
        )));
    }
    collect.queue.check_look_is_safe().await?;
    Ok(depth.waiting)
}
