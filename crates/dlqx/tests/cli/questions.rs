//! Expressions, lists of ids and counts by any field.

use std::fs;

use serde_json::json;

use crate::support::{
    HOSTILE, Site,
    receiver::{Receiver, ids},
    recent, run,
    server::{Server, query},
    sorted, task, task_with, task_with_payload,
};

#[tokio::test]
async fn an_expression_is_taken_wherever_a_filter_is_and_a_mistake_is_never_an_empty_answer() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", (0..12).map(task));
    let wanted = r#"payload.n > 7 and workspace_id != "ws_0""#;
    assert_eq!(run(site.on_day(&["summary", "--json", "--where", wanted])).json()["total"], 3);
    let server = Server::of(&site);
    assert_eq!(server.post("counts", query(json!({"where": wanted}))).await["total"], 3);
    run(site.replay(&["--where", wanted, "--where", "payload.n < 11"])).text();
    assert_eq!(receiver.task_ids(), ids([8, 10]));

    run(site.replay(&["--where", "workspace = 'ws_0'"])).fails_with(&["character 1", "`workspace_id`"]);
    run(site.replay(&["--where", ""])).fails_with(&["Expected a field"]);
    for mistaken in ["n > 7", ""] {
        assert_eq!(server.try_post("plans", json!({"query": query(json!({"where": mistaken}))})).await.0, 400);
    }
}

#[test]
fn a_list_of_ids_replays_those_that_are_found_and_names_the_others() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", (0..12).map(task));
    let list = "\u{feff}t-1\r\nt-4 \r\n\r\nt-2\r\ngone\r\n";
    fs::write(site.path("ticket"), Vec::from_iter(list.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    let ran = run(site.replay(&["--ids", "ticket", "--workspace", "ws_1"]));
    assert!(ran.succeeded && ran.err.contains("1 id not found in this range. To look further back"), "{}", ran.err);
    assert!(ran.err.contains("\n  gone\n") && ran.err.contains("other filters:\n  t-2\n"), "{}", ran.err);
    assert_eq!(receiver.task_ids(), ids([1, 4]));

    let mut piped = site.on_day(&["tasks", "--json", "--ids", "-"]);
    piped.stdin(fs::File::open(site.path("ticket")).unwrap());
    assert_eq!(sorted(&run(piped).json_lines(), "id"), ["t-1", "t-2", "t-4"]);
    run(site.replay(&["--ids", "-"])).fails_with(&["no id"]);
}

#[test]
fn a_count_lists_every_value_with_its_digits_and_keeps_text_harmless() {
    let site = Site::new("");
    let odd = ["9007199254740993", "9007199254740993", "null", r#""=1+1""#, &json!(HOSTILE).to_string()]
        .map(|json| task_with_payload(1, &format!(r#"{{"v":{json}}}"#)));
    site.add("odd", odd);
    site.add("many", (0..300).map(|number| task_with(number, json!({"workspace_id": format!("cus_{number}")}))));
    assert_eq!(run(site.on_day(&["count", "--by", "workspace_id", "--json"])).json_lines().len(), 301);

    let count = |format: &[&str]| run(site.on_day(&[&["count", "--by", "payload.v"], format].concat())).text();
    let lines = count(&["--json"]);
    let expected = "{\"value\":null,\"missing\":true,\"count\":300}\n{\"value\":9007199254740993,\"count\":2}\n";
    assert!(lines.starts_with(expected) && lines.ends_with("{\"value\":null,\"count\":1}\n"), "{lines}");
    let csv = count(&["--csv"]);
    assert!(csv.starts_with("value,count\n,300\n9007199254740993,2\n") && csv.contains("\n'=1+1,1\n"), "{csv}");
    let table = count(&[]);
    assert!(table.contains("4 values in 305 dead tasks") && !table.contains('\u{1b}'), "{table}");
    run(site.on_day(&["count", "--by", "currency"])).fails_with(&["`payload.currency`"]);
    run(site.on_day(&["count", "--by", "payload"])).fails_with(&["Name one of the keys"]);
}

#[test]
fn the_manuals_nightly_retry_sends_a_transient_task_three_times_at_most() {
    let site = Site::new("");
    let worker = site.worker(|_| Some(json!({})));
    site.configure(&crate::support::cell("a", "url = 'dead'", &worker.destination()));
    site.add("part", [task_with(1, json!({"dead_at": chrono::Utc::now()})), recent("ValidationError", 600)]);
    let manual = include_str!("../../../../docs/replay.md");
    let recipe = manual.lines().find_map(|line| line.strip_prefix("15 3 * * * dlqx ")).unwrap();
    // Here the nights follow each other at once, so the last one's deaths look like an outage that goes on.
    let recipe = recipe.replace("/etc/dlqx/", "") + " --accept still-failing --json";
    let night = || {
        let dlqx = site.dlqx(&[]);
        let mut shell = std::process::Command::new("/bin/sh");
        shell.args(["-c", &format!("\"$0\" {recipe}")]).arg(dlqx.get_program()).current_dir(site.path(""));
        shell.env_clear().envs(dlqx.get_envs().filter_map(|(name, value)| Some((name, value?))));
        run(shell).json()
    };
    for _ in 0..3 {
        assert_eq!(night()["sent"], 1);
    }
    let plan = night();
    assert_eq!((&plan["to_send"], &plan["replayed_too_often"], worker.received().len()), (&json!(0), &json!(1), 3));
}
