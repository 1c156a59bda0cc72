use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use dlqx_model::Time;
use serde_json::{Value, json};

use crate::support::{
    Site,
    receiver::{Receiver, ids},
    run,
    server::{Server, outcome, query},
    task,
};

fn site_with(tasks: usize, receiver: &Receiver) -> Site {
    let site = Site::new(&receiver.destination());
    site.add("part", (0..tasks).map(task));
    site
}

fn time(replay: &Value, key: &str) -> Time {
    replay[key].as_str().unwrap().parse().unwrap()
}

#[tokio::test]
async fn a_pause_keeps_its_tasks_and_outlasts_a_restart() {
    let receiver = Receiver::holding_after(0);
    let site = site_with(250, &receiver);
    let server = Server::of(&site);
    server.confirm(&server.preview(query(json!({}))).await).await;
    receiver.wait_for(1).await;
    assert_eq!(run(site.steer("--pause", "R-1")).json()["state"], "paused");
    receiver.release();
    let paused = server.until(|replay| replay["sent"] != 0).await;
    assert_eq!(paused["sent"], receiver.received().len());

    drop(server);
    let server = Server::of(&site);
    assert_eq!(outcome(&server.get("replays/R-1").await), outcome(&paused));
    assert_eq!(server.preview(query(json!({}))).await["to_send"], 0);
    assert_eq!(outcome(&run(site.steer("--resume", "R-1")).json()), ("done", [250, 0, 0, 0]));
    assert_eq!(receiver.task_ids(), ids(0..250));
}

#[tokio::test]
async fn a_change_of_rate_reaches_the_runner_in_another_process() {
    let receiver = Receiver::accepting();
    let site = site_with(1000, &receiver);
    let server = Server::of(&site);
    // At this rate it would outlast the test's patience.
    let replay = server.confirm_with(&server.preview(query(json!({}))).await, json!({"rate": 1})).await;
    receiver.wait_for(1).await;
    run(site.dlqx(&["replay", "--config", "dlqx.toml", "--change", "R-1", "--rate", "50000"])).text();
    assert_eq!(outcome(&server.ended(&replay).await), ("done", [1000, 0, 0, 0]));
    assert!(server.get("replays/R-1/events").await.to_string().contains("From 1 to 50000 a second"));
}

#[test]
fn a_retry_sends_only_the_failed_and_the_doubtful_under_their_first_keys() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let receiver = Receiver::answering(move |request| match (request.task_id(), flag.load(SeqCst)) {
        ("t-1", true) => (400, String::new()),
        ("t-2", true) => (504, String::new()),
        _ => (200, String::new()),
    });
    let site = site_with(5, &receiver);
    run(site.replay(&[])).fails_with(&["--retry R-1"]);
    let before = receiver.received();
    is_broken.store(false, SeqCst);
    let replay = run(site.steer("--retry", "R-1")).json();
    assert_eq!((outcome(&replay), &replay["possibly_duplicated"]), (("done", [5, 0, 0, 0]), &json!(1)));
    let again = &receiver.received()[before.len()..];
    let is_repeat = |new: &crate::support::receiver::Received| before.iter().any(|old| old.headers == new.headers);
    assert!(again.len() == 2 && again.iter().all(is_repeat));
    run(site.steer("--retry", "R-1")).fails_with(&["nothing to retry"]);
}

#[tokio::test]
async fn a_delayed_resend_keeps_its_time_through_a_crash_and_can_be_started_early() {
    let receiver = Receiver::accepting();
    let site = site_with(4, &receiver);
    let server = Server::of(&site);
    let plan = server.post("plans", json!({"query": query(json!({})), "action": "delayed_resend"})).await;
    let scheduled = server.confirm_with(&plan, json!({"delay_seconds": 3600, "jitter_seconds": 0})).await;
    assert_eq!((time(&scheduled, "due_at") - time(&scheduled, "started_at")).num_minutes(), 60);

    drop(server);
    let server = Server::of(&site);
    let restarted = server.get("replays/R-1").await;
    assert_eq!(
        (&restarted["state"], &restarted["due_at"], receiver.received().len()),
        (&json!("scheduled"), &scheduled["due_at"], 0)
    );
    assert_eq!(
        outcome(&server.ended(&server.post("replays/R-1/go-on", Value::Null).await).await),
        ("done", [4, 0, 0, 0])
    );
}

#[test]
fn a_delay_and_its_jitter_hold_the_tasks_back_and_spread_them() {
    let receiver = Receiver::accepting();
    let site = site_with(4, &receiver);
    let replay = run(site.replay(&["--delay", "1s", "--jitter", "2s"])).json();
    let tasks = run(site.dlqx(&["history", "--config", "dlqx.toml", "--replay", "R-1", "--json"])).json_lines();
    for (turn, task) in (0..).zip(&tasks) {
        assert!(
            (time(task, "at") - time(&replay, "started_at")).num_milliseconds() >= 1000 + 500 * turn - 10,
            "{task}"
        );
    }
    assert_eq!((tasks.len(), &replay["action"]), (4, &json!("delayed_resend")));
}
