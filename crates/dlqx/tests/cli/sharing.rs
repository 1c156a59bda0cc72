//! What leaves the screen: outliers on the command line, the incident summary, exports and links.

use std::process::Command;

use chrono::{DateTime, TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    AWKWARD_PAYLOAD, HOSTILE, Site, cell,
    receiver::Receiver,
    run,
    server::{Server, query},
    task, task_with, task_with_payload,
};

#[test]
fn the_planted_version_stands_out_first_and_a_calm_range_shows_nothing() {
    for seed in ["1", "2", "3", "4"] {
        let site = Site::new("");
        let mut make = Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../../scripts/make-archive.py"));
        make.arg(site.path("dead")).args(["--tasks", "20000", "--seed", seed]);
        run(make).text();
        let truth: Value = serde_json::from_slice(&std::fs::read(site.path("dead/_truth.json")).unwrap()).unwrap();
        let spike = &truth["spike"];
        let start = truth["spike"]["from"].as_str().unwrap().parse::<DateTime<Utc>>().unwrap();
        let summary = |from: i64, to: i64| {
            let [from, to] = [from, to].map(|hours| (start + TimeDelta::hours(hours)).to_rfc3339());
            run(site.dlqx(&["summary", "dead", "--json", "--from", &from, "--to", &to])).json()
        };
        let first = summary(0, 2)["outliers"][0].clone();
        assert_eq!(
            (&first["field"], &first["value"]),
            (&json!("payload.client.version"), &spike["payload.client.version"])
        );
        assert_eq!([&summary(-2, 0)["outliers"], &summary(-20, -8)["outliers"]], [&json!([]); 2], "seed {seed}");
        let spikes = summary(-24, 24)["spikes"].clone();
        assert_eq!((spikes.as_array().unwrap().len(), spikes[0]["from"].as_str().unwrap().parse()), (1, Ok(start)));
    }
}

#[test]
fn the_incident_summary_has_the_counts_and_the_replay_and_no_markup_of_a_tasks() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", (0..6).map(task).chain([task_with(6, json!({"error_type": "`[x](y)`\n# z"}))]));
    run(site.replay(&["--workspace", "ws_1"])).text();
    let text = run(site.on_day(&["summary", "--markdown"])).text();
    for part in [
        "## 7 dead tasks in `prod`, in 2 patterns\n",
        "- Range: 2026-12-01 00:00 to 2026-12-02 00:00 UTC\n",
        "- Status: 5 open, 2 replayed\n",
        "- Workspaces hit: 3, most of all `ws_0` (3), ",
        "- **6** `TimeoutError timed out`: transient, 3 workspaces",
        "- **1** `` `[x](y)` # z timed out ``",
        "`fixed`. Finished: 2 of 2 sent",
    ] {
        assert!(text.contains(part), "{part:?} is not in {text}");
    }
}

#[tokio::test]
async fn an_export_holds_the_selection_with_its_payloads_as_stored() {
    let site = Site::new("");
    let formula = task_with(2, json!({"actor": "=1+1", "error_message": HOSTILE})).to_string();
    site.add("part", [task(0).to_string(), task_with_payload(1, AWKWARD_PAYLOAD), formula]);
    let server = Server::of(&site);
    let oldest = server.post("tasks", json!({"query": query(json!({}))})).await["tasks"][2]["locator"].clone();
    let export = async |name: &str, picking: &str| {
        let request = server.request(Method::POST, &format!("api/v1/{name}"));
        request.json(&json!({"query": query(json!({})), picking: [oldest]})).send().await.unwrap().text().await.unwrap()
    };
    let lines = export("tasks.jsonl", "except").await;
    assert!(lines.lines().count() == 2 && lines.contains(AWKWARD_PAYLOAD), "{lines}");
    assert_eq!(serde_json::from_str::<Value>(&export("tasks.jsonl", "tasks").await).unwrap()["id"], "t-0");

    let file = export("tasks.csv", "except").await;
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(file.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(
        [&rows[0]["actor"], &rows[0]["error_message"], &rows[1]["payload"]],
        ["'=1+1", HOSTILE, AWKWARD_PAYLOAD]
    );
    assert!(run(site.on_day(&["tasks", "--csv"])).text().starts_with(&file));
}

#[tokio::test]
async fn a_link_is_filled_in_with_encoded_values_or_left_out() {
    let site = Site::new("");
    let with_links = |urls: &[&str]| {
        let links = urls.iter().map(|url| format!("[[links]]\nlabel = 'Logs'\nurl = '{url}'\n"));
        site.configure(&(cell("a", "url = 'dead'", "") + &links.collect::<String>()));
    };
    with_links(&[
        r#"https://{cell}.example.test/?q={"t":"{record/trace}"}&n={payload/n}&to={to_ms}"#,
        "https://example.test/{payload/absent}",
    ]);
    site.add("part", [task_with(0, json!({"trace": "a&b/\"c"}))]);
    let server = Server::of(&site);
    let locator = server.post("tasks", json!({"query": query(json!({}))})).await["tasks"][0]["locator"].clone();
    let url = r#"https://a.example.test/?q={"t":"a%26b%2F%22c"}&n=0&to=1796119500000"#;
    let detail = server.post("task", json!({"environment": "prod", "locator": locator})).await;
    assert_eq!(detail["links"], json!([{"label": "Logs", "url": url}]));

    for (url, fault) in
        [("javascript:{id}", "https://"), ("https://x.test/{task}", "{task}"), ("https://{actor}/", "host")]
    {
        with_links(&[url]);
        run(site.on_day(&["summary"])).fails_with(&[fault]);
    }
}
