//! Takes a confirmed plan through its phases, one journalled window at a time.

mod breaker;
mod canary;
mod closing;
mod collecting;
mod delivery;
mod outbox;
mod sending;
mod verdict;

use std::{mem::take, time::Duration};

use dlqx_journal::{Ending, Journal, Lease, Phase, ReplayRow, Report, Settled};
use dlqx_model::{Replay, Result};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{Replayer, returns::ReturnFinder};
use breaker::SendBreaker;
use collecting::Collecting;
use outbox::Outbox;

/// How soon a runner that is waiting notices an operator.
const POLL: Duration = Duration::from_millis(200);

struct Runner<'a> {
    replayer: &'a Replayer,
    journal: &'a Journal,
    lease: Lease,
    stop: CancellationToken,
    /// As it was when this runner began.
    replay: Replay,
    row: ReplayRow,
    outbox: Outbox<'a>,
    /// The last window, until the journal has it.
    settled: Vec<Settled>,
    /// When the next window's turn begins.
    next_turn: Instant,
    /// Cleared before the next window: the backlog that the replay waits for, or what an earlier runner noted.
    backlog_note: Option<String>,
    breaker: SendBreaker,
    return_finder: ReturnFinder,
    next_look: Instant,
    collecting: Collecting,
    /// The canary's watch ended with its tasks still waiting for a consumer.
    is_canary_untried: bool,
}

/// One step of a runner: nothing to go on, or why it lets go.
type Step = Result<Option<Ending>>;

impl Replayer {
    /// Returns when the replay has ended, paused or halted. After an error or `stop` it is interrupted, and can be resumed.
    pub async fn run(&self, lease: Lease, stop: CancellationToken) -> Result<()> {
        let journal = &self.journal;
        let replay = journal.replay(lease.replay()).await?;
        let row = journal.replay_row(&lease).await?;
        let outbox = Outbox::new(self, &replay).await?;
        // What an earlier runner sent may have died since.
        let first_look = if row.sent_in_round() > 0 { Duration::ZERO } else { breaker::LOOK_EVERY };
        let mut runner = Runner {
            replayer: self,
            journal,
            lease,
            stop,
            replay,
            backlog_note: row.progress.note.clone(),
            row,
            outbox,
            settled: Vec::new(),
            next_turn: Instant::now(),
            breaker: SendBreaker::default(),
            return_finder: ReturnFinder::new(),
            next_look: Instant::now() + first_look,
            collecting: Collecting::new(),
            is_canary_untried: false,
        };
        while !runner.stop.is_cancelled() {
            let Some(ending) = runner.step().await? else { continue };
            if runner.row.progress.rollout.remove_settled && !matches!(ending, Ending::Told) {
                runner.remove_settled().await?;
            }
            let Some(lease) = journal.leave(runner.lease, &take(&mut runner.settled), ending).await? else {
                return Ok(());
            };
            runner.row = journal.replay_row(&lease).await?;
            runner.lease = lease;
        }
        runner.flush().await
    }
}

impl Runner<'_> {
    async fn step(&mut self) -> Step {
        match self.row.progress.stage.phase {
            _ if !self.row.progress.may_go_on() => Ok(Some(Ending::Told)),
            Phase::Scheduled => self.wait_for_start().await,
            Phase::Canary => self.send_canary().await,
            Phase::Watching => self.watch_canary().await,
            Phase::Running if Instant::now() >= self.next_look => self.check_returns().await,
            Phase::Running => match self.send_window(u64::MAX).await? {
                Some(Ending::RanOutOfTasks) => self.watch_last_tasks().await,
                other => Ok(other),
            },
        }
    }

    async fn wait_for_start(&mut self) -> Step {
        // By the wall clock, which goes on while a laptop sleeps.
        match self.row.progress.due_at.and_then(|due| (due - self.replayer.clock.now()).to_std().ok()) {
            Some(left) => self.rest(left.min(Duration::from_secs(5))).await.map(drop)?,
            None => self.report(Report::DelayOver).await?,
        }
        Ok(None)
    }

    async fn flush(&mut self) -> Result<()> {
        if !self.settled.is_empty() {
            self.row = self.journal.advance(&self.lease, &take(&mut self.settled), &[]).await?.0;
        }
        Ok(())
    }

    async fn report(&mut self, report: Report) -> Result<()> {
        self.flush().await?;
        self.row = self.journal.report(&self.lease, report).await?;
        Ok(())
    }

    async fn note(&mut self, waiting_for: Option<String>) -> Result<()> {
        if waiting_for == self.row.progress.note { Ok(()) } else { self.report(Report::WaitingFor(waiting_for)).await }
    }

    /// False if an operator or a shutdown cut it short.
    async fn rest(&mut self, length: Duration) -> Result<bool> {
        let over = sleep(length);
        // What is confirmed should not look in flight for the length of the wait.
        self.flush().await?;
        if !self.row.progress.may_go_on() {
            return Ok(false);
        }
        tokio::select! {
            () = over => Ok(true),
            row = next_change(self.journal, &self.lease, &self.row, &self.stop) => {
                self.row = row?;
                Ok(false)
            }
        }
    }
}

/// Waits until an operator steers the replay, or the process is told to stop.
async fn next_change(
    journal: &Journal,
    lease: &Lease,
    known: &ReplayRow,
    stop: &CancellationToken,
) -> Result<ReplayRow> {
    loop {
        stop.run_until_cancelled(sleep(POLL)).await;
        let row = journal.replay_row(lease).await?;
        if stop.is_cancelled() || row.progress != known.progress {
            return Ok(row);
        }
    }
}
