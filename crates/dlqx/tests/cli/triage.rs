use serde_json::{Value, json};

use crate::support::{
    HOSTILE, Ran, Site, cell, eventually, receiver::Receiver, recent, run, server::query, task, task_with, team::Team,
};

const DAY: i64 = 1440;

fn in_cell(site: &Site, arguments: &[&str]) -> Ran {
    run(site.dlqx(&[arguments, &["--config", "dlqx.toml", "--env", "prod", "--cell", "a"]].concat()))
}

/// Each open pattern's type and state, in order.
fn open(site: &Site) -> Vec<String> {
    let describe = |row: &Value| format!("{} {}", row["error_type"], row["triage"]["state"]).replace('"', "");
    in_cell(site, &["triage", "--json"]).json_lines().iter().map(describe).collect()
}

fn decide(site: &Site, error_type: &str, flags: &[&str]) -> Ran {
    let found = in_cell(site, &["summary", "--json", "--since", "7d", "--text", error_type]).json();
    in_cell(site, &[&["triage", "--pattern", found["patterns"][0]["id"].as_str().unwrap()], flags].concat())
}

#[tokio::test]
async fn a_pattern_goes_from_new_to_resolved_and_regressed() {
    let site = Site::new("");
    site.add("old", [recent("Ancient", 9 * DAY), recent("Steady", 5 * DAY), recent("Steady", 10), recent("Fresh", 30)]);
    assert_eq!(open(&site), ["Fresh new", "Steady ongoing"]);

    decide(&site, "Fresh", &["--acknowledge"]).text();
    assert_eq!(open(&site), ["Steady ongoing", "Fresh acknowledged"]);
    assert!(decide(&site, "Steady", &["--resolve"]).text().contains("Still open: 2 tasks"));
    site.add("late", [recent("Steady", 5)]);
    assert_eq!(open(&site), ["Fresh acknowledged"], "a death from before the fix is no regression");
    site.add("again", [recent("Steady", 0)]);
    assert_eq!(open(&site), ["Steady regressed", "Fresh acknowledged"]);

    decide(&site, "Steady", &["--mute", "1h"]).text();
    assert_eq!(open(&site), ["Fresh acknowledged"]);
    decide(&site, "Steady", &["--mute", "5s"]).text();
    eventually(async || (open(&site) == ["Steady ongoing", "Fresh acknowledged"]).then_some(())).await;
    in_cell(
        &site,
        &["dismiss", "--since", "7d", "--yes", "--accept", "strategy", "--reason", "obsolete", "--text", "steady"],
    )
    .text();
    decide(&site, "Fresh", &["--reopen"]).text();
    assert_eq!(open(&site), ["Fresh ongoing"]);
}

#[test]
fn nothing_is_new_in_an_archive_that_is_as_young_as_the_pattern() {
    let site = Site::new("");
    let first = recent("First", 30);
    site.add("part", [&first]);
    assert_eq!(open(&site), ["First ongoing"]);
    site.add("more", [recent("Second", 0)]);
    assert_eq!(open(&site), ["Second new", "First ongoing"]);
    let since = in_cell(&site, &["summary", "--json", "--since", "1h"]).json()["watching_since"].clone();
    assert_eq!(since.as_str().unwrap()[..19], first["dead_at"].as_str().unwrap()[..19]);
}

#[test]
fn a_note_shows_in_the_history_and_before_a_replay() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", [recent("Noted", 30), recent("Other", 30)]);
    decide(&site, "Noted", &["--note", HOSTILE]).text();
    decide(&site, "Noted", &["--note", " "]).fails_with(&["required"]);
    in_cell(&site, &["triage", "--pattern", "p1-nothing", "--resolve"]).fails_with(&["No task", "p1-nothing"]);

    let history =
        |text| run(site.dlqx(&["history", "--config", "dlqx.toml", "--triage", "--json", "--text", text])).json_lines();
    assert_eq!((&history("drop table")[0]["note"], history("absent").len()), (&json!(HOSTILE), 0));
    let preview = |text| in_cell(&site, &["replay", "--dry-run", "--since", "1h", "--text", text]).text();
    assert!(preview("Noted").contains("DROP TABLE") && !preview("Noted").contains('\u{1b}'));
    assert!(!preview("Other").contains("DROP TABLE"));
}

#[tokio::test]
async fn a_decision_holds_and_shows_only_in_its_cells() {
    let team = Team::new("");
    std::fs::copy(team.site.path("dead/part"), team.site.path("other/part")).unwrap();
    let server = team.serve();
    let [operator, neighbour, admin] =
        ["operator", "neighbour", "admin"].map(|group| server.with_token(team.issuer.token(group)));
    let pattern = operator.post("counts", query(json!({}))).await["patterns"][0]["id"].clone();
    let request = json!({"query": query(json!({})), "pattern": pattern, "action": "resolve", "note": "only here"});
    assert_eq!(operator.post("triage/entries", request).await["left"], 5);

    let listed =
        async |cells| admin.post("triage", query(json!({"cells": cells}))).await["patterns"].as_array().unwrap().len();
    assert_eq!([listed(json!(["a"])).await, listed(json!(["b"])).await, listed(json!(["a", "b"])).await], [0, 1, 1]);
    assert_eq!(neighbour.get("triage/entries").await, json!([]));
    assert_eq!(admin.get("audit").await[0]["action"], "pattern.resolve");
}

#[tokio::test]
async fn a_note_on_two_cells_reaches_the_operator_of_one_even_for_a_small_pattern() {
    let team = Team::new("");
    let larger = (10..22).map(|number| {
        task_with(number, json!({"error_type": format!("Error{}", ["A", "B", "C", "D", "E", "F"][number % 6])}))
    });
    team.site.add("part", larger.chain([task(0)]));
    let server = team.serve();
    let [operator, admin] = ["operator", "admin"].map(|group| server.with_token(team.issuer.token(group)));
    let both = query(json!({"cells": ["a", "b"]}));
    let pattern = admin.post("counts", both.clone()).await["patterns"][6]["id"].clone();
    admin
        .post("triage/entries", json!({"query": both, "pattern": pattern, "action": "note", "note": "DO NOT REPLAY"}))
        .await;

    for entry in [&operator.get("triage/entries").await[0], &operator.preview(query(json!({}))).await["notes"][0]] {
        assert_eq!((&entry["note"], &entry["cells"]), (&json!("DO NOT REPLAY"), &json!(["a"])));
    }
}

#[test]
fn the_configured_rules_reach_the_table() {
    let site = Site::new("");
    let rule = "[[patterns.rules]]\nerror_type = 'Acme'\ngroup = 'Acme is down'\nclass = 'permanent'\n";
    site.configure(&(cell("a", "url = 'dead'", "") + rule));
    site.add("part", [recent("AcmeOne", 1), recent("AcmeTwo", 1), recent("Other", 1)]);
    let row = in_cell(&site, &["summary", "--json", "--since", "1h"]).json()["patterns"][0].clone();
    assert_eq!(
        (&row["count"], &row["class"], &row["grouped_by"][0]["value"]),
        (&json!(2), &json!("permanent"), &json!("Acme is down"))
    );
}
