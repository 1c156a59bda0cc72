//! The order in which a plan's tasks are sent.

use std::{collections::HashMap, hash::Hash};

use dlqx_model::LARGEST_CANARY;

use super::Routed;

/// Each key's tasks in the order in which they were enqueued, with the keys taking turns, so that one tenant cannot
/// fill the workers. At the front the patterns take turns too, so that a canary of any size tries them all.
///
/// Returns indices into `tasks`, which it sorts.
pub fn sending_order(tasks: &mut [Routed]) -> Vec<u32> {
    tasks.reverse();
    tasks.sort_by_key(|Routed { death, .. }| {
        let offset = death.origin().offset;
        (death.enqueued_at().or_else(|| offset.is_none().then(|| death.dead_at())), offset)
    });
    // A record's timestamp is its producer's word, and only its offset tells what the consumer saw first.
    for places in groups(tasks, |task| position(task).map(|(partition, _)| partition)) {
        sort_within(tasks, &places, |task| position(task).map(|(_, offset)| offset));
    }

    let by_key = in_turns(tasks.iter().map(|task| task.death.order_group_hash()));
    let task = |index: &u32| &tasks[*index as usize];
    let mut front = in_turns(by_key.iter().map(task).map(|task| (task.death.pattern(), task.route)));
    front.truncate(LARGEST_CANARY as usize);
    let mut is_in_front = vec![false; tasks.len()];
    for turn in front.iter() {
        is_in_front[*turn as usize] = true;
    }
    let turns = front.into_iter().chain((0..tasks.len() as u32).filter(|turn| !is_in_front[*turn as usize]));
    let mut order: Vec<_> = turns.map(|turn| by_key[turn as usize]).collect();

    // Where order matters, a key keeps its places but fills them oldest first.
    for places in groups(&order, |index| ordered_key(task(index))) {
        sort_within(&mut order, &places, |index| *index);
    }
    order
}

#[derive(PartialEq, Eq, Hash)]
enum Partition<'a> {
    /// The one that it died in, by its topic and its number.
    Original(&'a str, &'a str),
    /// That of the dead-letter stream, by its cell and its name.
    DeadLetters(&'a str, &'a str),
}

fn position<'a>(Routed { death, .. }: &Routed<'a>) -> Option<(Partition<'a>, u64)> {
    let origin = death.origin();
    let original = origin.offset.filter(|_| !origin.partition.is_empty());
    let original = original.map(|offset| (Partition::Original(death.task_group(), &origin.partition), offset));
    original.or_else(|| {
        let position = origin.message.as_ref()?.stream_position?;
        let (partition, _) = death.object().rsplit_once('/').unwrap_or_default();
        Some((Partition::DeadLetters(death.cell(), partition), position))
    })
}

/// A stream's keys keep their order wherever they go.
fn ordered_key(task: &Routed) -> Option<i64> {
    let is_keyed_record = !task.death.message_group_id().is_empty() && position(task).is_some();
    task.order_key().or(is_keyed_record.then(|| task.death.order_group_hash() as i64))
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
fn in_turns<K: Eq + Hash>(groups: impl Iterator<Item = K>) -> Vec<u32> {
    let mut taken: HashMap<K, u32> = HashMap::new();
    let next_turn = |group| *taken.entry(group).and_modify(|turn| *turn += 1).or_default();
    let mut turns: Vec<_> = groups.map(next_turn).zip(0..).collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, index)| index).collect()
}
