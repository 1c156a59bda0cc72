//! Which deaths are sent, and in which order.

use std::collections::{HashMap, HashSet};

use dlqx_query::Death;

use crate::envelope::lane;

/// From deaths listed newest first: each task's latest, with the lanes taking turns and each lane oldest first.
///
/// Taking turns keeps one tenant from filling the workers while the others wait.
pub fn sending_order(deaths: &[Death]) -> Vec<&Death> {
    let mut tasks = HashSet::new();
    let latest: Vec<_> = deaths.iter().filter(|death| tasks.insert((&death.locator.cell, &death.id))).collect();
    let mut taken: HashMap<&str, usize> = HashMap::new();
    let mut next_turn = |death| *taken.entry(lane(death)).and_modify(|turn| *turn += 1).or_default();
    let mut turns: Vec<_> = latest.into_iter().rev().map(|death| (next_turn(death), death)).collect();
    turns.sort_by_key(|(turn, _)| *turn);
    turns.into_iter().map(|(_, death)| death).collect()
}
