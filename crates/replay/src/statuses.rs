//! Keeps the tasks' statuses and the patterns' corrections in step with the journal, which other processes write to as well.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use async_trait::async_trait;
use dlqx_journal::{Bookmark, Journal, LazyJournal};
use dlqx_model::{Action, Replay, ReplayId, ReplayState, Result, Time};
use dlqx_query::{Corrections, RETURN_HORIZON, StatusSource, Statuses};
use tokio::sync::Mutex;

/// Statuses that no question has needed for so long leave memory.
const KEPT_UNASKED: Duration = Duration::from_secs(15 * 60);

pub struct JournalStatuses {
    journal: Arc<LazyJournal>,
    environments: Mutex<HashMap<String, Environment>>,
    /// By environment, with the number of triage entries that they were read from.
    corrections: Mutex<HashMap<String, (i64, Arc<Corrections>)>>,
}

#[derive(Default)]
struct Environment {
    statuses: Statuses,
    read: HashMap<ReplayId, ReadSoFar>,
    /// When a question last needed half of what is held, or more.
    needed_at: Option<Instant>,
}

#[derive(Clone, Copy, Default)]
struct ReadSoFar {
    /// How many tasks the replay had sent, unless the read was cut short.
    sent: Option<u64>,
    bookmark: Bookmark,
    planned: u64,
}

impl JournalStatuses {
    pub fn new(journal: Arc<LazyJournal>) -> Self {
        Self { journal, environments: Mutex::default(), corrections: Mutex::default() }
    }

    /// Nothing if there are still `known` entries, or no journal.
    async fn changed_corrections(&self, environment: &str, known: i64) -> Result<Option<(i64, Arc<Corrections>)>> {
        let Some(journal) = self.journal.reachable().await? else { return Ok(None) };
        if journal.count_triage_entries(environment).await? == known {
            return Ok(None);
        }
        let entries = journal.triage_entries(Some(environment)).await?;
        Ok(Some((entries.len() as i64, Corrections::new(entries.iter().rev()).into())))
    }
}

#[async_trait]
impl StatusSource for JournalStatuses {
    async fn since(&self, environment: &str, earliest: Time) -> Result<Statuses> {
        let journal = self.journal.reachable().await;
        let mut environments = self.environments.lock().await;
        let known = environments.entry(environment.to_owned()).or_default();
        let updated = match journal {
            Ok(Some(journal)) => known.update(journal, environment, earliest).await,
            other => other.map(drop),
        };
        let mut statuses = known.statuses.clone();
        statuses.stale_because = updated.err().map(|error| error.message);
        Ok(statuses)
    }

    async fn corrections(&self, environment: &str) -> Arc<Corrections> {
        let known = self.corrections.lock().await.get(environment).cloned().unwrap_or_default();
        // A journal that is away is reported with the statuses.
        let Ok(Some(changed)) = self.changed_corrections(environment, known.0).await else { return known.1 };
        self.corrections.lock().await.insert(environment.to_owned(), changed.clone());
        changed.1
    }

    async fn archived_in_queue(&self, environment: &str, cell: &str) -> Result<u64> {
        let Some(journal) = self.journal.reachable().await? else { return Ok(0) };
        Ok(journal.collected(environment, cell).await?.archived_in_queue())
    }

    async fn start_of(&self, replay: ReplayId) -> Option<Time> {
        Some(self.journal.reachable().await.ok()??.replay(replay).await.ok()?.started_at)
    }
}

impl Environment {
    async fn update(&mut self, journal: &Journal, environment: &str, earliest: Time) -> Result<()> {
        let since = earliest.checked_sub_signed(RETURN_HORIZON).unwrap_or(Time::MIN_UTC);
        let replays = journal.active_since(environment, since).await?;
        // An index cannot forget anything, so it is read anew.
        let is_restored = |replay: &Replay| replay.state == ReplayState::Restored && self.read.contains_key(&replay.id);
        if replays.iter().any(is_restored) || self.is_mostly_unneeded(&replays) {
            *self = Environment::default();
        }
        for replay in replays.iter().filter(|replay| replay.state != ReplayState::Restored) {
            self.add(journal, replay).await?;
        }
        Ok(())
    }
    fn is_mostly_unneeded(&mut self, needed: &[Replay]) -> bool {
        let held: u64 = self.read.values().map(|read| read.planned).sum();
        if needed.iter().map(|replay| replay.planned).sum::<u64>() * 2 >= held {
            self.needed_at = Some(Instant::now());
        }
        self.needed_at.is_some_and(|at| at.elapsed() > KEPT_UNASKED)
    }

    async fn add(&mut self, journal: &Journal, replay: &Replay) -> Result<()> {
        // Noted first, so that a restore finds it even if this read is cut short.
        let read = self.read.entry(replay.id).or_default();
        if read.sent == Some(replay.sent) {
            return Ok(());
        }
        read.sent = None;
        read.planned = replay.planned;
        let reading = journal.handled_since(replay.id, &mut read.bookmark, |task| {
            let index = self.statuses.of_mut(&replay.plan.routes[task.route].cell);
            if replay.action == Action::Dismiss {
                index.add_dismissed(&task.task_id, task.dead_at);
            } else {
                index.add_sent(replay.id, &task.task_id, task.dead_at, task.at);
            }
        });
        reading.await?;
        read.sent = Some(replay.sent);
        Ok(())
    }
}
