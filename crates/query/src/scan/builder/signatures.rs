//! Gives each row the signature of its error.

use dlqx_patterns::{PatternId, Signature, SplitValues};
use dlqx_records::{Field, Record};
use foldhash::HashMap;

use super::{Builder, Reader, push};
use crate::scan::errors::StackKey;

#[derive(Default)]
pub(super) struct Signatures {
    /// By the pattern's id and its `p1` id.
    indices: HashMap<(PatternId, PatternId, SplitValues), u32>,
    /// By the hash of the error, where that alone decides. It spares most rows the cache that all threads share.
    by_error: HashMap<u64, u32>,
    scrubbed: String,
}

impl Builder<'_> {
    /// Returns the signature's index and the error's hash.
    ///
    /// `message` and `stack` are those of the record that is shown. A split goes by that, or ids would give masked values away.
    pub(super) fn signature(&mut self, [stored, whole, shown]: [&Record; 3], message: &str, stack: u32) -> (u32, u64) {
        let Reader { errors, corrections, .. } = self.reader;
        let Signatures { indices, by_error, scrubbed } = &mut self.indices.signatures;
        let stack = &self.segment.stacks[stack as usize];
        let split_values = corrections.split_values(message, || stack.with(message));
        let is_masked = !std::ptr::eq(whole, shown);
        let unmasked =
            is_masked.then(|| (whole.text(Field::ErrorMessage), errors.stack(&StackKey::of(whole), whole).0));
        let (message, stack) = unmasked.as_ref().map_or((message, stack), |(message, stack)| (message, stack));
        let error_type = whole.text(Field::ErrorType);
        let error = errors.error(&error_type, message, stack, scrubbed);

        let is_read_as_stored = std::ptr::eq(stored, whole) && !stored.json(Field::Stack).starts_with(['[', '{']);
        let is_plain = is_read_as_stored && split_values.is_empty();
        if is_plain && let Some(index) = by_error.get(&error.hash) {
            return (*index, error.hash);
        }
        let judged = errors.judge(&error);
        let p1 = if is_read_as_stored { judged.p1 } else { errors.p1_of_stored(stored) };
        let index = *indices.entry((judged.key.id, p1, split_values)).or_insert_with_key(|(.., split_values)| {
            let shape = judged.shape.clone();
            let signature = Signature { key: judged.key, p1, shape, split_values: split_values.clone() };
            push(&mut self.counting.signatures, signature)
        });
        by_error.extend(is_plain.then_some((error.hash, index)));
        (index, error.hash)
    }
}
