//! The scans that are running, so that their callers can follow and cancel them with a second request.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use dlqx_model::{Error, ErrorKind, Result, ScanProgress};
use dlqx_query::Progress;
use tokio::sync::Notify;

use super::Explorer;

#[derive(Default)]
pub struct Scans(Mutex<HashMap<String, Arc<Scan>>>);

#[derive(Default)]
struct Scan {
    progress: Progress,
    cancel: Notify,
}

/// Listed for as long as it lives, which ends early when a client hangs up.
pub struct Running<'a> {
    scans: &'a Scans,
    id: Option<String>,
    scan: Arc<Scan>,
}

impl Scans {
    pub fn start(&self, id: Option<String>) -> Running<'_> {
        let scan = Arc::new(Scan::default());
        if let Some(id) = &id {
            self.by_id().insert(id.clone(), scan.clone());
        }
        Running { scans: self, id, scan }
    }

    fn by_id(&self) -> MutexGuard<'_, HashMap<String, Arc<Scan>>> {
        self.0.lock().expect("nothing panics under this lock")
    }
}

impl Running<'_> {
    pub fn progress(&self) -> &Progress {
        &self.scan.progress
    }

    pub async fn unless_cancelled<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            result = work => result,
            () = self.scan.cancel.notified() => Err(Error::new(ErrorKind::Cancelled, "The scan was cancelled.")),
        }
    }
}

impl Drop for Running<'_> {
    fn drop(&mut self) {
        if let Some(id) = &self.id {
            self.scans.by_id().remove(id);
        }
    }
}

impl Explorer {
    /// Nothing when no such scan is running.
    pub fn scan_progress(&self, id: &str) -> Option<ScanProgress> {
        self.scans.by_id().get(id).map(|scan| scan.progress.now())
    }

    pub fn cancel_scan(&self, id: &str) {
        if let Some(scan) = self.scans.by_id().get(id) {
            scan.cancel.notify_one();
        }
    }
}
