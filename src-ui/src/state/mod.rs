pub mod chart;
pub mod clock;
pub mod commands;
pub mod edit;
pub mod fields;
pub mod history;
pub mod link;
pub mod message;
pub mod pace;
pub mod parked;
pub mod rollout;
pub mod search;
pub mod stack;
pub mod tree;
pub mod view;
pub mod wording;

use dlqx_model::Pattern;

/// The new counts in the old order, so that a refresh moves no row. A pattern that is gone stays, at zero.
pub fn in_order_of(shown: &[Pattern], mut fresh: Vec<Pattern>) -> Vec<Pattern> {
    let updated = |old: &Pattern| match fresh.iter().position(|new| new.id == old.id) {
        Some(position) => fresh.remove(position),
        None => Pattern { count: 0, workspaces: 0, spark: Vec::new(), ..old.clone() },
    };
    let mut rows: Vec<_> = shown.iter().map(updated).collect();
    rows.extend(fresh);
    rows
}
