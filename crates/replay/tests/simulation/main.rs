//! The real planner, runner and canary against seeded workers that fail, lag, drop ids and lose messages.

mod world;

use std::{sync::Arc, time::Duration};

use chrono::{TimeDelta, Utc};
use dlqx_cell::{Cell, Cells};
use dlqx_journal::{Journal, LazyJournal, Location};
use dlqx_model::{Clock, CollectAction, Collection, ConfirmRequest, Filter, Query, Replay, ReplayId};
use dlqx_query::{Engine, EngineOptions, Progress};
use dlqx_replay::{JournalStatuses, Replayer};
use futures::{StreamExt, stream};
use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use world::{Kind, WATCH_SECONDS, Worker, World};

const SEEDS_OF_A_KIND: u64 = 20;
const AT_ONCE: usize = 40;
const TASKS: usize = 30;
const CANARY: usize = 20;
/// At the default limit of 10%.
const MOST_RETURNS: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
enum End {
    Passed,
    Halted,
    Waits,
}

fn worker(seed: u64) -> Worker {
    let mut random = StdRng::seed_from_u64(seed);
    let mut one_of = |chances: &[f64]| *chances.choose(&mut random).unwrap();
    Worker {
        fails: one_of(&[0.0, 0.0, 0.1, 0.2, 0.5, 1.0]),
        loses: one_of(&[0.0, 0.3]),
        does_not_answer: one_of(&[0.0, 0.2]),
        drops_task_id: one_of(&[0.0, 0.5, 1.0]),
        drops_replay_id: one_of(&[0.0, 0.5, 1.0]),
        makes_up_ids: random.random(),
    }
}

/// Returns how the canary ended, and how many of its tasks really died.
async fn simulate(kind: Kind, seed: u64) -> (End, usize) {
    let world = World::new(kind, worker(seed), seed, TASKS);
    let folder = TempDir::new().unwrap();
    let journal = Arc::new(LazyJournal::new(Location::Sqlite(folder.path().join("journal.db"))));
    let cell = Cell::new("prod", "jobs", world.source());
    let query = Query::new(cell.whole_scope().unwrap(), Filter::default());
    let statuses = Arc::new(JournalStatuses::new(journal.clone()));
    let options = EngineOptions {
        masks: Default::default(),
        rules: Default::default(),
        statuses,
        cache_bytes: 1 << 20,
        disk_cache: None,
    };
    let journal = journal.open().await.unwrap();
    let engine = Arc::new(Engine::new(Arc::new(Cells::new([cell])), options));
    let replayer = Replayer { engine, journal: journal.clone(), clock: Clock::system() };

    let plan = replayer.preview(query.into(), &Progress::default()).await.unwrap();
    let usual = ConfirmRequest::new(&plan, "A simulation".parse().unwrap());
    let request = ConfirmRequest { canary: Some(CANARY as u32), watch_seconds: Some(WATCH_SECONDS), ..usual };
    let (id, lease) = journal.confirm(&plan, &request, "on-call").await.unwrap();
    let stop = CancellationToken::new();
    let following = async {
        collect_until_judged(journal, &world, id).await;
        stop.cancel();
    };
    tokio::join!(replayer.run(lease.unwrap(), stop.clone()), following).0.unwrap();

    let events = journal.replay_events(id).await.unwrap();
    let end = events.iter().find_map(|event| match &*event.action {
        "canary.passed" => Some(End::Passed),
        "replay.halted" => Some(End::Halted),
        _ => None,
    });
    let fates = &world.state().fates;
    assert!(end == Some(End::Passed) || fates.len() == CANARY, "{kind:?}, seed {seed}: more than the canary was sent");
    (end.unwrap_or(End::Waits), fates[..CANARY].iter().filter(|(_, died)| *died).count())
}

/// Until the replay stops, or two looks that saw past the end of its watch have left it waiting.
async fn collect_until_judged(journal: &Journal, world: &World, id: ReplayId) {
    let mut final_looks = Vec::new();
    while final_looks.len() <= 2 {
        let Replay { state, due_at, checked_at, .. } = journal.replay(id).await.unwrap();
        if !state.is_active() {
            return;
        }
        if due_at.is_some_and(|due_at| checked_at > Some(due_at + TimeDelta::milliseconds(1))) {
            final_looks.push(checked_at);
            final_looks.dedup();
        }
        collect(journal, world).await;
        tokio::time::sleep(Duration::from_millis(400)).await;
    }
}

async fn collect(journal: &Journal, world: &World) {
    let started_at = Utc::now();
    world.state().collected_at = started_at;
    let pass = Collection {
        action: CollectAction::Move,
        cell: "jobs".to_owned(),
        actor: None,
        started_at,
        seen: 0,
        added: 0,
        possible_duplicates: 0,
        removed: 0,
        restored: 0,
        archived_in_queue: None,
        expires_at: None,
        incomplete: None,
    };
    journal.record_collection("prod", &pass).await.unwrap();
}

#[tokio::test(flavor = "multi_thread")]
async fn a_canary_never_passes_over_its_limit_and_always_passes_when_all_is_well_and_can_be_seen() {
    let scenarios = Kind::ALL
        .into_iter()
        .flat_map(|kind| (0..SEEDS_OF_A_KIND).map(move |number| (kind, kind as u64 * 1000 + number)));
    let runs = stream::iter(scenarios)
        .map(async |(kind, seed)| (kind, seed, tokio::spawn(simulate(kind, seed)).await.unwrap()));
    let results: Vec<_> = runs.buffer_unordered(AT_ONCE).collect().await;

    for (kind, seed, (end, died)) in &results {
        let scenario = format!("{kind:?}, seed {seed}, {:?}: {died} died, and it {end:?}", worker(*seed));
        let should_pass = *died <= MOST_RETURNS && *kind != Kind::Snapshot;
        assert_eq!(*end == End::Passed, should_pass, "{scenario}");
    }
    for kind in Kind::ALL.into_iter().filter(|kind| *kind != Kind::Snapshot) {
        let ends: Vec<_> = results.iter().filter(|result| result.0 == kind).map(|(.., (end, _))| *end).collect();
        let count = |wanted| ends.iter().filter(|end| **end == wanted).count();
        println!("{kind:?}: {} passed, {} halted, {} wait", count(End::Passed), count(End::Halted), count(End::Waits));
        assert!((1..ends.len()).contains(&count(End::Passed)), "the seeds of {kind:?} try only one side");
    }
}
