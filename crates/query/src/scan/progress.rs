use std::sync::{
    Arc, Mutex, MutexGuard,
    atomic::{AtomicU64, Ordering::Relaxed},
};

use dlqx_model::{ScanProgress, Summary};

type SummarySoFar = Arc<dyn Fn() -> Summary + Send + Sync>;

/// How far a scan has come. It can be read while the scan runs.
#[derive(Default)]
pub struct Progress {
    objects: AtomicU64,
    objects_done: AtomicU64,
    tables_done: Mutex<Vec<String>>,
    summary: Mutex<Option<SummarySoFar>>,
}

impl Progress {
    pub fn now(&self) -> ScanProgress {
        ScanProgress {
            objects: self.objects.load(Relaxed),
            objects_done: self.objects_done.load(Relaxed),
            cells_answered: lock(&self.tables_done).clone(),
        }
    }

    /// Blocks. Nothing unless the scan is one for a summary, and still under way.
    pub fn summary_so_far(&self) -> Option<Summary> {
        let make = lock(&self.summary).clone()?;
        let summary = make();
        // The end of the scan takes the counts away.
        lock(&self.summary).is_some().then_some(summary)
    }

    pub(crate) fn offer_summary(&self, so_far: impl Fn() -> Summary + Send + Sync + 'static) {
        *lock(&self.summary) = Some(Arc::new(so_far));
    }

    pub(super) fn add_listed(&self, objects: usize) {
        self.objects.fetch_add(objects as u64, Relaxed);
    }

    /// Some questions take two passes over their objects.
    pub(super) fn begin_pass(&self) {
        self.objects_done.store(0, Relaxed);
    }

    pub(super) fn add_done(&self, objects: usize) {
        self.objects_done.fetch_add(objects as u64, Relaxed);
    }

    pub(super) fn add_table_done(&self, cell: &str) {
        lock(&self.tables_done).push(cell.to_owned());
    }

    pub(super) fn end_pass(&self) {
        *lock(&self.summary) = None;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("nothing panics under this lock")
}
