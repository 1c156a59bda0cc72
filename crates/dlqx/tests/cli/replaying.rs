use std::{collections::HashSet, fs, sync::Mutex};

use serde_json::{Value, json};

use crate::support::{
    AWKWARD_PAYLOAD, Site, cell,
    receiver::{Receiver, ids},
    run,
    server::{Server, outcome, query},
    task, task_with, task_with_payload,
};

fn site_with(tasks: usize, receiver: &Receiver) -> Site {
    let site = Site::new(&receiver.destination());
    site.add("part", (0..tasks).map(task));
    site
}

#[test]
fn the_body_is_the_original_bytes_and_the_headers_say_whose() {
    let receiver = Receiver::accepting();
    let site = Site::with_journal(
        &format!("{}, headers = {{ Authorization = 'Bearer s3cret' }}", receiver.destination()),
        None,
    );
    let spaced = "{ \"text\": \"\\u00e9\\/\",\t\"e\": 1E+2 }";
    site.add("part", [task_with_payload(1, AWKWARD_PAYLOAD), task_with_payload(2, spaced)]);
    run(site.replay(&[])).text();

    let mut received = receiver.received();
    received.sort_by_key(|request| request.task_id().to_owned());
    assert_eq!([&received[0].body, &received[1].body], [AWKWARD_PAYLOAD, spaced]);
    let headers =
        ["dlqx-event", "dlqx-task-group", "dlqx-workspace-id", "dlqx-actor", "dlqx-replay-id", "authorization"];
    assert_eq!(
        headers.map(|name| received[0].header(name)),
        ["mail.send", "mail", "ws_1", "user_1", "R-1", "Bearer s3cret"]
    );
    assert_ne!(received[0].header("idempotency-key"), received[1].header("idempotency-key"));

    let journal = ["journal.db", "journal.db-wal"].map(|name| fs::read(site.path(name)).unwrap_or_default()).concat();
    let journal = String::from_utf8_lossy(&journal);
    assert!(journal.contains("t-1") && !journal.contains("s3cret") && !journal.contains("9007199254740993"));
}

#[test]
fn a_task_without_a_payload_fails_unless_whole_records_are_sent() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    let record = r#"{ "id": "bare",  "dead_at": "2026-12-01T10:00:00Z" }"#;
    site.add("part", [record]);
    run(site.replay(&["--accept", "messages"]))
        .fails_with(&["1 task will fail. The record has no payload", "bare in a: Send failed"]);

    site.configure(&cell("a", "url = 'dead'", &format!("{}, body = 'record'", receiver.destination())));
    run(site.replay(&[])).text();
    assert_eq!(receiver.received().into_iter().map(|request| request.body).collect::<Vec<_>>(), [record]);
}

#[test]
fn a_task_is_sent_once_from_its_latest_death_and_again_only_on_purpose() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    let death = |number| task_with(number, json!({"id": "same", "workspace_id": format!("ws_{number}")}));
    site.add("part", [death(1), death(2)]);
    assert_eq!(run(site.replay(&[])).json()["plan"]["earlier_deaths"], 1);
    assert_eq!(run(site.replay(&[])).json()["already_replayed"], 1);
    assert_eq!(run(site.replay(&["--workspace", "ws_1"])).json()["already_replayed"], 1);
    run(site.replay(&["--include-replayed"])).text();
    site.add("later", [death(3)]);
    run(site.replay(&[])).text();

    let received = receiver.received();
    assert_eq!(
        received.iter().map(|request| &request.body).collect::<Vec<_>>(),
        [r#"{"n":2}"#, r#"{"n":2}"#, r#"{"n":3}"#]
    );
    assert_eq!(received.iter().map(|request| request.header("idempotency-key")).collect::<HashSet<_>>().len(), 3);
}

#[test]
fn workspaces_take_turns_and_the_rate_holds_the_replay_back() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add(
        "part",
        (0..6).map(|number| task_with(number, json!({"workspace_id": if number < 4 { "large" } else { "small" }}))),
    );
    // At five a second a window is one task, so they arrive in sending order.
    let replay = run(site.on_day(&["replay", "--yes", "--json", "--reason", "fixed", "--rate", "5"])).json();
    let order: Vec<_> = receiver.received().iter().map(|request| request.task_id().to_owned()).collect();
    assert_eq!(order, ["t-0", "t-4", "t-1", "t-5", "t-2", "t-3"]);
    let time = |key: &str| replay[key].as_str().unwrap().parse::<dlqx_model::Time>().unwrap();
    assert!((time("ended_at") - time("started_at")).num_milliseconds() >= 990, "five gaps of 200 ms cannot be shorter");
}

#[test]
fn each_answer_of_the_destination_is_recorded_for_what_it_is() {
    let seen = Mutex::new(HashSet::new());
    let receiver = Receiver::answering(move |request| {
        let is_first = seen.lock().unwrap().insert(request.task_id().to_owned());
        match (request.task_id(), is_first) {
            ("t-0", _) => (422, "unknown event".into()),
            ("t-1", true) => (429, String::new()),
            ("t-2", true) | ("t-3", _) => (504, String::new()),
            ("t-4", _) => (302, String::new()),
            _ => (202, String::new()),
        }
    });
    let site = site_with(6, &receiver);
    let causes = [
        "t-0 in a: Send failed: HTTP 422 Unprocessable Entity: unknown event",
        "t-2 in a: Sent, not seen again: Possibly twice",
        "t-3 in a: In doubt",
    ];
    run(site.replay(&[])).fails_with(&causes);
    let history = site.history();
    assert_eq!((outcome(&history[0]), &history[0]["possibly_duplicated"]), (("done", [3, 2, 1, 0]), &json!(1)));
    assert!(run(site.replay(&["--dry-run"])).err.contains("left 1 task in doubt"));
}

#[test]
fn tasks_that_return_during_the_replay_are_not_sent_again() {
    let site = Site::new("");
    let worker = site.worker(|_| Some(json!({})));
    site.configure(&cell("a", "url = 'dead'", &worker.destination()));
    site.add("part", (0..700).map(task));
    let replay =
        run(site.ever(&["replay", "--yes", "--json", "--reason", "fixed", "--rate", "100000", "--halt-over", "100"]));
    assert_eq!(outcome(&replay.json()), ("done", [700, 0, 0, 0]));
    assert_eq!(worker.task_ids(), ids(0..700));
    assert_eq!(run(site.ever(&["tasks"])).text().matches("Died again R-1").count(), 700);
}

#[tokio::test]
async fn tasks_that_arrive_after_the_preview_are_not_sent_and_changed_ones_fail() {
    let receiver = Receiver::accepting();
    let site = site_with(5, &receiver);
    site.add("deleted", [task(5)]);
    site.add("rewritten", [task(6)]);
    let server = Server::of(&site);
    let plan = server.preview(query(json!({}))).await;
    site.add("part", (0..5).chain(100..1100).map(task));
    site.add("rewritten", [task_with(6, json!({"payload": {"n": 66}}))]);
    fs::remove_file(site.path("dead/deleted")).unwrap();

    assert_eq!(outcome(&server.ended(&server.confirm(&plan).await).await), ("done", [5, 2, 0, 0]));
    assert_eq!(receiver.task_ids(), ids(0..5));
    let causes = server.get("replays/R-1/tasks?outcome=failed").await.to_string();
    assert!(causes.contains("no longer in the archive") && causes.contains("has changed"), "{causes}");
}

#[tokio::test]
async fn overlapping_and_repeated_confirmations_send_each_task_once() {
    let receiver = Receiver::holding_after(0);
    let site = site_with(300, &receiver);
    let one = Server::of(&site);
    let other = Server::of(&site);
    let part = one.preview(query(json!({"workspace_id": "ws_1"}))).await;
    let all = other.preview(query(json!({}))).await;
    let late = other.preview(query(json!({}))).await;
    let (first, second, repeated) = tokio::join!(one.confirm(&part), other.confirm(&all), other.confirm(&part));
    assert_eq!(first["id"], repeated["id"]);
    let refreshed = one.preview(query(json!({}))).await;
    assert_eq!((&refreshed["to_send"], &refreshed["in_other_replay"]), (&json!(0), &json!(300)));

    receiver.release();
    tokio::join!(one.ended(&first), one.ended(&second));
    assert_eq!(outcome(&one.ended(&one.confirm(&late).await).await), ("done", [0, 0, 0, 300]));
    assert_eq!(receiver.task_ids(), ids(0..300));
}

#[tokio::test]
async fn picked_tasks_alone_are_sent_and_only_with_a_reason() {
    let receiver = Receiver::accepting();
    let site = site_with(5, &receiver);
    let server = Server::of(&site);
    let list = async || server.post("tasks", json!({"query": query(json!({}))})).await["tasks"].clone();
    let tasks = list().await;
    let plan = server
        .post("plans", json!({"query": query(json!({})), "tasks": [tasks[0]["locator"], tasks[3]["locator"]]}))
        .await;
    for reason in [json!(""), json!(" \n"), Value::Null] {
        assert_eq!(server.try_post("replays", json!({"plan_id": plan["plan_id"], "reason": reason})).await.0, 400);
    }
    assert_eq!(server.get("replays").await, json!([]));

    server.ended(&server.confirm(&plan).await).await;
    assert_eq!(receiver.task_ids(), ids([1, 4]));
    let tasks = list().await;
    assert_eq!((&tasks[0]["replays"][0]["state"], &tasks[1]["replays"]), (&json!("sent"), &json!([])));
    assert_eq!([&tasks[0]["status"], &tasks[1]["status"]], ["replayed", "open"]);
    assert!(tasks[0]["replays"][0]["at"].is_string());
}

#[tokio::test]
async fn cancelling_stops_after_the_window_in_flight_and_frees_the_rest() {
    let receiver = Receiver::holding_after(0);
    let site = site_with(250, &receiver);
    let server = Server::of(&site);
    let replay = server.confirm(&server.preview(query(json!({}))).await).await;
    receiver.wait_for(1).await;
    server.post("replays/R-1/cancel", Value::Null).await;
    receiver.release();

    let ended = server.ended(&replay).await;
    let sent = receiver.received().len() as u64;
    assert_eq!((outcome(&ended), sent <= 100), (("cancelled", [sent, 0, 0, 250 - sent]), true));
    assert_eq!(ended["cancelled_by"], ended["actor"]);
    assert_eq!(server.preview(query(json!({}))).await["to_send"], 250 - sent);
    assert_eq!(server.try_post("replays/R-1/resume", Value::Null).await.0, 409);
}
