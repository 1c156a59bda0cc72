//! Chooses the errors that a counting part keeps, to describe its patterns by.

use foldhash::HashMap;

use super::push;
use crate::scan::{
    counting_part::{Example, Kind, Row},
    segment::{Details, Segment},
};

/// Past this, a row makes do with its signature's latest error. Free text could otherwise take as much room as the rows.
const MOST_EXAMPLES: usize = 256;

/// `rows` come newest first, each with the hash of its error. Returns the examples, and each row's index into them.
pub(super) fn choose<'a>(
    rows: impl Iterator<Item = (&'a Row, &'a Details, u64)>,
    kinds: &[Kind],
    texts: &Segment,
) -> (Vec<Example>, Vec<u32>) {
    let mut examples = Vec::new();
    let mut by_error = HashMap::default();
    let mut by_signature = HashMap::default();
    let index_for = |(row, details, error): (&Row, &Details, u64)| {
        let signature = kinds[row.kind as usize].signature;
        *by_error.entry((signature, error)).or_insert_with(|| {
            if let Some(latest) = by_signature.get(&signature).filter(|_| examples.len() >= MOST_EXAMPLES) {
                return *latest;
            }
            let message = texts.arena[details.bounds.message_group as usize..details.bounds.message as usize].into();
            let index = push(&mut examples, Example { message, stack: texts.stacks[details.stack as usize].clone() });
            by_signature.entry(signature).or_insert(index);
            index
        })
    };
    let indices = rows.map(index_for).collect();
    examples.shrink_to_fit();
    (examples, indices)
}
