//! Takes a confirmed plan through its phases, one journalled window at a time.

mod breaker;
mod canary;
mod delivery;
mod outbox;
mod sending;

use std::{mem::take, time::Duration};

use chrono::Utc;
use dlqx_journal::{Ending, Journal, Lease, Orders, Phase, Report, Settled};
use dlqx_model::{Replay, Result};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use crate::{Replayer, returns::Lookout};
use breaker::SendBreaker;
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
    orders: Orders,
    outbox: Outbox<'a>,
    /// The last window, until the journal has it.
    settled: Vec<Settled>,
    /// When the next window's turn begins.
    next_turn: Instant,
    breaker: SendBreaker,
    lookout: Lookout,
    next_look: Instant,
}

/// One step of a runner: nothing to go on, or why it lets go.
type Step = Result<Option<Ending>>;

impl Replayer {
    /// Returns when the replay has ended, paused or halted. After an error or `stop` it is interrupted, and can be resumed.
    pub async fn run(&self, lease: Lease, stop: CancellationToken) -> Result<()> {
        let journal = &self.journal;
        let (replay, orders) = (journal.replay(lease.replay()).await?, journal.orders(&lease).await?);
        let outbox = Outbox::new(self, &replay, journal.edited_body(&lease).await?).await?;
        // What an earlier runner sent may have died since.
        let first_look = if orders.sent_in_round() > 0 { Duration::ZERO } else { breaker::LOOK_EVERY };
        let mut runner = Runner {
            replayer: self,
            journal,
            lease,
            stop,
            replay,
            orders,
            outbox,
            settled: Vec::new(),
            next_turn: Instant::now(),
            breaker: SendBreaker::default(),
            lookout: Lookout::new(),
            next_look: Instant::now() + first_look,
        };
        while !runner.stop.is_cancelled() {
            let Some(ending) = runner.step().await? else { continue };
            let Some(lease) = journal.leave(runner.lease, &take(&mut runner.settled), ending).await? else {
                return Ok(());
            };
            runner.orders = journal.orders(&lease).await?;
            runner.lease = lease;
        }
        runner.flush().await
    }
}

impl Runner<'_> {
    async fn step(&mut self) -> Step {
        match self.orders.course.stage.phase {
            _ if !self.orders.course.may_go_on() => Ok(Some(Ending::Told)),
            Phase::Scheduled => self.wait_for_start().await,
            Phase::Canary => self.send_canary().await,
            Phase::Watching => self.watch_canary().await,
            Phase::Running if Instant::now() >= self.next_look => self.check_returns().await,
            Phase::Running => self.send_window(u64::MAX).await,
        }
    }

    async fn wait_for_start(&mut self) -> Step {
        // By the wall clock, which goes on while a laptop sleeps.
        match self.orders.course.due_at.and_then(|due| (due - Utc::now()).to_std().ok()) {
            Some(left) => self.rest(left.min(Duration::from_secs(5))).await.map(drop)?,
            None => self.report(Report::DelayOver).await?,
        }
        Ok(None)
    }

    async fn flush(&mut self) -> Result<()> {
        if !self.settled.is_empty() {
            self.orders = self.journal.advance(&self.lease, &take(&mut self.settled), &[]).await?.0;
        }
        Ok(())
    }

    async fn report(&mut self, report: Report) -> Result<()> {
        self.flush().await?;
        self.orders = self.journal.report(&self.lease, report).await?;
        Ok(())
    }

    async fn note(&mut self, waiting_for: Option<String>) -> Result<()> {
        if waiting_for == self.orders.course.note { Ok(()) } else { self.report(Report::WaitingFor(waiting_for)).await }
    }

    /// False if an operator or a shutdown cut it short.
    async fn rest(&mut self, length: Duration) -> Result<bool> {
        let over = sleep(length);
        // What is confirmed should not look in flight for the length of the wait.
        self.flush().await?;
        if !self.orders.course.may_go_on() {
            return Ok(false);
        }
        tokio::select! {
            () = over => Ok(true),
            orders = new_orders(self.journal, &self.lease, &self.orders, &self.stop) => orders.map(|orders| self.orders = orders).map(|()| false),
        }
    }
}

/// Waits until an operator changes the course, or the process is told to stop.
async fn new_orders(journal: &Journal, lease: &Lease, known: &Orders, stop: &CancellationToken) -> Result<Orders> {
    loop {
        stop.run_until_cancelled(sleep(POLL)).await;
        let orders = journal.orders(lease).await?;
        if stop.is_cancelled() || orders.course != known.course {
            return Ok(orders);
        }
    }
}
