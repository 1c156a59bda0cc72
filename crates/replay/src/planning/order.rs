//! The order in which a plan's tasks are sent.

use std::{
    collections::{HashMap, VecDeque},
    hash::Hash,
};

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
    let mut queues: HashMap<i64, VecDeque<Routed>> = HashMap::new();
    for task in &tasks {
        if let Some(key) = task.order_key {
            queues.entry(key).or_default().push_back(*task);
        }
    }

    let by_key = in_turns(&tasks, |task| task.death.order_group_hash());
    let tasks: Vec<_> = by_key.into_iter().map(|index| tasks[index]).collect();
    let mut front = in_turns(&tasks, |task| (task.death.pattern, task.route));
    front.truncate(LARGEST_CANARY as usize);
    let mut is_in_front = vec![false; tasks.len()];
    for index in front.iter() {
        is_in_front[*index] = true;
    }
    let places = front.into_iter().chain((0..tasks.len()).filter(|index| !is_in_front[*index]));

    // Where order matters, a key keeps its places but fills them oldest first.
    let mut next_of = |task: Routed<'_>| queues.get_mut(&task.order_key?)?.pop_front();
    places.map(|index| next_of(tasks[index]).unwrap_or(tasks[index])).collect()
}

/// The indices of the first of each group, then of the second of each, and so on.
fn in_turns<'a, K: Eq + Hash>(tasks: &[Routed<'a>], group: impl Fn(&Routed<'a>) -> K) -> Vec<usize> {
    let mut taken: HashMap<K, usize> = HashMap::new();
    let mut next_turn = |task| *taken.entry(group(task)).and_modify(|turn| *turn += 1).or_default();
    let mut turns: Vec<_> = tasks.iter().enumerate().map(|(index, task)| (next_turn(task), index)).collect();
    turns.sort_unstable();
    turns.into_iter().map(|(_, index)| index).collect()
}
