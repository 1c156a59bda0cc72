//! Admits scans within the limits, and lets their callers follow and cancel them with a second request.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use chrono::TimeDelta;
use dlqx_model::{Error, ErrorKind, Gaps, Query, Result, Role, ScanProgress, format::duration};
use dlqx_query::Progress;
use tokio::sync::{Notify, Semaphore, SemaphorePermit};

use super::Explorer;
use crate::Actor;

/// An answer that has no field for its gaps, with them.
pub struct Scanned<T> {
    pub answer: T,
    pub gaps: Gaps,
}

/// The actor's name and their id for the scan, so that nobody can cancel another's.
type Key = (String, String);

pub struct Scans {
    followed: Mutex<HashMap<Key, Arc<Scan>>>,
    slots: Semaphore,
    most: usize,
    pub max_range: Option<TimeDelta>,
}

#[derive(Default)]
struct Scan {
    progress: Progress,
    cancel: Notify,
}

/// Holds its slot for as long as it lives, which ends early when a client hangs up.
pub struct Running<'a> {
    scans: &'a Scans,
    key: Option<Key>,
    scan: Arc<Scan>,
    _slot: SemaphorePermit<'a>,
}

impl Scans {
    pub fn new(most: usize, max_range: Option<TimeDelta>) -> Self {
        Self { followed: Mutex::default(), slots: Semaphore::new(most), most, max_range }
    }

    pub fn within_limit(&self, length: TimeDelta) -> TimeDelta {
        self.max_range.map_or(length, |limit| limit.min(length))
    }

    pub fn take_slot(&self) -> Result<SemaphorePermit<'_>> {
        let most = self.most;
        let busy = |_| {
            Error::new(
                ErrorKind::Busy,
                format!("The server is at its limit of {most} scans at once. Try again in a moment."),
            )
        };
        self.slots.try_acquire().map_err(busy)
    }

    fn followed(&self) -> MutexGuard<'_, HashMap<Key, Arc<Scan>>> {
        self.followed.lock().expect("nothing panics under this lock")
    }

    fn find(&self, actor: &Actor, id: &str) -> Option<Arc<Scan>> {
        self.followed().get(&(actor.name.clone(), id.to_owned())).cloned()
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
        if let Some(key) = &self.key {
            self.scans.followed().remove(key);
        }
    }
}

impl Explorer {
    /// The only way to a scan's progress, so that no query of a user's can skip the role or the limits.
    pub(super) fn start_scan(&self, actor: &Actor, role: Role, query: &Query) -> Result<Running<'_>> {
        let scans = &self.scans;
        let scope = &query.scope;
        self.policy.require(actor, role, scope.environment(), scope.cells())?;
        if let Some(limit) = scans.max_range.filter(|limit| scope.range().length() > *limit) {
            let limit = duration(limit.num_seconds());
            return Err(Error::invalid(format!(
                "The time range is longer than this server's limit of {limit}. Shorten it."
            )));
        }
        let slot = scans.take_slot()?;
        let key = query.scan_id.clone().map(|id| (actor.name.clone(), id));
        let scan = Arc::new(Scan::default());
        scans.followed().extend(key.clone().map(|key| (key, scan.clone())));
        Ok(Running { scans, key, scan, _slot: slot })
    }

    /// How far one of the actor's scans has come, if it is still running.
    pub fn scan_progress(&self, actor: &Actor, id: &str) -> Result<Option<ScanProgress>> {
        self.policy.visible_to(actor)?;
        Ok(self.scans.find(actor, id).map(|scan| scan.progress.now()))
    }

    /// What one of the actor's scans for a summary has counted so far, if it is still running.
    pub async fn summary_so_far(&self, actor: &Actor, id: &str) -> Result<Option<dlqx_model::Summary>> {
        self.policy.visible_to(actor)?;
        let Some(scan) = self.scans.find(actor, id) else { return Ok(None) };
        // Not on the pool, where it would wait behind the scan.
        let summary = tokio::task::spawn_blocking(move || scan.progress.summary_so_far()).await;
        summary.map_err(|error| Error::from_typed(ErrorKind::Unavailable, error))
    }

    pub fn cancel_scan(&self, actor: &Actor, id: &str) -> Result<()> {
        self.policy.visible_to(actor)?;
        if let Some(scan) = self.scans.find(actor, id) {
            scan.cancel.notify_one();
        }
        Ok(())
    }

    pub(crate) fn running_scans(&self) -> usize {
        self.scans.most - self.scans.slots.available_permits()
    }
}
