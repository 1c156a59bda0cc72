//! Numbers the names that a summary meets, so that counting a row is indexing and not hashing.

use dlqx_model::{Remainder, ValueCount};
use foldhash::{HashMap, HashSet};

use crate::scan::counting_part::Name;

/// The number of the empty name.
pub const NAMELESS: u32 = 0;

#[derive(Clone)]
pub struct Names {
    numbers: HashMap<u64, u32>,
    all: Vec<Name>,
}

impl Default for Names {
    fn default() -> Self {
        let mut names = Self { numbers: HashMap::default(), all: Vec::new() };
        names.number(&Name::new("".into()));
        names
    }
}

impl Names {
    pub fn number(&mut self, name: &Name) -> u32 {
        *self.numbers.entry(name.hash).or_insert_with(|| {
            self.all.push(name.clone());
            self.all.len() as u32 - 1
        })
    }

    /// Our number for each of these.
    pub fn numbers(&mut self, names: &[Name]) -> Vec<u32> {
        names.iter().map(|name| self.number(name)).collect()
    }

    pub fn all(&self) -> &[Name] {
        &self.all
    }

    pub fn rank(&self, counts: impl Iterator<Item = (u32, u64)>, most: usize) -> (Vec<ValueCount>, Remainder) {
        ValueCount::rank(counts.map(|(number, count)| (&*self.all[number as usize].text, count)), most)
    }
}

/// A bit for each number, once that takes less room than listing them.
#[derive(Clone, Default)]
pub struct NumberSet {
    bits: Vec<u64>,
    beyond: HashSet<u32>,
}

impl NumberSet {
    #[inline]
    pub fn insert(&mut self, number: u32) {
        match self.bits.get_mut(number as usize / 64) {
            Some(word) => *word |= 1 << (number % 64),
            None => self.insert_beyond(number),
        }
    }

    fn insert_beyond(&mut self, number: u32) {
        self.beyond.insert(number);
        if 4 * (self.bits.len() + self.beyond.len()) > number as usize / 64 && self.beyond.len() >= 16 {
            let largest = self.beyond.iter().max().copied().unwrap_or_default() as usize;
            self.bits.resize((largest / 64 + 1).next_power_of_two(), 0);
            for number in std::mem::take(&mut self.beyond) {
                self.insert(number);
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        let set_in = |(index, &word): (usize, &u64)| {
            let lowest_first = std::iter::successors(Some(word), |word| Some(word & word.wrapping_sub(1)));
            lowest_first.take_while(|word| *word != 0).map(move |word| index as u32 * 64 + word.trailing_zeros())
        };
        self.bits.iter().enumerate().flat_map(set_in).chain(self.beyond.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn a_set_holds_each_number_once(numbers in prop::collection::vec(prop_oneof![0..200u32, 0..50_000u32], 0..400)) {
            let mut set = NumberSet::default();
            for number in numbers.iter() { set.insert(*number); }
            let mut held = Vec::from_iter(set.iter());
            held.sort_unstable();
            prop_assert_eq!(held, Vec::from_iter(BTreeSet::from_iter(numbers)));
        }
    }
}
