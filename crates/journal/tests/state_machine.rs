//! Random operators, runners and crashes on two replays of the same tasks, against a real journal.

use std::collections::HashMap;

use chrono::Utc;
use dlqx_journal::{Ending, Journal, Lease, Location, Phase, PlannedTask, Report, Sending, Settled};
use dlqx_model::{ConfirmRequest, Control, Locator, Plan, Replay, ReplayId, ReplayState, TaskState};
use proptest::prelude::*;
use serde_json::json;
use sqlx::{AssertSqlSafe, Connection, Executor, PgConnection};

const TASKS: usize = 8;
const CANARY: u64 = 2;

#[derive(Clone, Debug)]
enum Move {
    Operator(Control),
    /// The runner's next step. If it sends, its tasks meet these fates.
    Step([Fate; 2]),
    Halt,
    Crash,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Confirmed,
    Refused,
    Unreachable,
    ArrivesUnanswered,
    Postponed,
}

fn moves() -> impl Strategy<Value = Vec<(usize, Move)>> {
    use Fate::*;
    let fate = prop::sample::select(
        &[Confirmed, Confirmed, Confirmed, Refused, Unreachable, ArrivesUnanswered, Postponed][..],
    );
    let one = prop_oneof![
        6 => prop::sample::select(&Control::ALL[..]).prop_map(Move::Operator),
        10 => [fate.clone(), fate].prop_map(Move::Step),
        1 => Just(Move::Halt),
        1 => Just(Move::Crash),
    ];
    prop::collection::vec((0..2usize, one), 0..60)
}

struct World {
    journal: Journal,
    replays: [Option<Run>; 2],
    plans: Vec<Plan>,
    /// How often each task has reached the destination.
    arrivals: HashMap<String, u32>,
}

struct Run {
    id: ReplayId,
    lease: Option<Lease>,
    window: Vec<Settled>,
    may_skip_canary: bool,
}

async fn freeze(journal: &Journal, number: usize) -> Plan {
    let none = json!({"values": 0, "count": 0});
    let all = TASKS;
    let mut plan = json!({
        "plan_id": number.to_string(), "frozen_at": Utc::now(), "action": "delayed_resend", "selected": all, "to_send": all,
        "query": {"environment": "prod", "cells": ["a"], "from": "2026-12-01T00:00:00Z", "to": "2026-12-02T00:00:00Z"},
        "other_events": none, "other_patterns": none, "gaps": dlqx_model::Gaps::default(), "watch": dlqx_model::Watch::default(),
    });
    for key in ["picked", "include_replayed", "edited"].iter() {
        plan[key] = json!(false);
    }
    for key in
        ["earlier_deaths", "already_replayed", "already_dismissed", "in_other_replay", "too_old", "workspaces"].iter()
    {
        plan[key] = json!(0);
    }
    for key in ["routes", "events", "patterns", "choices", "checks", "warnings", "changes"].iter() {
        plan[key] = json!([]);
    }
    let plan: Plan = serde_json::from_value(plan).unwrap();
    let tasks: Vec<(String, Locator)> =
        (0..TASKS).map(|n| (format!("{n}\0"), format!("a:{n}:0:part").parse().unwrap())).collect();
    let planned = tasks.iter().map(|(id, locator)| PlannedTask {
        locator: locator.clone(),
        record_bytes: 0,
        task_id: id,
        event: "a\0b",
        dead_at: Default::default(),
        death_key: id.replace('\0', ""),
        pattern: String::new(),
        fingerprint: 0,
        body: None,
        route: 0,
        order_key: None,
    });
    journal.freeze(&plan, planned, None).await.unwrap();
    plan
}

impl World {
    async fn play(&mut self, which: usize, one: Move) {
        let journal = &self.journal;
        let Some(run) = &mut self.replays[which] else {
            let request = ConfirmRequest::new(&self.plans[which], "why".parse().unwrap());
            let request = ConfirmRequest {
                canary: Some(CANARY as u32 * which as u32),
                delay_seconds: Some(which as u32),
                ..request
            };
            let (id, lease) = journal.confirm(&self.plans[which], &request, "someone").await.unwrap();
            self.replays[which] = Some(Run { id, lease, window: Vec::new(), may_skip_canary: false });
            return;
        };
        match (one, run.lease.take()) {
            (Move::Operator(control), lease) => {
                let before = journal.replay(run.id).await.unwrap();
                let done = journal.control(run.id, control, "someone").await;
                let ends_cancelling = control == Control::Resume && before.state == ReplayState::Interrupted;
                assert_eq!(
                    done.is_ok(),
                    before.controls.contains(&control) || ends_cancelling,
                    "{control:?} on {:?}",
                    before.state
                );
                run.may_skip_canary |= done.is_ok() && matches!(control, Control::GoOn | Control::Retry);
                let new = done.ok().flatten();
                assert!(lease.is_none() || new.is_none(), "two runners");
                run.lease = lease.or(new);
            }
            (_, None) => {}
            (Move::Crash, Some(lease)) => {
                run.window.clear();
                lease.release().await;
            }
            (Move::Halt, Some(lease)) => run.leave(journal, lease, Ending::Halt("why".into())).await,
            (Move::Step(fates), Some(lease)) => run.step(journal, lease, fates, &mut self.arrivals).await,
        }
    }

    async fn check(&self) {
        let mut holders = HashMap::<String, u32>::new();
        let mut explained = HashMap::<String, (u32, bool)>::new();
        for run in self.replays.iter().flatten() {
            let replay: Replay = self.journal.replay(run.id).await.unwrap();
            let tasks = self.journal.replay_tasks(run.id, None, None, 100).await.unwrap();
            let count = |state| tasks.iter().filter(|task| task.state == state).count() as u64;
            assert_eq!(
                (tasks.len(), replay.sent, replay.failed),
                (TASKS, count(TaskState::Sent), count(TaskState::Failed))
            );
            assert_eq!(replay.skipped, count(TaskState::Skipped));
            assert!(
                replay.settled() <= replay.planned && (replay.ended_at.is_none() || replay.settled() == replay.planned)
            );
            assert!(!replay.state.is_active() || run.lease.is_some());
            let holds = count(TaskState::Pending) + count(TaskState::InFlight);
            assert!(holds == 0 || (replay.ended_at.is_none() && replay.state != ReplayState::Halted));
            if replay.rollout.canary > 0 && replay.state == ReplayState::Running && !run.may_skip_canary {
                assert_eq!(replay.note.as_deref(), Some("passed"), "running without a verdict");
            }
            for task in tasks {
                *holders.entry(task.task_id.clone()).or_default() +=
                    u32::from(matches!(task.state, TaskState::Pending | TaskState::InFlight));
                let (sends, is_doubted) = explained.entry(task.task_id).or_default();
                *sends += u32::from(task.state == TaskState::Sent);
                *is_doubted |=
                    task.state == TaskState::InFlight || (task.possibly_duplicated && task.state != TaskState::Skipped);
            }
        }
        assert!(holders.values().all(|replays| *replays <= 1), "a task is claimed twice");
        for (id, (sends, is_doubted)) in explained {
            let arrivals = self.arrivals.get(&id).copied().unwrap_or(0);
            assert!(
                sends <= 1 && sends <= arrivals && (arrivals == sends || is_doubted),
                "{id}: {arrivals} arrivals, {sends} sends"
            );
        }
    }
}

impl Run {
    async fn leave(&mut self, journal: &Journal, lease: Lease, ending: Ending) {
        self.lease = journal.leave(lease, &std::mem::take(&mut self.window), ending).await.unwrap();
    }

    async fn step(&mut self, journal: &Journal, lease: Lease, fates: [Fate; 2], arrivals: &mut HashMap<String, u32>) {
        let (row, _) = journal.advance(&lease, &std::mem::take(&mut self.window), &[]).await.unwrap();
        let pending = journal.pending(&lease, 0, 2).await.unwrap();
        let report = match row.progress.stage.phase {
            _ if !row.progress.may_go_on() => return self.leave(journal, lease, Ending::Told).await,
            Phase::Running if pending.is_empty() => return self.leave(journal, lease, Ending::RanOutOfTasks).await,
            Phase::Scheduled => Some(Report::DelayOver),
            Phase::Canary if pending.is_empty() || row.sent_in_round() >= CANARY => {
                Some(Report::CanarySent { watch_until: Utc::now() })
            }
            Phase::Watching => Some(Report::CanaryPassed("passed".into())),
            Phase::Canary | Phase::Running => None,
        };
        if let Some(report) = report {
            journal.report(&lease, report).await.unwrap();
        } else {
            journal.advance(&lease, &[], &Vec::from_iter(pending.iter().map(|task| task.seq))).await.unwrap();
            for (task, fate) in pending.into_iter().zip(fates) {
                *arrivals.entry(task.death_key + "\0").or_default() +=
                    u32::from(matches!(fate, Fate::Confirmed | Fate::ArrivesUnanswered));
                let result = match fate {
                    Fate::Confirmed => Sending::Confirmed,
                    Fate::Postponed => Sending::Postponed,
                    _ => Sending::Failed { cause: "".into(), temporary: fate != Fate::Refused },
                };
                self.window.push(Settled {
                    seq: task.seq,
                    result,
                    doubted: task.doubted || fate == Fate::ArrivesUnanswered,
                    errored: false,
                    holds_back: None,
                });
            }
        }
        self.lease = Some(lease);
    }
}

async fn play_all(location: Location, moves: Vec<(usize, Move)>) {
    let journal = Journal::open(&location).await.unwrap();
    let plans = vec![freeze(&journal, 0).await, freeze(&journal, 1).await];
    let mut world = World { journal, replays: [None, None], plans, arrivals: HashMap::new() };
    for (which, one) in moves {
        world.play(which, one).await;
        world.check().await;
    }
}

async fn empty_schema() -> Location {
    let server = "postgres://dlqx@127.0.0.1:15432/postgres";
    let name = format!("t{}", rand::random::<u64>());
    let mut connection = PgConnection::connect(server).await.unwrap();
    connection.execute(AssertSqlSafe(format!("CREATE SCHEMA {name}"))).await.unwrap();
    format!("{server}?options=-csearch_path%3D{name}").try_into().unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_order_of_events_loses_a_task_hides_a_duplicate_or_skips_the_canary(moves in moves()) {
        let folder = tempfile::tempdir().unwrap();
        let location = Location::Sqlite(folder.path().join("a b?%20#é.db"));
        tokio::runtime::Runtime::new().unwrap().block_on(play_all(location, moves));
    }

    #[test]
    #[ignore = "needs scripts/services up"]
    fn nor_does_any_on_postgres(moves in moves()) {
        tokio::runtime::Runtime::new().unwrap().block_on(async { play_all(empty_schema().await, moves).await });
    }
}
