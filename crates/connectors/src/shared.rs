use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, Weak},
};

/// One of a thing for all who ask with the same key, so that 500 queues do not make 500 connections.
pub struct Shared<T>(Mutex<BTreeMap<String, Weak<T>>>);

impl<T> Shared<T> {
    pub const fn new() -> Self {
        Self(Mutex::new(BTreeMap::new()))
    }

    /// The one that is in use under this key, or else `fresh`.
    pub fn share(&self, key: String, fresh: T) -> Arc<T> {
        let mut all = self.0.lock().expect("nothing panics under this lock");
        all.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            let fresh = Arc::new(fresh);
            all.insert(key, Arc::downgrade(&fresh));
            fresh
        })
    }
}
