//! The work that outlives a request, and stopping it.

use std::{
    panic::AssertUnwindSafe,
    sync::{Arc, atomic::AtomicBool},
    time::Duration,
};

use dlqx_model::{Error, Result};
use futures::FutureExt;
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Explorer;

#[derive(Default)]
pub struct Background {
    /// One for each replay that this process is sending.
    pub runners: TaskTracker,
    /// Webhook deliveries, and passes over a queue.
    pub jobs: TaskTracker,
    pub stop: CancellationToken,
    /// Whether this process stays, as a server does and a command does not.
    pub is_resident: AtomicBool,
}

/// A panic becomes a failure like any other, so that it cannot end a loop unnoticed.
pub(super) fn caught<T>(work: impl Future<Output = Result<T>>) -> impl Future<Output = Result<T>> {
    let panicked = |_| Err(Error::unavailable("It met a bug in DLQ Explorer. Standard error has the details."));
    // Boxed: each future around it would hold a copy, and unoptimised they overflow the stack.
    AssertUnwindSafe(Box::pin(work)).catch_unwind().map(move |outcome| outcome.unwrap_or_else(panicked))
}

impl Explorer {
    /// Runs `round` again and again, however it ends, until the explorer is shut down or dropped.
    /// It is dropped at shutdown wherever it is, so it must have nothing to finish. `failure` words the log's line.
    pub(super) fn repeat<Round>(
        self: &Arc<Self>,
        pause: Duration,
        failure: String,
        round: impl Fn(Arc<Self>) -> Round + Send + 'static,
    ) where
        Round: Future<Output = Result<()>> + Send,
    {
        self.repeat_after(Duration::ZERO, pause, failure, round);
    }

    /// As `repeat`, with a wait before the first round.
    pub(super) fn repeat_after<Round>(
        self: &Arc<Self>,
        wait: Duration,
        pause: Duration,
        failure: String,
        round: impl Fn(Arc<Self>) -> Round + Send + 'static,
    ) where
        Round: Future<Output = Result<()>> + Send,
    {
        let weak = Arc::downgrade(self);
        tokio::spawn(self.background.stop.clone().run_until_cancelled_owned(async move {
            tokio::time::sleep(wait).await;
            while let Some(explorer) = weak.upgrade() {
                if let Err(error) = caught(round(explorer)).await {
                    tracing::warn!("{failure}: {error}");
                }
                tokio::time::sleep(pause).await;
            }
        }));
    }
    pub fn running_replays(&self) -> usize {
        self.background.runners.len()
    }

    /// Lets each running replay settle its window and stop, so that it resumes with nothing in doubt.
    pub async fn shut_down(&self) {
        self.background.stop.cancel();
        for tasks in [&self.background.runners, &self.background.jobs] {
            tasks.close();
            tasks.wait().await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Config;

    #[tokio::test]
    async fn a_loop_goes_on_after_a_round_that_panics() {
        let explorer = Arc::new(Explorer::new(Config::default()).unwrap());
        let (sender, mut rounds) = tokio::sync::mpsc::unbounded_channel();
        explorer.repeat(Duration::ZERO, String::new(), move |_| {
            let sender = sender.clone();
            async move {
                sender.send(()).unwrap();
                panic!("a bug");
            }
        });
        assert_eq!([rounds.recv().await, rounds.recv().await], [Some(()); 2]);
    }
}
