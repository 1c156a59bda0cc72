//! Keeps the engine's marks in step with the journal, which other processes write to as well.

use std::{collections::HashMap, sync::Arc};

use dlqx_journal::Bookmark;
use dlqx_model::{Action, Replay, ReplayId, ReplayState, Result, Scope};
use dlqx_query::{Marks, RETURN_HORIZON};
use tokio::sync::Mutex;

use crate::Replayer;

#[derive(Default)]
pub struct Statuses(Mutex<HashMap<String, Environment>>);

#[derive(Default)]
struct Environment {
    cells: HashMap<String, Arc<Marks>>,
    /// With how many tasks each had sent when it was read.
    read: HashMap<ReplayId, (u64, Bookmark)>,
}

impl Statuses {
    /// Returns the environment's replays that can bear on the scope's deaths.
    pub async fn update(&self, replayer: &Replayer, scope: &Scope) -> Result<Vec<Replay>> {
        let mut environments = self.0.lock().await;
        let known = environments.entry(scope.environment().to_owned()).or_default();
        let since = scope.range().widened(RETURN_HORIZON).from();
        let replays = replayer.journal.active_since(scope.environment(), since).await?;
        if replays.iter().any(|replay| replay.state == ReplayState::Restored && known.read.contains_key(&replay.id)) {
            known.read.clear();
            known.cells.values_mut().for_each(|marks| *marks = Arc::default());
        }
        for replay in replays.iter().filter(|replay| replay.state != ReplayState::Restored) {
            known.add(replayer, replay).await?;
        }
        known
            .cells
            .iter()
            .for_each(|(cell, marks)| replayer.engine.set_marks(scope.environment(), cell, marks.clone()));
        Ok(replays)
    }
}

impl Environment {
    async fn add(&mut self, replayer: &Replayer, replay: &Replay) -> Result<()> {
        let mut bookmark = match self.read.get(&replay.id) {
            Some((sent, _)) if *sent == replay.sent => return Ok(()),
            read => read.map(|(_, bookmark)| *bookmark).unwrap_or_default(),
        };
        replay.plan.cells().into_iter().for_each(|cell| _ = self.cells.entry(cell).or_default());
        // Noted first, so that a restore finds it even if this read is cut short.
        self.read.insert(replay.id, (u64::MAX, bookmark));
        let reading = replayer.journal.handled_since(replay.id, &mut bookmark, |task| {
            let Some(marks) = self.cells.get_mut(&replay.plan.routes[task.route].cell).map(Arc::make_mut) else {
                return;
            };
            match replay.action {
                Action::Dismiss => marks.add_dismissed(&task.task_id, task.dead_at),
                _ => marks.add_sent(replay.id, &task.task_id, task.dead_at, task.at),
            }
        });
        reading.await?;
        self.read.insert(replay.id, (replay.sent, bookmark));
        Ok(())
    }
}
