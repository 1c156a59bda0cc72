use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tokio::{
    runtime::{Handle, RuntimeFlavor},
    sync::oneshot,
};

/// Runs `work` on the pool that has one thread a core, which keeps requests answerable during a scan.
pub async fn on_cpu<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    rayon::spawn_fifo(move || {
        // A scan that was cancelled leaves its queued work undone.
        if !sender.is_closed() {
            _ = sender.send(catch_unwind(AssertUnwindSafe(work)));
        }
    });
    receiver.await.expect("the pool answers while it is awaited").unwrap_or_else(|panic| resume_unwind(panic))
}

/// For long work on borrowed data. The executor's other tasks move to another thread meanwhile, if it has any.
pub fn in_place<T>(work: impl FnOnce() -> T) -> T {
    match Handle::current().runtime_flavor() {
        RuntimeFlavor::MultiThread => tokio::task::block_in_place(work),
        _ => work(),
    }
}
