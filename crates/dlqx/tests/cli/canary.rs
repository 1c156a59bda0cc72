use std::{
    fs,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{
    Site, cell,
    receiver::{Received, Receiver, ids},
    run,
    server::{Server, outcome, query},
    task, task_with,
};

fn site_with(lag: &str, fate: impl Fn(&Received) -> Option<Value> + Send + Sync + 'static) -> (Site, Receiver) {
    let site = Site::new("");
    let worker = site.worker(fate);
    site.configure(&cell("a", &format!("url = 'dead'{lag}"), &worker.destination()));
    site.add("part", (0..60).map(task));
    (site, worker)
}

const AT_ONCE: &str = ", delivery_lag = '0s'";
const CANARY: [&str; 4] = ["--canary", "10", "--watch", "1s"];

async fn watching(site: &Site, watch_seconds: u32) -> (Server, Value) {
    let server = Server::of(site);
    let more = json!({"canary": 10, "watch_seconds": watch_seconds});
    server.confirm_with(&server.preview(query(json!({}))).await, more).await;
    let replay = server.until(|replay| replay["state"] != "canary").await;
    (server, replay)
}

#[test]
fn a_fixed_incident_goes_through_even_past_an_old_broken_record() {
    let (site, worker) = site_with(AT_ONCE, |_| None);
    site.add("broken", ["{oops"]);
    let replay = run(site.replay(&CANARY)).json();
    assert_eq!(
        (outcome(&replay), &replay["note"]),
        (("done", [60, 0, 0, 0]), &json!("Canary passed: 0 of 10 died again."))
    );
    assert_eq!(worker.task_ids(), ids(0..60));
}

#[test]
fn an_unfixed_one_halts_frees_the_rest_and_is_resumed_with_a_new_canary() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let (site, worker) = site_with(AT_ONCE, move |_| flag.load(SeqCst).then(|| json!({})));
    run(site.replay(&CANARY)).fails_with(&["Canary: 10 of 10 died again (limit 10%)", "R-1 is halted"]);
    assert_eq!(run(site.replay(&["--dry-run"])).json()["to_send"], 50);
    run(site.steer("--resume", "R-1")).fails_with(&["Canary: 10 of 10"]);
    assert_eq!(worker.received().len(), 20);

    is_broken.store(false, SeqCst);
    run(site.replay(&["--workspace", "ws_1", "--accept", "still-failing"])).text();
    let replay = run(site.steer("--resume", "R-1")).json();
    assert_eq!((outcome(&replay), &replay["died_again_same"]), (("done", [47, 0, 0, 13]), &json!(20)));
    assert_eq!(worker.task_ids(), ids(0..60));
}

#[test]
fn a_small_unfixed_pattern_is_sampled_and_does_not_hide_among_the_fixed() {
    let rare = json!({"error_type": "LockTimeoutError"});
    let again = rare.clone();
    let (site, worker) =
        site_with(AT_ONCE, move |request| request.task_id().starts_with("t-90").then(|| again.clone()));
    site.add("rare", (900..902).map(|number| task_with(number, rare.clone())));
    run(site.replay(&["--canary", "40", "--watch", "1s"])).fails_with(&["2 of 2 with LockTimeoutError died again"]);
    assert_eq!(worker.received().len(), 40);
}

#[test]
fn returns_without_a_task_id_are_known_by_the_replay_id() {
    let (site, _worker) = site_with(AT_ONCE, |request| {
        Some(json!({"id": null, "replay_id": request.header("dlqx-replay-id"), "payload": request.task_id()}))
    });
    run(site.replay(&CANARY)).fails_with(&["Canary: 10 of 10 died again"]);
}

#[tokio::test]
async fn an_archive_that_is_written_ten_minutes_late_is_waited_for_whether_or_not_it_says_so() {
    for lag in [", delivery_lag = '10m'", ""] {
        let (site, worker) = site_with(lag, |_| None);
        let late = json!({"error_type": "Other", "dead_at": Utc::now() - TimeDelta::minutes(10)});
        site.add("late", [task_with(999, late)]);
        let (server, replay) = watching(&site, 0).await;
        let due_in = replay["due_at"].as_str().unwrap().parse::<dlqx_model::Time>().unwrap() - Utc::now();
        assert!(replay["state"] == "watching" && due_in > TimeDelta::minutes(8), "{replay}");
        server.until(|later| later["checked_at"].as_str() > replay["checked_at"].as_str()).await;

        site.add(
            "delivered",
            worker.task_ids().iter().map(|id| task_with(0, json!({"id": id, "dead_at": Utc::now()}))),
        );
        assert_eq!(outcome(&server.until(|replay| replay["state"] != "watching").await), ("halted", [10, 0, 0, 0]));
    }
}

#[tokio::test]
async fn a_source_that_cannot_be_read_leaves_the_verdict_to_the_operator() {
    let damages: [fn(&std::path::Path); 3] = [
        |archive| _ = fs::rename(archive, archive.with_extension("away")),
        |archive| fs::write(archive.join("cut.gz"), b"\x1f\x8b\x08\0").unwrap(),
        |archive| fs::write(archive.join("garbled"), "{oops").unwrap(),
    ];
    for damage in damages {
        let site = Site::new("");
        let archive = site.path("dead");
        let is_first = AtomicBool::new(true);
        let worker = Receiver::answering(move |_| {
            is_first.swap(false, SeqCst).then(|| damage(&archive));
            (200, String::new())
        });
        site.configure(&cell("a", &format!("url = 'dead'{AT_ONCE}"), &worker.destination()));
        site.add("part", (0..60).map(task));
        let (server, _) = watching(&site, 0).await;
        let blind = server.until(|replay| replay["note"].is_string()).await;
        assert!(blind["note"].as_str().unwrap().starts_with("Cannot tell"), "{blind}");
        assert_eq!(outcome(&blind), ("watching", [10, 0, 0, 0]));

        let ended = server.ended(&server.post("replays/R-1/go-on", Value::Null).await).await;
        assert_eq!(outcome(&ended), ("done", [60, 0, 0, 0]));
        assert!(server.get("replays/R-1/events").await.to_string().contains("replay.go_on"));
    }
}

#[test]
fn a_canary_that_cannot_be_sent_does_not_pass() {
    let receiver = Receiver::answering(|_| (404, String::new()));
    let site = Site::new(&receiver.destination());
    site.add("part", (0..60).map(task));
    run(site.replay(&["--canary", "3"])).fails_with(&["Canary: 3 of 3 could not be sent"]);
}

#[test]
fn the_watch_time_follows_from_how_long_the_tasks_took_to_die() {
    let (site, _worker) = site_with("", |_| None);
    site.add("part", (0..60).map(|number| task_with(number, json!({"enqueued_at": "2026-12-01T09:58:00.100Z"}))));
    assert_eq!(run(site.replay(&["--dry-run"])).json()["watch"]["suggested_seconds"], 150);
}

#[test]
fn returns_halt_a_replay_that_has_no_canary() {
    let (site, worker) = site_with(AT_ONCE, |_| Some(json!({})));
    site.add("part", (0..2000).map(task));
    run(site.on_day(&["replay", "--yes", "--json", "--reason", "fixed", "--rate", "10"]))
        .fails_with(&["died again (limit 10%)"]);
    assert_eq!(outcome(&site.history()[0]), ("halted", [worker.received().len() as u64, 0, 0, 0]));
}
