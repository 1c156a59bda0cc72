use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{
    Site, cell,
    receiver::{Receiver, ids},
    run, task, task_with,
};

/// Each check's verdict and detail, by name.
fn checks(site: &Site) -> Value {
    let plan = run(site.replay(&["--dry-run"])).json();
    let text = |check: &Value, key: &str| check[key].as_str().unwrap().to_owned();
    plan["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| (text(check, "name"), text(check, "verdict") + ": " + &text(check, "detail")))
        .collect()
}

#[track_caller]
fn assert_starts(check: &Value, start: &str) {
    assert!(check.as_str().is_some_and(|check| check.starts_with(start)), "{check}");
}

#[test]
fn a_plain_replay_has_no_caution_and_the_probe_sends_no_request() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add(
        "part",
        [task_with(0, json!({"cell": "a"})), task_with(1, json!({"error_type": "Odd", "error_message": "odd"}))],
    );
    let checks = checks(&site);
    assert_eq!(Vec::from_iter(checks.as_object().unwrap().keys()), ["destination", "still-failing", "strategy"]);
    for check in checks.as_object().unwrap().values() {
        assert_starts(check, "ok");
    }
    assert!(receiver.received().is_empty());

    receiver.go_away();
    site.configure(&cell("a", "url = 'dead'", "kind = 'http', url = 'http://127.0.0.1:1/'"));
    assert_starts(&self::checks(&site)["destination"], "caution: HTTP http://127.0.0.1:1/ of a: Cannot connect");
}

#[test]
fn a_pattern_is_still_failing_if_it_killed_any_task_lately() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.configure(&cell("a", "url = 'dead', delivery_lag = '0s'", &receiver.destination()));
    site.add("part", [task(0)]);
    let ago = |minutes| Utc::now() - TimeDelta::minutes(minutes);
    site.add(
        "now",
        [task_with(1, json!({"dead_at": ago(30)})), task_with(2, json!({"dead_at": ago(0), "error_type": "Other"}))],
    );
    assert_starts(&checks(&site)["still-failing"], "ok: No. The last death was 30 min");
    site.add("now", [task_with(1, json!({"dead_at": ago(1), "workspace_id": "elsewhere"}))]);
    assert_starts(&checks(&site)["still-failing"], "caution: TimeoutError last killed a task 1 min");
}

#[test]
fn side_effects_and_foreign_records_are_cautions_and_old_tasks_are_skipped() {
    let receiver = Receiver::accepting();
    let site = Site::new("");
    let rules = "[[events]]\nprefix = 'mail.'\nidempotent = false\nmax_age = '1h'\n\
                 [[events]]\nprefix = 'mail.send'\nmax_age = '200y'\n[[events]]\nprefix = 'mail.preview'\nidempotent = true\nmax_age = '200y'\n";
    site.configure(&(cell("a", "url = 'dead'", &receiver.destination()) + rules));
    let events = ["mail.send", "mail.preview", "mail.code", "search"];
    site.add("part", (0..4).map(|n| task_with(n, json!({"event": events[n], "cell": if n == 3 { "b" } else { "a" }}))));
    let checks = checks(&site);
    assert_starts(&checks["non-idempotent"], "caution: 1 task of events that are not idempotent (mail.send)");
    assert_starts(&checks["wrong-cell"], "caution: 1 task with another cell in the record (b)");

    run(site.replay(&["--accept", "wrong-cell"])).fails_with(&["needs --accept non-idempotent"]);
    assert_eq!(run(site.replay(&["--accept", "wrong-cell,non-idempotent"])).json()["plan"]["too_old"], 1);
    assert_eq!(receiver.task_ids(), ids([0, 1, 3]));
}

#[test]
fn a_task_that_keeps_coming_back_is_called_poison() {
    let site = Site::new("");
    let worker = site.worker(|request| (request.task_id() == "t-0").then(|| json!({})));
    site.configure(&cell("a", "url = 'dead'", &worker.destination()));
    site.add("part", (0..2).map(task));
    let replay = || run(site.ever(&["replay", "--yes", "--reason", "again", "--accept", "still-failing"]));
    replay().text();
    assert!(replay().text().contains("2 tasks went out before, last in R-1: 1 died again, 1 not seen again."));
    assert!(replay().fails_with(&["--accept replayed-before"]).contains("1 task came back twice or more"));
    assert!(run(site.ever(&["advise"])).text().contains("Poison: 1 task"));
}
