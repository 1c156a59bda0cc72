//! Merges, splits and corrected classes, and the ids of earlier rules.

use serde_json::{Value, json};

use crate::support::{Ran, Site, cell, receiver::Receiver, run, server::query, sorted, task_with, team::Team};

fn failing(number: usize, message: &str) -> Value {
    let dead_at = chrono::Utc::now() - chrono::TimeDelta::seconds(600 + number as i64);
    task_with(number, json!({"error_type": "Refused", "error_message": message, "dead_at": dead_at}))
}

fn no_price(number: usize, name: &str) -> Value {
    failing(number, &format!("no price list for {name}"))
}

fn in_cell(site: &Site, arguments: &[&str]) -> Ran {
    run(site.dlqx(&[arguments, &["--config", "dlqx.toml", "--env", "prod", "--cell", "a", "--since", "1d"]].concat()))
}

fn table(site: &Site) -> Vec<Value> {
    in_cell(site, &["triage", "--json"]).json_lines()
}

fn id_of(site: &Site, text: &str) -> String {
    in_cell(site, &["tasks", "--json", "--text", text]).json_lines()[0]["pattern"].as_str().unwrap().to_owned()
}

fn correct(site: &Site, pattern: &str, flags: &[&str]) -> Ran {
    in_cell(site, &[&["triage", "--pattern", pattern], flags].concat())
}

#[tokio::test]
async fn counts_links_notes_and_replays_follow_a_merge_until_it_is_undone() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", [no_price(0, "acme"), no_price(1, "acme"), no_price(2, "globex"), failing(3, "disk is full")]);
    let [acme, globex] = ["acme", "globex"].map(|name| id_of(&site, name));
    let shown = in_cell(&site, &["triage"]).text();
    assert!(shown.contains("2 patterns are probably one: no price list for ‹any›"), "{shown}");
    assert!(shown.contains(&format!("{globex}  globex")), "{shown}");

    correct(&site, &globex, &["--mute", "1h", "--note", "ask sales"]).text();
    correct(&site, &globex, &["--merge-into", &acme]).text();
    correct(&site, &globex, &["--merge-into", &acme]).fails_with(&["already one"]);
    site.add("later", [no_price(4, "initech")]);
    let merged = table(&site).remove(0);
    assert_eq!((&merged["id"], &merged["count"], &merged["merged"]), (&json!(acme), &json!(4), &json!(true)));
    assert_eq!(merged["triage"]["entries"][1]["note"], "ask sales");
    assert_eq!(merged["triage"]["state"], "ongoing", "the smaller one's mute does not silence it");
    assert_eq!(in_cell(&site, &["tasks", "--json", "--pattern", &globex]).json_lines().len(), 4);
    let preview = in_cell(&site, &["replay", "--dry-run", "--json", "--pattern", &acme]).json();
    assert_eq!((&preview["to_send"], &preview["notes"][0]["note"]), (&json!(4), &json!("ask sales")));

    correct(&site, &globex, &["--unmerge"]).text();
    assert_eq!(sorted(&table(&site), "count"), ["1", "1", "2"], "and the muted one");
    correct(&site, &acme, &["--unmerge"]).fails_with(&["was not merged"]);
    correct(&site, &acme, &["--merge-lookalikes"]).text();
    assert_eq!(id_of(&site, "initech"), acme);
}

#[test]
fn a_template_fits_the_names_that_masking_hides() {
    let site = Site::new("");
    site.configure(&(cell("a", "url = 'dead'", "") + "[masking]\npatterns = ['acme|globex|initech']"));
    site.add("part", [no_price(0, "acme"), no_price(1, "globex")]);
    let first = table(&site).remove(0);
    assert_eq!(first["lookalike"]["differs"], "a masked value");
    let done = correct(&site, first["id"].as_str().unwrap(), &["--merge-lookalikes", "--json"]).text();
    assert!(!done.contains("acme") && !done.contains("globex"), "{done}");
    site.add("later", [no_price(2, "initech")]);
    assert_eq!(sorted(&table(&site), "count"), ["3"]);
}

#[test]
fn a_mute_of_a_p1_id_holds_in_any_range_and_its_reopening_too() {
    const OF_ORDER_503: &str = "p1-06d4d77598ba";
    let site = Site::new("");
    site.add("part", [failing(0, "order 7 not found"), failing(10_000, "order 503 not found")]);
    correct(&site, OF_ORDER_503, &["--mute", "1h"]).text();
    let last_hour = ["triage", "--json", "--config", "dlqx.toml", "--since", "1h"];
    assert_eq!(run(site.dlqx(&last_hour)).text(), "");
    correct(&site, &id_of(&site, "order"), &["--mute", "1h"]).text();
    correct(&site, OF_ORDER_503, &["--reopen"]).text();
    assert_eq!(table(&site).len(), 1);
}

#[test]
fn a_pattern_is_split_by_a_part_and_each_part_can_have_its_own_class() {
    let site = Site::new("");
    site.add(
        "part",
        (0..6).map(|number| failing(number, &format!("order 90{number} got code {}", 70_011 + number % 2))),
    );
    let whole = id_of(&site, "code");
    assert!(correct(&site, &whole, &["--split-by", "0"]).text().contains("70011, 70012"));
    correct(&site, &whole, &["--split-by", "3"]).fails_with(&["no such part"]);
    correct(&site, &whole, &["--split-by", "2", "--note", "see the gateway's list"]).text();
    let part = id_of(&site, "70012");
    correct(&site, &part, &["--set-class", "transient"]).text();
    correct(&site, &whole, &["--set-class", "transient"]).fails_with(&["is now 2 patterns"]);

    let parts = table(&site);
    assert_eq!(sorted(&parts, "template"), ["[70011] order ‹n› got code ‹n›", "[70012] order ‹n› got code ‹n›"]);
    assert_eq!(sorted(&parts, "class"), ["transient", "unknown"]);
    assert!(parts.iter().all(|part| part["triage"].to_string().contains("gateway's list")));
    assert_eq!(in_cell(&site, &["tasks", "--json", "--pattern", &whole]).json_lines().len(), 6);
    site.add("other", [failing(9, "disk is full")]);
    let other = id_of(&site, "disk");
    correct(&site, &other, &["--merge-into", &part]).text();
    correct(&site, &whole, &["--unsplit"]).text();
    assert_eq!(Vec::from_iter(table(&site).iter().map(|row| row["id"].as_str().unwrap().to_owned())), [whole, other]);
}

#[tokio::test]
async fn a_correction_needs_an_operator_of_every_cell_and_is_audited() {
    let team = Team::new("");
    let server = team.serve();
    let [operator, admin] = ["operator", "admin"].map(|group| server.with_token(team.issuer.token(group)));
    let pattern = admin.post("counts", query(json!({}))).await["patterns"][0]["id"].take();
    let request = json!({"query": query(json!({})), "pattern": pattern, "action": "classify", "class": "permanent"});
    assert_eq!(operator.try_post("triage/entries", request.clone()).await.0, 403);
    admin.post("triage/entries", request).await;
    let row = operator.post("counts", query(json!({}))).await["patterns"][0].take();
    assert_eq!([&row["id"], &row["class"]], [&pattern, &json!("permanent")]);
    assert!(admin.get("audit").await.to_string().contains("pattern.classify"));

    let own_expression = json!({"query": query(json!({})), "pattern": pattern, "action": "split", "split_by": "(.*)"});
    assert_eq!(admin.try_post("triage/entries", own_expression).await.0, 400);
}

#[test]
fn a_p1_id_selects_what_it_did_where_the_rules_now_join_or_read_more() {
    let site = Site::new("");
    let only_stack =
        json!({"error_type": "", "error_message": "", "stack": "KeyError: no sku\n    at pay (/a.js:1:1)"});
    let mut with_stack = failing(9, "");
    with_stack.as_object_mut().unwrap().extend(only_stack.as_object().unwrap().clone());
    site.add("part", [failing(0, "order 7 not found"), failing(1, "order 503 not found"), with_stack]);
    let rows = table(&site);
    assert_eq!((&rows[0]["count"], &rows[0]["class"]), (&json!(2), &json!("permanent")));
    let with = |pattern| in_cell(&site, &["tasks", "--json", "--pattern", pattern]).json_lines();
    // As 0.1.0 printed them.
    assert_eq!(sorted(&with("p1-06d4d77598ba"), "id"), ["t-1"]);
    assert_eq!(sorted(&with("p1-a59cb927f30b"), "error_type"), ["KeyError"]);
}
