//! Callers that ask the same question about the same data at the same time share one pass. Nothing is kept after it.

use std::{
    collections::HashMap,
    hash::Hash,
    sync::{Arc, Mutex, Weak},
};

use dlqx_model::Result;
use tokio::sync::{OnceCell, OwnedMutexGuard};

pub(crate) struct SingleFlight<T>(Mutex<HashMap<u64, Weak<OnceCell<T>>>>);

impl<T> Default for SingleFlight<T> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<T: Clone> SingleFlight<T> {
    /// If the first caller gives up or fails, the next one's own `answer` runs.
    pub async fn join(&self, key: Option<u64>, answer: impl Future<Output = Result<T>>) -> Result<T> {
        let Some(key) = key else { return answer.await };
        let shared = {
            let mut all = self.0.lock().expect("nothing panics under this lock");
            all.retain(|_, shared| shared.strong_count() > 0);
            all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
                let shared = Arc::default();
                all.insert(key, Arc::downgrade(&shared));
                shared
            })
        };
        shared.get_or_try_init(|| answer).await.cloned()
    }
}

/// A lock for each key that is in use.
pub(crate) struct Turns<K>(Mutex<HashMap<K, Weak<tokio::sync::Mutex<()>>>>);

impl<K> Default for Turns<K> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Eq + Hash> Turns<K> {
    pub async fn take(&self, key: K) -> OwnedMutexGuard<()> {
        let lock = {
            let mut all = self.0.lock().expect("nothing panics under this lock");
            if all.len() == all.capacity() {
                all.retain(|_, lock| lock.strong_count() > 0);
            }
            all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
                let lock = Arc::default();
                all.insert(key, Arc::downgrade(&lock));
                lock
            })
        };
        lock.lock_owned().await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_equal_questions_that_overlap_share_an_answer() {
        let flights = SingleFlight::default();
        let ask = |key, answer| {
            flights.join(key, async move {
                tokio::task::yield_now().await;
                Ok(answer)
            })
        };
        let answers = tokio::try_join!(ask(Some(1), 'a'), ask(Some(1), 'b'), ask(Some(2), 'c'), ask(None, 'd'));
        assert_eq!((answers, ask(Some(1), 'e').await), (Ok(('a', 'a', 'c', 'd')), Ok('e')));
    }
}
