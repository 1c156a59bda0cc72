//! Tasks that carry no error, joined with logs.

use std::fs;

use serde_json::{Value, json};

use crate::support::{
    DAY, Site, cell, eventually, run,
    server::{Server, query},
    sorted, task_with,
};

fn site_with(tasks: usize, errors: &str, more: &str) -> Site {
    let site = Site::new("");
    site.configure(&(cell("a", &format!("url = 'dead'{errors}"), "") + more));
    let task = |number| {
        let payload = json!({"card": format!("4111-0000-{number}"), "order": number});
        task_with(number, json!({"id": id(number), "error_type": null, "error_message": null, "payload": payload}))
    };
    site.add("part", (0..tasks).map(task));
    fs::create_dir(site.path("logs")).unwrap();
    site
}

fn id(number: usize) -> String {
    format!("5b1f0c1e-0000-4000-8000-{number:012}")
}

fn failure(number: usize, time: &str, error: &str) -> String {
    format!("[2026-12-01 {time},000: ERROR/Worker] Task pay[{}] raised unexpected: {error}\n", id(number))
}

#[test]
fn without_errors_it_says_how_to_get_them_and_with_them_how_many_lack_one() {
    let site = site_with(3, "", "");
    fs::write(site.path("logs/worker.log"), failure(0, "09:59:59", "KeyError('CHF')")).unwrap();
    assert!(run(site.on_day(&["summary"])).text().contains("3 tasks have no error. To get the cause"));
    assert!(run(site.on_day(&["summary", "--errors", "logs"])).text().contains("2 tasks have no error yet"));
    run(site.on_day(&["summary", "--errors", "lgos"])).fails_with(&["Cannot read lgos"]);
    run(site.on_day(&["summary", "--errors", "ftp://me:hunter2@host"])).fails_with(&["scheme"]);
}

#[tokio::test]
async fn a_log_that_comes_late_is_joined_and_its_error_is_searched_classed_and_masked() {
    let site = site_with(2, ", errors = 'logs'", "[masking]\npaths = ['/card']\n");
    let server = Server::of(&site);
    assert_eq!(server.post("summary", query(json!({}))).await["missing_errors"]["tasks"], 2);
    let before = server.post("tasks", json!({"query": query(json!({}))})).await["tasks"][0].take();

    fs::write(site.path("logs/worker.log"), failure(1, "09:59:59", "TimeoutError: card 4111-0000-1 timed out"))
        .unwrap();
    let matches = async |text: &str| server.post("summary", query(json!({"text": text}))).await;
    let found = eventually(async || Some(matches("timed out").await).filter(|summary| summary["total"] == 1)).await;
    assert_eq!(found["patterns"][0]["class"], "transient");
    assert_eq!(matches("4111-0000-1").await["total"], 0);
    let detail = server.post("task", json!({"environment": "prod", "locator": before["locator"]})).await;
    assert_eq!(
        (&detail["row"]["id"], &detail["record"]["error_message"]),
        (&before["id"], &json!("card •••• timed out"))
    );
    assert!(!detail.to_string().contains("4111") && detail.to_string().contains("worker.log, line 1"), "{detail}");
}

#[test]
fn a_log_in_another_zone_is_named_as_the_cause_and_can_be_declared() {
    let site = site_with(1, "", "");
    fs::write(site.path("logs/worker.log"), failure(0, "11:59:59", "KeyError('CHF')")).unwrap();
    let in_utc = run(site.on_day(&["summary", "--errors", "logs"]));
    assert!(
        in_utc.err.contains("--errors-time-zone") && in_utc.out.contains("1 task has no error yet"),
        "{}",
        in_utc.err
    );
    let tasks = run(site.on_day(&["tasks", "--json", "--errors", "logs", "--errors-time-zone", "+02:00"])).json_lines();
    assert_eq!(sorted(&tasks, "error_type"), ["KeyError"]);
}

#[test]
fn a_short_id_in_the_payload_counts_in_the_field_that_is_named() {
    let site = site_with(2, ", errors = { url = 'logs', id_fields = ['order'] }", "");
    let line = json!({"time": "2026-12-01T09:59:59Z", "level": "error", "msg": "declined", "order": 1, "attempt": 0});
    fs::write(site.path("logs/worker.log"), line.to_string()).unwrap();
    let messages: Vec<Value> = site.tasks().iter().map(|task| task["error_message"].clone()).collect();
    assert_eq!(messages, ["declined", ""]);
}

#[test]
fn a_command_takes_all_cells_of_the_only_environment_until_now() {
    let site = Site::new("");
    let labels = "[labels]\nworkspace = 'tenant'\n";
    site.configure(&(cell("a", "url = 'dead'", "") + &cell("b", "url = 'dead'", "") + labels));
    site.add("part", [task_with(0, json!({}))]);
    let table = run(site.dlqx(&["tasks", "--config", "dlqx.toml", "--from", DAY[1]])).text();
    assert!(table.contains("Tenant") && table.matches("t-0").count() == 2, "{table}");

    site.configure(&(cell("a", "url = 'dead'", "") + &cell("a", "url = 'dead'", "").replace("prod", "staging")));
    run(site.dlqx(&["tasks", "--config", "dlqx.toml", "--from", DAY[1]])).fails_with(&["--env prod, or --env staging"]);
}
