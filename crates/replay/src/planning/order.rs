//! The order in which a plan's tasks are sent.

use std::{collections::HashMap, hash::Hash};

use dlqx_model::LARGEST_CANARY;

use super::Routed;

/// Each key's tasks in the order in which they were enqueued, with the keys taking turns, so that one tenant cannot
/// fill the workers. At the front the patterns take turns too, so that a canary of any size tries them all.
pub fn sending_order(mut tasks: Vec<Routed>) -> Vec<Routed> {
    tasks.reverse();
    tasks.sort_by_key(|Routed { death, .. }| {
        let offset = death.origin.offset;
        (death.enqueued_at.or(offset.is_none().then_some(death.dead_at)), offset)
    });
    // A record's timestamp is its producer's word, and only its offset tells what the consumer saw first.
    for places in groups(&tasks, |task| position(task).map(|(partition, _)| partition)) {
        sort_within(&mut tasks, &places, |task| position(task).map(|(_, offset)| offset));
    }

    let by_key = in_turns(&tasks, |task| task.death.order_group_hash());
    let turns: Vec<_> = by_key.iter().map(|index| tasks[*index]).collect();
    let mut front = in_turns(&turns, |task| (task.death.pattern, task.route));
    front.truncate(LARGEST_CANARY as usize);
    let mut is_in_front = vec![false; tasks.len()];
    for index in front.iter() {
        is_in_front[*index] = true;
    }
    let places = front.into_iter().chain((0..tasks.len()).filter(|index| !is_in_front[*index]));
    let mut order: Vec<_> = places.map(|turn| by_key[turn]).collect();

    // Where order matters, a key keeps its places but fills them oldest first.
    for places in groups(&order, |index| ordered_key(&tasks[*index])) {
        sort_within(&mut order, &places, |index| *index);
    }
    order.into_iter().map(|index| tasks[index]).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Partition<'a> {
    /// The one that it died in, by its topic and its number.
    Original(&'a str, &'a str),
    /// That of the dead-letter stream, by its cell and its name.
    DeadLetters(&'a str, &'a str),
}

fn position<'a>(Routed { death, .. }: &Routed<'a>) -> Option<(Partition<'a>, u64)> {
    let original = death.origin.offset.filter(|_| !death.origin.partition.is_empty());
    let original = original.map(|offset| (Partition::Original(&death.task_group, &death.origin.partition), offset));
    original.or_else(|| {
        let (partition, _) = death.locator.object.rsplit_once('/').unwrap_or_default();
        Some((Partition::DeadLetters(&death.locator.cell, partition), death.origin.message.as_ref()?.stream_position?))
    })
}

/// A stream's keys keep their order wherever they go.
fn ordered_key(task: &Routed) -> Option<i64> {
    let is_keyed_record = !task.death.message_group_id.is_empty() && position(task).is_some();
    task.order_key.or(is_keyed_record.then(|| task.death.order_group_hash() as i64))
}

/// The places of the items that share a key, for each key.
fn groups<T, K: Eq + Hash>(items: &[T], key: impl Fn(&T) -> Option<K>) -> Vec<Vec<usize>> {
    let mut groups: HashMap<K, Vec<usize>> = HashMap::new();
    for (place, item) in items.iter().enumerate() {
        if let Some(key) = key(item) {
            groups.entry(key).or_default().push(place);
        }
    }
    groups.into_values().collect()
}

/// Sorts the items at these places among themselves.
fn sort_within<T: Copy, K: Ord>(items: &mut [T], places: &[usize], rank: impl Fn(&T) -> K) {
    let mut sorted: Vec<_> = places.iter().map(|place| items[*place]).collect();
    sorted.sort_by_key(rank);
    for (place, item) in places.iter().zip(sorted) {
        items[*place] = item;
    }
}

/// The indices of the first of each group, then of the second of each, and so on.
fn in_turns<'a, K: Eq + Hash>(tasks: &[Routed<'a>], group: impl Fn(&Routed<'a>) -> K) -> Vec<usize> {
    let mut taken: HashMap<K, usize> = HashMap::new();
    let mut next_turn = |task| *taken.entry(group(task)).and_modify(|turn| *turn += 1).or_default();
    let mut turns: Vec<_> = tasks.iter().enumerate().map(|(index, task)| (next_turn(task), index)).collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, index)| index).collect()
}
