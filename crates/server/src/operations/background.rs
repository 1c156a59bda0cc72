//! The work that outlives a request, and stopping it.

use tokio_util::{sync::CancellationToken, task::TaskTracker};

use super::Explorer;

#[derive(Default)]
pub struct Background {
    /// One for each replay that this process is sending.
    pub runners: TaskTracker,
    /// Webhook deliveries, and passes over a queue.
    pub jobs: TaskTracker,
    pub stop: CancellationToken,
}

impl Background {
    /// For a loop that has nothing to finish: it is dropped at shutdown, wherever it is.
    pub fn run_until_stopped(&self, work: impl Future<Output = ()> + Send + 'static) {
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(work));
    }
}

impl Explorer {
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
