//! What the collector takes for new, archived or gone, on a queue in memory and with a clock that the tests set.

mod checkpoints;
mod queue;

use std::sync::Arc;

use chrono::TimeDelta;
use dlqx_cell::{
    Cell, Cells,
    source::{Collect, Freshness},
};
use dlqx_collect::Collector;
use dlqx_connectors::archive::{Archive, ArchiveConfig};
use dlqx_journal::{Journal, Location};
use dlqx_model::{
    Clock,
    CollectAction::{self, Copy, Move, Restore},
    Collection, Filter, Query, Time,
};
use dlqx_query::{AllOpen, Engine, EngineOptions, Progress};
use dlqx_records::Mapping;
use queue::MemoryQueue;
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;

struct Rig {
    queue: MemoryQueue,
    cell: Arc<Cell>,
    collector: Collector,
    folder: TempDir,
}

impl Rig {
    async fn holding(bodies: &[&str], has_ids: bool) -> Self {
        let queue = MemoryQueue::default();
        queue.state().now = time("12:00:00");
        queue.state().has_ids = has_ids;
        for body in bodies {
            queue.put(body);
        }
        let folder = TempDir::new().unwrap();
        let config = ArchiveConfig { url: folder.path().join("archive").display().to_string(), ..Default::default() };
        std::fs::create_dir(&config.url).unwrap();
        let archive = Archive::new(config.clone()).unwrap();
        let mut source = config.source_on(archive.clone()).unwrap();
        source.mapping = Arc::new(Mapping::of_messages(&Default::default(), &[]).unwrap());
        source.abilities.collect = Some(Collect::new(Arc::new(queue.clone()), archive, None));
        source.knowledge.freshness = Freshness::LastCollection;
        source.abilities.remove = Some(Arc::new(queue.clone()));
        let cells = Arc::new(Cells::new([Cell::new("prod", "dead", source)]));
        let options = EngineOptions {
            masks: Default::default(),
            rules: Default::default(),
            statuses: Arc::new(AllOpen),
            cache_bytes: 1 << 20,
            disk_cache: None,
        };
        let read_by_clock = queue.clone();
        let collector = Collector {
            engine: Arc::new(Engine::new(cells.clone(), options)),
            journal: Journal::open(&Location::Sqlite(folder.path().join("journal.db"))).await.unwrap(),
            clock: Clock::reading(move || read_by_clock.state().now),
            stop: CancellationToken::new(),
        };
        Self { queue, cell: cells.get("prod", "dead").unwrap().clone(), collector, folder }
    }

    /// Each pass starts a minute after the last one ended.
    async fn pass(&self, action: CollectAction) -> Collection {
        let report = self.collector.run(&self.cell, action, Some("on-call".to_owned())).await.unwrap();
        self.queue.state().now += TimeDelta::minutes(1);
        report
    }

    /// Each archived task's id and time of death, by id.
    async fn archived(&self) -> Vec<(String, Time)> {
        let query = Query::new(self.cell.whole_scope().unwrap(), Filter::default());
        let (deaths, _) = self.collector.engine.select(&query, None, &Progress::default()).await.unwrap();
        let mut tasks = Vec::from_iter(deaths.iter().map(|death| (death.id().to_owned(), death.dead_at())));
        tasks.sort();
        tasks
    }
}

fn time(of_day: &str) -> Time {
    format!("2026-03-01T{of_day}Z").parse().unwrap()
}

#[tokio::test]
async fn identical_messages_each_get_a_record_dated_by_their_first_sight() {
    let rig = Rig::holding(&["same", "same"], false).await;
    assert_eq!(rig.pass(Copy).await.added, 2);
    assert_eq!(rig.pass(Copy).await.added, 0);
    rig.queue.put("same");
    assert_eq!(rig.pass(Copy).await.added, 1);

    let expected = [("same.1", "12:00:00"), ("same.2", "12:00:00"), ("same.3", "12:02:00")];
    assert_eq!(rig.archived().await, expected.map(|(id, at)| (id.to_owned(), time(at))));
    assert_eq!(rig.queue.bodies().len(), 3);
}

#[tokio::test]
async fn a_message_like_one_that_was_copied_and_then_moved_is_new() {
    let rig = Rig::holding(&["same"], false).await;
    rig.pass(Copy).await;
    let moved = rig.pass(Move).await;
    assert_eq!((moved.added, moved.removed), (0, 1));

    rig.queue.put("same");
    let copied = rig.pass(Copy).await;
    assert_eq!((copied.added, copied.possible_duplicates), (1, 0));
}

#[tokio::test]
async fn a_removal_that_did_not_take_leaves_a_possible_duplicate_only_where_there_are_no_ids() {
    for (has_ids, duplicates) in [(true, 0), (false, 1)] {
        let rig = Rig::holding(&["only"], has_ids).await;
        rig.queue.state().refuses_removal = true;
        assert_eq!(rig.pass(Move).await.incomplete.as_deref(), Some("The connection was lost."));

        rig.queue.state().refuses_removal = false;
        let again = rig.pass(Move).await;
        assert_eq!((again.added, again.possible_duplicates, again.removed), (duplicates, duplicates, 1));
    }
}

#[tokio::test]
async fn restored_messages_come_back_oldest_first_and_are_known_under_their_new_ids() {
    let rig = Rig::holding(&["older"], true).await;
    rig.pass(Move).await;
    rig.queue.put("newer");
    rig.pass(Move).await;

    assert_eq!(rig.pass(Restore).await.restored, 2);
    assert_eq!(rig.pass(Restore).await.restored, 0);
    assert_eq!(rig.queue.bodies(), ["older", "newer"]);
    let copied = rig.pass(Copy).await;
    assert_eq!((copied.seen, copied.added), (2, 0));
}

#[tokio::test]
async fn a_copy_stops_after_three_quarters_of_the_longest_hold_and_a_move_goes_on() {
    let rig = Rig::holding(&["a", "b", "c", "d", "e", "f"], true).await;
    rig.queue.state().time_to_receive = TimeDelta::from_std(queue::LONGEST_HOLD / 4).unwrap();

    let copied = rig.pass(Copy).await;
    assert_eq!(copied.seen, 4);
    assert!(copied.incomplete.unwrap().contains("too long to hold"));
    assert_eq!(rig.collector.journal.collected("prod", "dead").await.unwrap().until, None);

    let moved = rig.pass(Move).await;
    assert_eq!((moved.added, moved.removed, moved.incomplete), (2, 6, None));
    assert_eq!(rig.collector.journal.collected("prod", "dead").await.unwrap().until, Some(time("12:03:00")));
}

#[tokio::test]
async fn a_restore_says_when_a_record_cannot_be_read() {
    let rig = Rig::holding(&["whole"], true).await;
    rig.pass(Move).await;
    let archive = &rig.cell.source.abilities.collect.as_ref().unwrap().archive;
    archive.put("damaged.jsonl", b"{\"message\":".to_vec()).await.unwrap();
    let restored = rig.pass(Restore).await;
    assert_eq!(restored.restored, 1);
    assert!(restored.incomplete.unwrap().starts_with("1 record of the archive cannot be read"));
}
