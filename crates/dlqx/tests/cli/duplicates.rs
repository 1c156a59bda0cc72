//! A task is not sent twice unannounced, nor to a place that the preview did not name.

use std::{
    fs,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering::SeqCst},
};

use serde_json::{Value, json};

use crate::support::{
    Process, Site, cell, eventually,
    receiver::{Receiver, ids},
    run,
    server::{Server, outcome, query},
    task, task_with,
};

const NOT_IDEMPOTENT: &str = "[[events]]\nprefix = 'mail.'\nidempotent = false\n";
const ACCEPT: [&str; 2] = ["--accept", "non-idempotent"];

fn site_with(destination: &str, more: &str) -> Site {
    let site = Site::new("");
    site.configure(&(cell("a", "url = 'dead'", destination) + more));
    site.add("part", (0..3).map(task));
    site
}

/// Answers 500 so many times, and then 200.
fn failing(times: usize) -> Receiver {
    let answers = AtomicUsize::new(0);
    Receiver::answering(move |_| (if answers.fetch_add(1, SeqCst) < times { 500 } else { 200 }, String::new()))
}

#[test]
fn a_task_that_is_not_idempotent_is_sent_once_and_is_then_in_doubt() {
    for receiver in [failing(usize::MAX), Receiver::holding_after(0)] {
        let site = site_with(&format!("{}, timeout = '1s'", receiver.destination()), NOT_IDEMPOTENT);
        run(site.replay(&ACCEPT)).fails_with(&["in doubt"]);
        assert_eq!((outcome(&site.history()[0]), receiver.task_ids()), (("done", [0, 0, 3, 0]), ids(0..3)));
    }
}

#[tokio::test]
async fn a_crash_does_not_repeat_it_either_but_a_retry_does() {
    let receiver = Receiver::holding_after(0);
    let site = site_with(&receiver.destination(), NOT_IDEMPOTENT);
    let first = Process(site.replay(&ACCEPT).stderr(Stdio::null()).spawn().unwrap());
    receiver.wait_for(3).await;
    drop(first);
    receiver.release();
    run(site.steer("--resume", "R-1")).fails_with(&["its event is not idempotent"]);
    assert_eq!(receiver.task_ids(), ids(0..3));
    assert_eq!(run(site.steer("--retry", "R-1")).json()["possibly_duplicated"], 3);
}

#[test]
fn any_send_after_a_500_is_a_possible_duplicate() {
    let soon = failing(3);
    assert_eq!(run(site_with(&soon.destination(), "").replay(&[])).json()["possibly_duplicated"], 3);
    for in_new_replay in [false, true] {
        let receiver = failing(15);
        let site = site_with(&receiver.destination(), "");
        run(site.replay(&[])).fails_with(&["HTTP 500"]);
        let again = if in_new_replay { site.replay(&[]) } else { site.steer("--retry", "R-1") };
        assert_eq!(run(again).json()["possibly_duplicated"], 3);
    }
}

#[test]
fn routes_and_cautions_go_by_the_real_event_and_show_only_the_masked_one() {
    let usual = Receiver::accepting();
    let routed = Receiver::accepting();
    let route = format!("routes = [{{ event_prefix = 'mail.', destination = {{ {} }} }}]\n", routed.destination());
    let site = site_with(&usual.destination(), &format!("{route}{NOT_IDEMPOTENT}[masking]\nfields = ['channel']"));
    site.add("part", [task_with(0, json!({"payload": {"channel": "mail.send"}}))]);
    let plan = run(site.replay(&["--dry-run"])).json();
    assert!(!plan.to_string().contains("mail.send"), "{plan}");
    run(site.replay(&[])).fails_with(&["--accept non-idempotent"]);
    run(site.replay(&ACCEPT)).text();
    assert_eq!((usual.received().len(), routed.received()[0].header("dlqx-event")), (0, "mail.send"));
}

#[tokio::test]
async fn a_paused_replay_is_not_resumed_to_other_parameters_but_takes_a_new_token() {
    let receiver = Receiver::accepting();
    let destination = |parameters: &str| format!("kind = 'http', url = '{}/tasks?{parameters}'", receiver.url);
    let site = site_with(&destination("queue=a&token=1"), "");
    let server = Server::of(&site);
    let plan = server.post("plans", json!({"query": query(json!({})), "action": "delayed_resend"})).await;
    server.confirm_with(&plan, json!({"delay_seconds": 3600, "jitter_seconds": 0})).await;
    server.post("replays/R-1/pause", Value::Null).await;
    drop(server);

    site.configure(&cell("a", "url = 'dead'", &destination("queue=b&token=1")));
    run(site.steer("--resume", "R-1")).fails_with(&["has changed since the plan was frozen"]);
    site.configure(&cell("a", "url = 'dead'", &destination("token=2&queue=a")));
    assert_eq!(outcome(&run(site.steer("--go-on", "R-1")).json()), ("done", [3, 0, 0, 0]));
}

#[test]
fn records_without_ids_are_known_again_after_their_file_is_rotated() {
    let receiver = Receiver::accepting();
    let site = site_with(&receiver.destination(), "");
    let nameless = |number| task_with(number, json!({"id": null}));
    site.add("part", (0..3).map(nameless));
    run(site.replay(&[])).text();
    fs::rename(site.path("dead/part"), site.path("dead/part.1")).unwrap();
    site.add("part", [nameless(3)]);
    let refused = run(site.replay(&[]));
    refused.fails_with(&["3 tasks without an id went out in R-1 from another file", "--accept replayed-before"]);
    assert_eq!(receiver.received().len(), 3);
}

#[test]
fn a_copy_of_a_file_of_records_without_ids_is_a_caution() {
    let receiver = Receiver::accepting();
    let site = site_with(&receiver.destination(), "");
    for file in ["part", "part.bak"] {
        site.add(file, (0..3).map(|number| task_with(number, json!({"id": null}))));
    }
    run(site.replay(&[])).fails_with(&["3 tasks without an id also lie in another file"]);
}

#[tokio::test]
async fn only_the_team_server_takes_over_a_replay_that_must_go_through_it() {
    let receiver = Receiver::holding_after(0);
    let site = site_with(&receiver.destination(), "");
    let first = Process(site.replay(&[]).stderr(Stdio::null()).spawn().unwrap());
    receiver.wait_for(3).await;
    drop(first);
    eventually(async || (site.history()[0]["state"] == "interrupted").then_some(())).await;
    site.configure(
        &(cell("a", "url = 'dead'", &receiver.destination()) + "replay_through = 'https://dlq.example.test'"),
    );
    assert_eq!(Server::of(&site).get("replays/R-1").await["state"], "interrupted");
}
