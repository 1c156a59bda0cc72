//! The tasks with the smallest digests: a fair sample that is the same on every run, however the tasks are filed.

use std::collections::BTreeMap;

use crate::scan::counting_part::Row;

#[derive(Clone)]
pub(crate) struct Sample<T> {
    /// By digest, then by a number that keeps identical records apart.
    tasks: BTreeMap<(u64, u64), T>,
    size: usize,
    /// No digest from here on can get in.
    bound: u64,
    population: u64,
}

impl<T> Sample<T> {
    pub fn new(size: usize) -> Self {
        Self { tasks: BTreeMap::new(), size, bound: u64::MAX, population: 0 }
    }

    pub fn offer(&mut self, row: &Row, task: impl FnOnce() -> T) {
        self.population += 1;
        if row.digest < self.bound {
            self.keep((row.digest, self.population), task());
        }
    }

    /// A row whose digest reaches this cannot get in, and tells nothing new.
    pub fn bound(&self) -> u64 {
        self.bound
    }

    pub fn merge(&mut self, other: Self) {
        for ((digest, number), task) in other.tasks {
            self.keep((digest, self.population + number), task);
        }
        self.population += other.population;
    }

    pub fn tasks(&self) -> impl ExactSizeIterator<Item = &T> {
        self.tasks.values()
    }

    pub fn is_partial(&self) -> bool {
        self.population > self.size as u64
    }

    fn keep(&mut self, key: (u64, u64), task: T) {
        self.tasks.insert(key, task);
        if self.tasks.len() > self.size
            && let Some(((digest, _), _)) = self.tasks.pop_last()
        {
            self.bound = digest;
        }
    }
}
