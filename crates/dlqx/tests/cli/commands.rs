use std::{fs, process::Stdio};

use serde_json::json;

use crate::support::{
    AWKWARD_PAYLOAD, DAY, HOSTILE, Site, receiver::Receiver, run, task, task_with, task_with_payload,
};

#[test]
fn mistakes_on_the_command_line_name_their_cause_and_the_fix() {
    let site = Site::new("");
    site.add("part", [task(1)]);
    let fails = |arguments: &[&str], words: &[&str]| run(site.dlqx(arguments)).fails_with(words);
    fails(&["summary", "dead", "--from", DAY[3], "--to", DAY[1]], &["reversed", "Swap"]);
    fails(&["summary", "dead"], &["time range is required", "--since"]);
    fails(&["summary", "dead", "--since", "6"], &["a number and a unit"]);
    fails(&["summary", "gone", "--since", "6h"], &["gone", "Check the path"]);
    fails(&["summary", "dead", "--since", "6h", "--workspace", ""], &["value is empty"]);
    fails(&["summary", "--config", "dlqx.toml", "--since", "6h", "--env", "porod"], &["--env prod"]);
    fails(
        &["summary", "--config", "dlqx.toml", "--since", "6h", "--env", "prod", "--cell", "b"],
        &["no cell \"b\"", "a in prod"],
    );
    fails(&["serve", "--config", "dlqx.toml", "--listen", "0.0.0.0:0"], &["this machine only"]);
    run(site.replay(&[])).fails_with(&["no destination", "--destination"]);
    run(site.on_day(&["replay", "--yes", "--reason", " "])).fails_with(&["reason is required"]);
}

#[test]
fn tasks_prints_each_payload_as_it_was_stored_and_keeps_other_keys() {
    let site = Site::new("");
    site.add(
        "part",
        [task_with_payload(1, AWKWARD_PAYLOAD), task_with(2, json!({"class": "Mailer", "trace": [1]})).to_string()],
    );
    assert!(run(site.on_day(&["tasks", "--json", "--text", "18446744073709551615"])).text().contains(AWKWARD_PAYLOAD));

    let newest = run(site.on_day(&["tasks", "--json"])).json_lines().remove(0);
    let fields = ["id", "dead_at", "class", "record.class", "trace"].map(|key| newest[key].clone());
    assert_eq!(
        fields,
        [json!("t-2"), json!("2026-12-01T10:00:00.002Z"), json!("transient"), json!("Mailer"), json!([1])]
    );
    let of_pattern =
        run(site.on_day(&["tasks", "--json", "--pattern", newest["pattern"].as_str().unwrap(), "--workspace", "ws_1"]));
    assert_eq!(of_pattern.json()["id"], "t-1");
}

#[test]
fn hostile_text_stays_text_in_the_terminal_in_headers_and_in_the_journal() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    let fields = ["id", "event", "workspace_id", "actor", "error_type", "error_message"]
        .map(|key| (key.to_owned(), json!(HOSTILE)));
    site.add("part\u{202e}", [task_with(1, serde_json::Map::from_iter(fields).into()).to_string(), HOSTILE.to_owned()]);

    let history = site.dlqx(&["history", "--config", "dlqx.toml"]);
    for command in [
        site.on_day(&["summary"]),
        site.on_day(&["tasks"]),
        site.on_day(&["replay", "--yes", "--reason", HOSTILE]),
        history,
    ] {
        let ran = run(command);
        let printed = ran.err.clone() + &ran.text();
        assert!(
            printed.contains(r"X-Evil: 1\u{1b}[31m") && !printed.contains(['\u{1b}', '\r', '\u{202e}']),
            "{printed}"
        );
    }
    let request = &receiver.received()[0];
    assert!(
        request.header("dlqx-event").ends_with("%0D%0AX-Evil:%201%1B[31m") && !request.headers.contains_key("x-evil")
    );
    assert_eq!(site.history()[0]["reason"], HOSTILE);
}

#[test]
fn nothing_is_sent_on_a_dry_run_or_without_a_yes() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", (0..3).map(task));
    let answering = |answer: &str| {
        fs::write(site.path("answer"), answer).unwrap();
        let mut command = site.on_day(&["replay", "--reason", "fixed"]);
        command.stdin(Stdio::from(fs::File::open(site.path("answer")).unwrap()));
        run(command)
    };
    assert_eq!(run(site.replay(&["--dry-run"])).json()["to_send"], 3);
    answering("").fails_with(&["Send 3 tasks in prod", "--yes"]);
    answering("n\n").fails_with(&["Nothing was sent"]);
    assert_eq!((receiver.received().len(), site.history().len()), (0, 0));
    assert!(answering("y\n").text().contains("R-1 finished: 3 of 3 sent"));
}

#[test]
fn a_folder_without_a_configuration_has_a_history_of_its_own() {
    let receiver = Receiver::accepting();
    let site = Site::new("");
    site.add("part", (0..2).map(task));
    let replay = || {
        run(site.dlqx(
            &[&["replay", "dead/", "-y", "--reason", "fixed", "--destination", &receiver.url], &DAY[..]].concat(),
        ))
        .text()
    };
    replay();
    assert!(replay().contains("2  skipped: already replayed"));
    assert_eq!(receiver.received().len(), 2);
    assert_eq!(run(site.dlqx(&["history", "./dead", "--json"])).json()["sent"], 2);
}
