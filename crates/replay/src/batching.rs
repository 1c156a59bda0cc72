//! Bounds the bytes that are read at once.

/// How many of the first items it takes to reach `bytes`, or all of them.
pub fn first_batch<T>(items: &[T], bytes: usize, size: impl Fn(&T) -> usize) -> usize {
    let mut held = 0;
    let has_room = |item: &&T| {
        let had_room = held < bytes;
        held += size(item);
        had_room
    };
    items.iter().take_while(has_room).count()
}
