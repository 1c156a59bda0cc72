use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    DAY, Site, cell, eventually,
    receiver::Receiver,
    run,
    server::{Server, outcome, query},
    task,
};

#[tokio::test]
async fn the_summary_route_answers_as_the_command_does() {
    let site = Site::new("");
    site.add("part", (0..30).map(task));
    let server = Server::of(&site);
    // The server's first look would otherwise land between the two answers.
    eventually(async || server.post("summary", query(json!({}))).await["watching_since"].as_str().map(drop)).await;
    let filters = json!({"event_prefix": "mail.", "workspace_id": "ws_1", "text": "TIMED"});
    let mut answered = server.post("summary", query(filters)).await;
    let mut printed =
        run(site.on_day(&["summary", "--json", "--event-prefix", "mail.", "--workspace", "ws_1", "--text", "TIMED"]))
            .json();
    answered["scan"] = Value::Null;
    printed["scan"] = Value::Null;
    assert_eq!((&answered["total"], &answered), (&json!(10), &printed));

    let (status, error) = server.try_post("summary", query(json!({"from": DAY[3], "to": DAY[1]}))).await;
    assert!(status == 400 && error["message"].as_str().unwrap().contains("reversed"), "{error}");
    assert_eq!(server.try_post("summary", json!({"environment": "prod", "cells": ["a"]})).await.0, 400);
}

#[tokio::test]
async fn other_hosts_and_origins_are_refused() {
    let site = Site::new("");
    let server = Server::of(&site);
    let status = async |path, name, value: &str| {
        server.request(Method::GET, path).header(name, value).send().await.unwrap().status()
    };
    assert_eq!(status("healthz", "host", "localhost:9").await, 200);
    assert_eq!(status("api/v1/setup", "origin", server.url.trim_end_matches('/')).await, 200);
    for path in ["", "api/v1/setup"] {
        for (name, value) in [
            ("host", "evil.test"),
            ("host", "127.0.0.1.evil.test"),
            ("origin", "http://127.0.0.1:1"),
            ("origin", "null"),
        ] {
            assert_eq!(status(path, name, value).await, 403, "{name}: {value}");
        }
    }
}

#[tokio::test]
async fn a_long_scan_reports_its_progress_and_can_be_cancelled() {
    let silent_s3 = Receiver::holding_after(0);
    let site = Site::new("");
    site.add("part", [task(1)]);
    site.configure(
        &(cell("a", "url = 'dead'", "")
            + &cell("slow", &format!("url = 's3://b', endpoint = '{}'", silent_s3.url), "")),
    );
    let server = Server::of(&site);
    let cancel = async {
        eventually(async || (server.get("scans/mine").await["objects"] == 1).then_some(())).await;
        server.request(Method::DELETE, "api/v1/scans/mine").send().await.unwrap();
    };
    let ((_, error), ()) =
        tokio::join!(server.try_post("summary", query(json!({"cells": ["a", "slow"], "scan_id": "mine"}))), cancel);
    assert_eq!((&error["kind"], server.get("scans/mine").await), (&json!("cancelled"), Value::Null));
}

#[tokio::test]
async fn in_the_demo_an_unfixed_incident_dies_again_and_a_fixed_one_mostly_does_not() {
    let site = Site::new("");
    let mut command = site.dlqx(&["demo", "--no-browser"]);
    command.env("TMPDIR", site.path(""));
    let server = Server::start(command);
    let now = Utc::now();
    let scope = |from, more: Value| {
        let mut scope = query(more);
        scope["environment"] = json!("demo");
        scope["cells"] = json!(["cell-1", "cell-2", "cell-3"]);
        scope["from"] = json!(from);
        scope["to"] = json!(now + TimeDelta::hours(1));
        scope
    };
    let total = server.post("summary", scope(now - TimeDelta::days(6), json!({}))).await["total"].as_u64().unwrap();
    assert!((95_000..105_000).contains(&total), "{total}");

    let mut replayed = Vec::new();
    for text in ["SearchTimeoutError", "synced_table"] {
        let plan =
            server.preview(scope(now - TimeDelta::hours(6), json!({"text": text, "workspace_id": "ws_1000"}))).await;
        let replay = server
            .ended(
                &server
                    .confirm_with(&plan, json!({"accept": ["still-failing", "permanent"], "halt_over_percent": 100}))
                    .await,
            )
            .await;
        replayed.push(outcome(&replay).1[0] as usize);
    }
    let returns = async |text| {
        let page = server.post("tasks", json!({"query": scope(now, json!({"text": text})), "limit": 5000})).await;
        let is_return = |task: &&Value| task["status"] == "died_again";
        page["tasks"].as_array().unwrap().iter().filter(is_return).count()
    };
    eventually(async || (returns("synced_table").await == replayed[1]).then_some(())).await;
    assert!(replayed[1] > 100 && returns("SearchTimeoutError").await < replayed[0] / 10, "{replayed:?}");
}
