//! An answer in the making, which several threads fill at once.

use std::sync::{Mutex, MutexGuard};

use super::part::Part;

/// Each thread fills a clone of the blank one, and the clones are merged.
pub(crate) trait Fold: Clone + Send + Sync + 'static {
    /// Whether this part, which has no texts yet, must come with them. Otherwise it is visited as it is.
    fn needs_texts(&self, part: &Part) -> bool;
    fn visit(&mut self, part: &Part);
    fn merge(&mut self, other: Self);
}

pub(crate) struct Folds<F> {
    blank: F,
    clones: Vec<Mutex<Option<F>>>,
}

impl<F: Fold> Folds<F> {
    pub fn new(blank: F) -> Self {
        Self { blank, clones: (0..=rayon::current_num_threads()).map(|_| Mutex::default()).collect() }
    }

    pub fn needs_texts(&self, part: &Part) -> bool {
        self.blank.needs_texts(part)
    }

    /// Blocks.
    pub fn visit(&self, part: &Part) {
        // The threads outside the pool share the last.
        let mut own = lock(&self.clones[rayon::current_thread_index().unwrap_or(self.clones.len() - 1)]);
        own.get_or_insert_with(|| self.blank.clone()).visit(part);
    }

    pub fn so_far(&self) -> F {
        self.merged(|clone| clone.clone())
    }

    pub fn finish(&self) -> F {
        self.merged(Option::take)
    }

    fn merged(&self, get: impl Fn(&mut Option<F>) -> Option<F>) -> F {
        let merge = |mut all: F, other| {
            all.merge(other);
            all
        };
        self.clones.iter().filter_map(|clone| get(&mut lock(clone))).reduce(merge).unwrap_or_else(|| self.blank.clone())
    }
}

/// A panic under it ends the question that it belongs to.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
