//! What `retention` takes out of the journal, and what it leaves.

use serde_json::json;

use crate::support::{receiver::Receiver, server::Server, *};

const A_MONTH_EARLIER: &str = "UPDATE replays SET started_at = started_at - 2592000000000, \
    last_sent_at = last_sent_at - 2592000000000, checked_at = started_at";

#[tokio::test]
async fn old_tasks_keep_only_their_status_and_open_ones_and_the_audit_stay_whole() {
    let worker = Receiver::answering(|request| (if request.task_id() == "t-2" { 400 } else { 200 }, String::new()));
    let site = Site::new(&worker.destination());
    site.add("part", (0..6).map(task));
    run(site.replay(&["--workspace", "ws_0"])).text();
    run(site.on_day(&["dismiss", "--workspace", "ws_1", "--yes", "--reason", "not needed", "--accept", "strategy"]))
        .text();
    run(site.replay(&["--workspace", "ws_2"]));
    site.execute_in_journal(A_MONTH_EARLIER).await;
    let statuses = || sorted(&site.tasks(), "status");
    let before = statuses();
    let audit = Server::of(&site).get("audit").await;
    assert_eq!(Server::of(&site).get("replays/R-1/tasks").await.as_array().unwrap().len(), 2);

    site.configure(&format!("retention = '14d'\n{}", cell("a", "url = 'dead'", &worker.destination())));
    let server = Server::of(&site);
    eventually(async || server.get("replays/R-2").await["note"].as_str().map(drop)).await;
    let retired = server.get("replays/R-1").await;
    assert!(retired["note"].as_str().unwrap().contains("all but the status of 2 tasks") && retired["sent"] == 2);
    assert_eq!(server.get("replays/R-1/tasks").await, json!([]));
    assert_eq!(server.get("replays/R-3/tasks").await.as_array().unwrap().len(), 2);
    let audit_now = server.get("audit").await;
    assert!(audit.as_array().unwrap().iter().all(|event| audit_now.as_array().unwrap().contains(event)));
    assert_eq!(statuses(), before);

    let plan = server.preview(server::query(json!({}))).await;
    assert_eq!(["already_replayed", "already_dismissed", "to_send"].map(|key| plan[key].clone()), [3, 2, 1]);
    server.post("replays/R-2/restore", json!(null)).await;
    assert_eq!(statuses().iter().filter(|status| *status == "open").count(), 3);
}

#[tokio::test]
async fn retention_keeps_what_stops_a_task_from_being_sent_twice() {
    let refusing = Receiver::answering(|_| (400, String::new()));
    let site = Site::new(&refusing.destination());
    site.add("part", [task(0), task_with(1, json!({"id": null})), task(2)]);
    run(site.replay(&["--task", "t-0"])).fails_with(&["--retry R-1"]);
    run(site.on_day(&["dismiss", "--yes", "--reason", "not needed", "--accept", "strategy"])).text();
    site.execute_in_journal(A_MONTH_EARLIER).await;

    site.configure(&format!("retention = '14d'\n{}", cell("a", "url = 'dead'", &refusing.destination())));
    let server = Server::of(&site);
    let note = eventually(async || server.get("replays/R-2").await["note"].as_str().map(String::from)).await;
    assert!(note.contains("the status of 1 task."), "{note}");
    let retried = server.ended(&server.post("replays/R-1/retry", json!(null)).await).await;
    assert_eq!((&retried["skipped"], refusing.received().len()), (&json!(1), 1));
}

#[test]
fn a_retention_that_would_hide_returns_is_refused() {
    let site = Site::new("");
    site.configure(&format!("retention = '7d'\n{}", cell("a", "url = 'dead'", "")));
    run(site.on_day(&["summary"])).fails_with(&["`retention` must be 14d or more"]);
}
