//! Work that ends later. Starting it again drops what was under way, so a late answer never replaces a newer one.

use std::sync::Arc;

use dlqx_model::{Error, ErrorKind, Result, ScanProgress};
use futures::future::{AbortHandle, Either, abortable, select};
use gloo_timers::future::TimeoutFuture;
use leptos::{prelude::*, task::spawn_local};

use super::{api, browser};

const PROGRESS_EVERY_MS: u32 = 200;

/// One task at a time, which ends with the component that made it.
#[derive(Clone, Copy)]
pub struct Delay(StoredValue<Option<Abort>>);

struct Abort(AbortHandle);

impl Drop for Abort {
    fn drop(&mut self) {
        self.0.abort();
    }
}

impl Delay {
    pub fn new() -> Self {
        Self(StoredValue::new(None))
    }

    pub fn after(self, milliseconds: u32, action: impl FnOnce() + 'static) {
        self.start(async move {
            TimeoutFuture::new(milliseconds).await;
            action();
        });
    }

    pub fn every(self, milliseconds: u32, action: impl Fn() + 'static) {
        self.start(async move {
            loop {
                TimeoutFuture::new(milliseconds).await;
                action();
            }
        });
    }

    pub fn start(self, work: impl Future<Output = ()> + 'static) {
        let (work, handle) = abortable(work);
        self.0.try_set_value(Some(Abort(handle)));
        spawn_local(async move { _ = work.await });
    }

    pub fn stop(self) {
        self.0.try_set_value(None);
    }
}

/// An answer from the server. The last one stays on screen while the next loads.
pub struct Remote<T> {
    outcome: RwSignal<Option<Result<Arc<T>>>>,
    pub loading: RwSignal<bool>,
    /// Set once a scan has taken long enough to be worth showing.
    pub progress: RwSignal<Option<ScanProgress>>,
    scan_id: StoredValue<Option<String>>,
    work: Delay,
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Remote<T> {}

impl<T: Send + Sync + 'static> Remote<T> {
    pub fn new() -> Self {
        Self {
            outcome: RwSignal::new(None),
            loading: RwSignal::new(false),
            progress: RwSignal::new(None),
            scan_id: StoredValue::new(None),
            work: Delay::new(),
        }
    }

    pub fn value(self) -> Option<Arc<T>> {
        self.outcome.get()?.ok()
    }

    pub fn error(self) -> Option<Error> {
        self.outcome.get()?.err()
    }

    pub fn load(self, request: impl Future<Output = Result<T>> + 'static) {
        self.loading.set(true);
        self.progress.set(None);
        self.work.start(async move { self.settle(request.await) });
    }

    /// Loads a request that scans. It is given the scan's id, by which its progress is followed.
    pub fn scan<F: Future<Output = Result<T>> + 'static>(self, request: impl FnOnce(String) -> F) {
        let id = browser::random_id();
        self.scan_id.set_value(Some(id.clone()));
        let request = request(id.clone());
        let path = format!("scans/{id}");
        let follow = async move {
            loop {
                TimeoutFuture::new(PROGRESS_EVERY_MS).await;
                self.progress.set(Some(api::get::<Option<_>>(&path).await.ok().flatten().unwrap_or_default()));
            }
        };
        self.load(async move {
            let (Either::Left((result, _)) | Either::Right((result, _))) =
                select(Box::pin(request), Box::pin(follow)).await;
            result
        });
    }

    /// Of the last scan that was started.
    pub fn scan_id(self) -> Option<String> {
        self.scan_id.get_value()
    }

    /// Shows a part of the answer while the rest loads.
    pub fn show_meanwhile(self, part: T) {
        if self.loading.get_untracked() {
            self.outcome.set(Some(Ok(Arc::new(part))));
        }
    }

    pub fn cancel(self) {
        if !self.loading.get_untracked() {
            return;
        }
        // Not every transport tells the server that a request was dropped.
        if let Some(id) = self.scan_id.get_value() {
            spawn_local(async move { _ = api::delete(&format!("scans/{id}")).await });
        }
        self.fail(Error::new(
            ErrorKind::Cancelled,
            "The scan was cancelled. What it had read is kept, so a refresh carries on from there.",
        ));
    }

    pub fn fail(self, error: Error) {
        self.work.stop();
        self.settle(Err(error));
    }

    /// Forgets the last answer, where showing it would mislead.
    pub fn clear(self) {
        self.work.stop();
        self.outcome.set(None);
        self.loading.set(false);
    }

    fn settle(self, result: Result<T>) {
        self.outcome.set(Some(result.map(Arc::new)));
        self.loading.set(false);
        self.progress.set(None);
    }
}
