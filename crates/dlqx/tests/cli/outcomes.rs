use serde_json::{Value, json};

use crate::support::{
    HOSTILE, Site, cell, invalid,
    receiver::Receiver,
    run,
    server::{Server, query},
    task, task_with,
};

/// Of six tasks, two die again as before and one of something else.
fn replayed() -> (Site, Receiver) {
    let site = Site::new("");
    let worker = site.worker(|request| match request.task_id() {
        "t-0" | "t-1" => Some(json!({})),
        "t-2" => Some(invalid()),
        _ => None,
    });
    site.configure(&cell("a", "url = 'dead'", &worker.destination()));
    site.add("part", (0..6).map(task));
    run(site.replay(&[])).text();
    (site, worker)
}

#[test]
fn later_deaths_are_matched_to_the_replay_and_to_its_tasks() {
    let (site, _worker) = replayed();
    let replay = site.history().remove(0);
    assert_eq!(["died_again_same", "died_again_other", "not_seen_again"].map(|key| replay[key].clone()), [2, 1, 3]);
    let ids = |outcome| {
        let tasks =
            run(site.dlqx(&["history", "--config", "dlqx.toml", "--replay", "R-1", "--outcome", outcome, "--json"]));
        tasks.json_lines().iter().map(|task| task["task_id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(["died-again-same", "died-again-other", "not-seen-again"].map(ids), ["t-0 t-1", "t-2", "t-3 t-4 t-5"]);
    assert_eq!(run(site.ever(&["summary", "--json"])).json()["replays"][0]["sent"], 6);
}

#[tokio::test]
async fn a_triage_works_down_to_zero_and_each_status_count_is_what_narrowing_to_it_gives() {
    let (site, _worker) = replayed();
    site.add("more", (10..14).map(task));
    let server = Server::of(&site);
    let ever = |narrow: Value| query(json!({"to": "2100-01-01T00:00:00Z", "narrow": narrow}));
    let statuses = async || {
        let summary = server.post("summary", ever(json!([]))).await;
        let facet = summary["facets"].as_array().unwrap().iter().find(|facet| facet["facet"] == "status").unwrap();
        for entry in facet["values"].as_array().unwrap() {
            let narrowed = ever(json!([{"by": "facet", "facet": "status", "value": entry["value"]}]));
            assert_eq!(
                server.post("tasks", json!({"query": narrowed})).await["tasks"].as_array().unwrap().len(),
                entry["count"]
            );
        }
        Value::from_iter(
            facet["values"]
                .as_array()
                .unwrap()
                .iter()
                .map(|entry| (entry["value"].as_str().unwrap(), entry["count"].clone())),
        )
    };
    assert_eq!(statuses().await, json!({"open": 4, "replayed": 6, "died_again": 3}));
    run(site.replay(&["--status", "open", "--accept", "still-failing"])).text();
    run(site.ever(&["dismiss", "--yes", "--reason", "poison", "--accept", "strategy", "--status", "died-again"]))
        .text();
    assert_eq!(statuses().await, json!({"replayed": 10, "dismissed": 3}));
    server.post("replays/R-3/restore", Value::Null).await;
    assert_eq!(statuses().await, json!({"replayed": 10, "died_again": 3}));
}

#[test]
fn outcomes_are_not_guessed_while_the_source_is_away() {
    let (site, _worker) = replayed();
    let checked_at = site.history()[0]["checked_at"].clone();
    std::fs::rename(site.path("dead"), site.path("away")).unwrap();
    let history = run(site.dlqx(&["history", "--config", "dlqx.toml", "--json"]));
    assert!(history.err.contains("outcomes may be out of date"));
    assert!(checked_at.is_string() && history.json()["checked_at"] == checked_at);
}

#[test]
fn the_history_is_filtered_and_exported_with_its_text_as_text() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    // More events than a plan names.
    site.add("part", (0..30).map(|n| task_with(n, json!({"event": format!("job_{n:02}.run")}))));
    let reason = format!("=1+1 {HOSTILE} ÄRGER");
    run(site.on_day(&["replay", "--yes", "--reason", "first", "--task", "t-0"])).text();
    run(site.on_day(&["replay", "--yes", "--reason", &reason])).text();
    let history = |arguments: &[&str]| run(site.dlqx(&[&["history", "--config", "dlqx.toml"], arguments].concat()));
    let listed = |arguments: &[&str]| {
        let lines = history(&[arguments, &["--json"]].concat()).json_lines();
        lines.iter().map(|replay| replay["id"].as_str().unwrap()).collect::<Vec<_>>().join(" ")
    };
    let second = site.history().remove(0);
    let actor = second["actor"].as_str().unwrap().to_uppercase();
    let started_at = second["started_at"].as_str().unwrap();
    assert_eq!(
        [
            listed(&["--actor", &actor, "--cell", "a", "--since", "1h"]),
            listed(&["--actor", "%"]),
            listed(&["--cell", "b"])
        ],
        ["R-2 R-1", "", ""]
    );
    assert_eq!(
        [
            listed(&["--event-prefix", "job_29"]),
            listed(&["--event-prefix", "job_00"]),
            listed(&["--event-prefix", "j%"])
        ],
        ["R-2", "R-1", ""]
    );
    assert_eq!(
        [listed(&["--from", started_at]), listed(&["--to", started_at]), listed(&["--text", "ärger"])],
        ["R-2", "R-1", "R-2"]
    );

    let csv = history(&["--csv"]).text();
    let rows: Vec<std::collections::HashMap<String, String>> =
        csv::Reader::from_reader(csv.as_bytes()).deserialize().map(Result::unwrap).collect();
    assert_eq!(
        (rows.len(), &rows[0]["reason"], &*rows[0]["sent"], &*rows[0]["state"]),
        (2, &format!("'{reason}"), "29", "done")
    );
}
