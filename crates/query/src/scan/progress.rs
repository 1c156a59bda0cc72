use std::sync::{
    Mutex,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use dlqx_model::ScanProgress;

/// How far a scan has come. It can be read while the scan runs.
#[derive(Debug, Default)]
pub struct Progress {
    objects: AtomicU64,
    objects_done: AtomicU64,
    tables_done: Mutex<Vec<String>>,
}

impl Progress {
    pub fn now(&self) -> ScanProgress {
        ScanProgress {
            objects: self.objects.load(Relaxed),
            objects_done: self.objects_done.load(Relaxed),
            cells_answered: self.tables_done.lock().expect("nothing panics under this lock").clone(),
        }
    }

    pub(super) fn add_listed(&self, objects: usize) {
        self.objects.fetch_add(objects as u64, Relaxed);
    }

    pub(super) fn add_done(&self, objects: usize) {
        self.objects_done.fetch_add(objects as u64, Relaxed);
    }

    pub(super) fn add_table_done(&self, cell: &str) {
        self.tables_done.lock().expect("nothing panics under this lock").push(cell.to_owned());
    }
}
