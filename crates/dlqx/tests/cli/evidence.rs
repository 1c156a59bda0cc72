//! No verdict without evidence, and no count without its gaps.

use std::{
    fs::{self, File},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, SystemTime},
};

use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Site, cell,
    receiver::{Received, Receiver, ids},
    run,
    server::{Server, outcome, query},
    task, task_with, task_with_payload,
};

const CANARY: [&str; 4] = ["--canary", "10", "--watch", "1s"];

fn site_with(keys: &str, fate: impl Fn(&Received) -> Option<Value> + Send + Sync + 'static) -> (Site, Receiver) {
    let site = Site::new("");
    let worker = site.worker(fate);
    site.configure(&cell("a", &format!("url = 'dead', delivery_lag = '0s'{keys}"), &worker.destination()));
    site.add("part", (0..60).map(task));
    (site, worker)
}

fn payload(request: &Received) -> Value {
    serde_json::from_slice(&request.body).unwrap()
}

/// The plan, and the note of its canary once that has one.
async fn doubted_canary(server: &Server) -> (String, String) {
    let plan = server.preview(query(json!({}))).await;
    server.confirm_with(&plan, json!({"canary": 10, "watch_seconds": 0})).await;
    let replay = server.until(|replay| replay["note"].is_string()).await;
    assert_eq!(outcome(&replay), ("watching", [10, 0, 0, 0]));
    (plan["warnings"].to_string(), replay["note"].to_string())
}

#[tokio::test]
async fn a_canary_of_records_without_ids_says_that_it_cannot_recognise_their_returns() {
    let (site, _worker) = site_with("", |_| Some(json!({"id": null})));
    site.add("part", (0..60).map(|number| task_with(number, json!({"id": null}))));
    let (warnings, note) = doubted_canary(&Server::of(&site)).await;
    assert!(warnings.contains("cannot recognise a return of 60 tasks"), "{warnings}");
    assert!(note.contains("cannot recognise a return: 10 new deaths"), "{note}");
}

#[test]
fn a_return_that_keeps_its_old_time_of_death_halts_the_canary() {
    let (site, _worker) = site_with("", |request| {
        let number = payload(request)["n"].as_u64()? as usize;
        Some(json!({"dead_at": task(number)["dead_at"], "replay_id": request.header("dlqx-replay-id")}))
    });
    run(site.replay(&CANARY)).fails_with(&["R-1 is halted"]);
    assert_eq!(outcome(&site.history()[0]), ("halted", [10, 0, 0, 0]));
}

#[tokio::test]
async fn a_payload_is_known_again_with_its_keys_in_another_order() {
    let (site, _worker) =
        site_with("", |request| Some(json!({"id": request.header("idempotency-key"), "payload": payload(request)})));
    site.add("part", (0..60).map(|number| task_with_payload(number, &format!(r#"{{"z": 1, "n": {number}}}"#))));
    assert!(doubted_canary(&Server::of(&site)).await.1.contains("10 new deaths may be its tasks"));
}

#[tokio::test]
async fn a_death_under_a_new_id_with_a_canarys_payload_is_not_taken_for_good_news() {
    let (site, _worker) =
        site_with("", |request| Some(json!({"id": request.header("idempotency-key"), "payload": payload(request)})));
    assert!(doubted_canary(&Server::of(&site)).await.1.contains("10 new deaths may be its tasks"));
}

#[test]
fn other_tasks_that_die_meanwhile_do_not_hold_a_canary_up() {
    let (site, _worker) =
        site_with("", |request| Some(json!({"id": request.header("idempotency-key"), "payload": "other"})));
    assert_eq!(outcome(&run(site.replay(&CANARY)).json()), ("done", [60, 0, 0, 0]));
}

#[tokio::test]
async fn a_canary_cannot_be_judged_by_a_dump_or_a_declared_snapshot() {
    let job = |number: usize| json!({"jid": number.to_string(), "class": "Mail", "args": [number], "failed_at": 1_796_119_200});
    let (dump, _worker) = site_with("", |_| None);
    dump.add("part", (0..60).map(job));
    let (declared, _worker) = site_with(", snapshot = true", |_| None);
    let (exported, _worker) = site_with("", |_| None);
    exported.add("part", declared.tasks());
    for site in [&dump, &declared, &exported] {
        let (warnings, note) = doubted_canary(&Server::of(site)).await;
        assert!(
            warnings.contains("a is a snapshot") && note.contains("Cannot tell") && note.contains("snapshot"),
            "{note}"
        );
    }

    let (live, _worker) = site_with(", snapshot = false", |_| None);
    live.add("part", (0..60).map(job));
    assert_eq!(outcome(&run(live.replay(&CANARY)).json()), ("done", [60, 0, 0, 0]));
    let flagged = run(live.replay(&["--snapshot", "--dry-run", "--include-replayed"])).json();
    assert!(flagged["watch"]["blind_spot"].is_string());
}

#[test]
fn a_quiet_folder_passes_and_says_when_it_was_last_written() {
    let (site, _worker) = site_with("", |_| None);
    let written = SystemTime::UNIX_EPOCH + Duration::from_secs(1_700_000_000);
    File::options().write(true).open(site.path("dead/part")).unwrap().set_modified(written).unwrap();
    let note = "Canary passed: 0 of 10 died again. The source was last written 2023-11-14 22:13:20 UTC.";
    assert_eq!(run(site.replay(&CANARY)).json()["note"], note);
}

#[test]
fn the_lag_that_a_fresh_copy_suggests_can_be_overruled() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    let dead_at = Utc::now() - TimeDelta::minutes(30);
    site.add("copied", (0..20).map(|number| task_with(number, json!({"dead_at": dead_at}))));
    let replay = run(site.replay_now(&[&CANARY[..], &["--delivery-lag", "1s"]].concat())).json();
    assert!(replay["plan"]["watch"]["delivery_lag_seconds"].as_u64() >= Some(29 * 60));
    assert_eq!((outcome(&replay), &replay["delivery_lag_seconds"]), (("done", [20, 0, 0, 0]), &json!(1)));
}

#[test]
fn a_resumed_canary_with_nothing_to_send_gives_no_verdict_and_offers_what_is_still_dead() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let (site, worker) = site_with("", move |_| flag.load(SeqCst).then(|| json!({})));
    site.add("part", (0..10).map(task));
    run(site.replay(&CANARY)).fails_with(&["10 of 10 died again"]);
    is_broken.store(false, SeqCst);
    let resumed = run(site.steer("--resume", "R-1"));
    assert!(
        resumed.err.contains("Still dead: 10 that died again. To replay them, pass --left-of R-1."),
        "{}",
        resumed.err
    );
    assert_eq!(resumed.json()["note"], Value::Null);

    site.add("unrelated", [task(99)]);
    let rest =
        ["replay", "--config", "dlqx.toml", "--left-of", "R-1", "--yes", "--reason", "x", "--accept", "still-failing"];
    run(site.dlqx(&rest)).text();
    assert_eq!(worker.task_ids(), ids((0..10).chain(0..10)));
    assert_eq!(site.history()[1]["left"], json!({"died_again": 0, "never_sent": 0}));
}

#[test]
fn a_cancelled_replay_that_is_retried_says_what_it_never_sent() {
    let is_down = Arc::new(AtomicBool::new(true));
    let flag = is_down.clone();
    let receiver = Receiver::answering(move |_| (if flag.load(SeqCst) { 404 } else { 200 }, String::new()));
    let site = Site::new(&receiver.destination());
    site.add("part", (0..60).map(task));
    run(site.replay(&["--canary", "3"])).fails_with(&["could not be sent"]);
    run(site.steer("--cancel", "R-1")).text();
    is_down.store(false, SeqCst);
    let retried = run(site.steer("--retry", "R-1")).json();
    assert_eq!((outcome(&retried), &retried["left"]["never_sent"]), (("done", [3, 0, 0, 57]), &json!(57)));
    let offered =
        run(site.dlqx(&["replay", "--config", "dlqx.toml", "--left-of", "R-1", "--dry-run", "--json"])).json();
    assert_eq!(offered["to_send"], 57);
}

#[tokio::test]
async fn starting_now_twice_does_not_skip_the_canary() {
    let (site, _worker) = site_with("", |_| None);
    let server = Server::of(&site);
    let plan = server.post("plans", json!({"query": query(json!({})), "action": "delayed_resend"})).await;
    let delayed = json!({"delay_seconds": 3600, "jitter_seconds": 0, "canary": 10, "watch_seconds": 3600});
    assert_eq!(server.confirm_with(&plan, delayed).await["phase"], "delay");
    let start_now = async || server.try_post("replays/R-1/go-on", json!({"phase": "delay"})).await.0;
    assert_eq!([start_now().await, start_now().await], [200, 409]);
    assert_eq!(server.until(|replay| replay["state"] == "watching").await["sent"], 10);

    // As the command has always been sent: with no body.
    server.request(Method::POST, "api/v1/replays/R-1/go-on").send().await.unwrap().error_for_status().unwrap();
    assert_eq!(outcome(&server.ended(&json!({"id": "R-1"})).await), ("done", [60, 0, 0, 0]));
}

#[tokio::test]
async fn late_deaths_of_a_first_canary_do_not_halt_the_second_with_or_without_their_payloads() {
    for keeps_payload in [true, false] {
        let (site, worker) = site_with("", |_| None);
        let kill = |object: &str, requests: &[Received]| {
            let death = |request: &Received| {
                let payload = if keeps_payload { payload(request) } else { json!("gone") };
                let id = request.header("idempotency-key");
                task_with(0, json!({"id": id, "replay_id": "R-1", "payload": payload, "dead_at": Utc::now()}))
            };
            site.add(object, requests.iter().map(death));
        };
        let server = Server::of(&site);
        server.confirm_with(&server.preview(query(json!({}))).await, json!({"canary": 10, "watch_seconds": 8})).await;
        server.until(|replay| replay["state"] == "watching").await;
        let first = worker.received();
        kill("early", &first[..3]);
        server.until(|replay| replay["state"] == "halted").await;
        server.post("replays/R-1/resume", Value::Null).await;
        server.until(|replay| replay["state"] == "watching" || replay["note"].is_string()).await;
        kill("late", &first[3..]);
        let ended = server.until(|replay| replay["state"] == "done" || replay["state"] == "halted").await;
        assert_eq!((outcome(&ended), &ended["died_again_same"]), (("done", [60, 0, 0, 0]), &json!(10)));
    }
}

#[tokio::test]
async fn every_answer_of_a_scan_names_an_object_that_could_not_be_read() {
    let (site, _worker) = site_with("", |_| None);
    let server = Server::of(&site);
    let narrowed = query(json!({"workspace_id": "ws_1"}));
    let header_of = async |route: &str| {
        let body = if route.starts_with("tasks.") { json!({"query": narrowed}) } else { narrowed.clone() };
        let answer = server.request(Method::POST, &format!("api/v1/{route}")).json(&body).send().await.unwrap();
        answer.error_for_status().unwrap().headers().get("dlqx-gaps").map(|gaps| gaps.to_str().unwrap().to_owned())
    };
    assert_eq!(header_of("tasks.csv").await, None);
    fs::write(site.path("dead/cut.gz"), b"\x1f\x8b\x08\0\0\0").unwrap();
    for route in ["tasks.csv", "tasks.jsonl", "advice", "outliers"] {
        assert_eq!(header_of(route).await.as_deref(), Some("1 object unreadable"), "{route}");
    }
    assert_eq!(server.post("wording", narrowed.clone()).await["gaps"]["objects"], 1);
    for command in [&["advise"][..], &["tasks", "--csv"]] {
        assert!(run(site.on_day(command)).err.contains("1 object"), "{command:?}");
    }
}

#[test]
fn json_holds_no_character_that_could_steer_a_terminal() {
    let site = Site::new("");
    let event = "a\u{9b}31m\u{202e}b\u{7f}";
    site.add("part", [task_with(0, json!({"event": event}))]);
    let printed = run(site.on_day(&["summary", "--json"])).text();
    assert!(!printed.contains(['\u{9b}', '\u{202e}', '\u{7f}']));
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["patterns"][0]["top_event"], event);
}
