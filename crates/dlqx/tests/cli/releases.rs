//! What each release stored, in `testdata/releases`, still opens whole.
//!
//! `UPDATE_SNAPSHOTS=1` adds the folder of this version if there is none. A folder is never changed afterwards.

use std::{collections::BTreeMap, fs, path::Path, process::Command};

use serde_json::{Value, json};

use crate::support::{
    mail::{Mail, bodies},
    rabbit::Rabbit,
    receiver::Receiver,
    server::{Server, query},
    *,
};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/releases");
/// A plan is sent only to its own destination, so neither of these may change from run to run.
const ENDPOINT: &str = "127.0.0.1:17351";
const QUEUE_URL: &str = "http://127.0.0.1:1/123456789012/jobs";
const VHOST: &str = "releases";

#[tokio::test]
#[ignore]
async fn what_each_release_stored_opens_whole() {
    let own = Path::new(RELEASES).join(env!("CARGO_PKG_VERSION"));
    let queue = accepting_queue();
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() && !own.join("queue").exists() {
        write(&own).await;
    }
    assert!(own.join("queue").exists(), "a new version needs its folder: run this with UPDATE_SNAPSHOTS=1");
    for release in fs::read_dir(RELEASES).unwrap().map(|entry| entry.unwrap().path()) {
        check_journal(&release.join("sqlite"), None, &queue).await;
        let url = postgres::empty_journal();
        postgres::execute(&url, fs::read_to_string(release.join("postgres/journal.sql")).unwrap()).unwrap();
        check_journal(&release.join("postgres"), Some(url), &queue).await;
        check_archive(&release.join("queue")).await;
    }
}

#[tokio::test]
#[ignore]
async fn a_workers_answer_in_a_journal_of_schema_1_stays_whole_and_masking_still_hides_it() {
    const ANSWERED: &str = "HTTP 422 Unprocessable Entity: no such user: ann";
    let update = format!("UPDATE plan_tasks SET detail = '{ANSWERED}' WHERE state = 'failed'");
    let release = Path::new(RELEASES).join("0.1.0");
    for postgres in [None, Some(postgres::empty_journal())] {
        let site = Site::with_journal("", postgres.clone());
        if let Some(url) = postgres {
            let dump = fs::read_to_string(release.join("postgres/journal.sql")).unwrap();
            postgres::execute(&url, dump + &update).unwrap();
        } else {
            copy(&release.join("sqlite"), &site.path(""));
            run_in_sqlite(&site, &update);
        }
        for (masking, shown) in [("", ANSWERED), ("[masking]\npaths = ['/user']", "HTTP 422 Unprocessable Entity")] {
            site.configure(&(cell("a", "url = 'dead'", "kind = 'http', url = 'http://127.0.0.1:1'") + masking));
            assert_eq!(Server::of(&site).get("replays/R-1/tasks?outcome=failed").await[0]["detail"], shown);
        }
    }
}

fn run_in_sqlite(site: &Site, statement: &str) {
    let script = "import sqlite3, sys; sqlite3.connect('journal.db').executescript(sys.argv[1])";
    let mut command = Command::new("python3");
    command.args(["-c", script, statement]).current_dir(site.path(""));
    run(command).text();
}

async fn check_journal(stored: &Path, postgres: Option<String>, queue: &Receiver) {
    let site = site_with_journal(postgres);
    let received_before = queue.received().len();
    copy(stored, &site.path(""));
    let server = Server::of(&site);
    let mut then = answers_in(stored);
    let selected = async |pattern| {
        let page = server.post("tasks", json!({"query": query(json!({"pattern": pattern}))})).await;
        page["tasks"].as_array().unwrap().clone()
    };
    check_pattern_ids(&mut then["tasks"], selected).await;
    assert_holds(&read_journal(&server).await, &then, &stored.display().to_string());
    let triage = server.post("counts", query(json!({}))).await["patterns"][0]["triage"].take();
    assert_eq!([&triage["state"], &triage["entries"][0]["note"]], ["acknowledged", "On it"]);

    let paused = server.get("replays/R-4").await;
    server.post("replays/R-4/rate", json!({"rate": 100_000})).await;
    let resumed = server.ended(&server.post("replays/R-4/go-on", json!({})).await).await;
    assert_eq!((&paused["sent"], &resumed["sent"]), (&json!(0), &json!(2)));
    assert!(
        queue.received()[received_before..]
            .iter()
            .any(|request| request.body.windows(16).any(|part| part == b"9007199254740993"))
    );
}

async fn check_archive(stored: &Path) {
    let (site, rabbit) = site_with_queue().await;
    copy(stored, &site.path(""));
    let mut then = answers_in(stored);
    let selected = async |pattern: String| run(site.ever(&["tasks", "--json", "--pattern", &pattern])).json_lines();
    check_pattern_ids(&mut then, selected).await;
    assert_holds(&site.tasks().into(), &then, &stored.display().to_string());
    // Only the ledger tells that the first was moved after it was copied. The last is still in the queue.
    rabbit.put("dead", &letters()[2..]).await;
    assert_eq!(run(site.collect(&[])).json()["added"], 0);
    assert_eq!(run(site.collect(&["--restore"])).json()["restored"], 2);
    assert_eq!(bodies(&rabbit.drain("dead").await), bodies(&letters()));
}

async fn write(folder: &Path) {
    for (name, postgres) in [("sqlite", None), ("postgres", Some(postgres::empty_journal()))] {
        let site = site_with_journal(postgres.clone());
        let folder = folder.join(name);
        let answers = fill_journal(&site).await;
        keep(&site, "dead", &folder, &answers);
        match postgres {
            Some(url) => fs::write(folder.join("journal.sql"), postgres::dump(&url)).unwrap(),
            // One file, with what the write-ahead log holds.
            None => run_in_sqlite(&site, &format!("VACUUM INTO '{}'", folder.join("journal.db").display())),
        }
    }
    let (site, rabbit) = site_with_queue().await;
    for (letter, flags) in letters().chunks(1).zip([&[][..], &["--move"], &[]]) {
        rabbit.put("dead", letter).await;
        run(site.collect(flags)).text();
    }
    keep(&site, "collected", &folder.join("queue"), &site.tasks().into());
}

/// A replay with a return and a failure, a dismissal, an edit, a replay that waits, and a decision with a note.
async fn fill_journal(site: &Site) -> Value {
    let in_workspace = |workspace: &str, number| task_with(number, json!({"workspace_id": workspace})).to_string();
    let tasks = [("sent", 0), ("sent", 1), ("sent", 2), ("dismissed", 3), ("edited", 4), ("waiting", 5)];
    let awkward = task_with_payload(6, AWKWARD_PAYLOAD).replace("ws_0", "waiting");
    let empty =
        task_with(7, json!({"workspace_id": "sent", "payload": null})).to_string().replace(r#""payload":null,"#, "");
    site.add(
        "part",
        tasks.map(|(workspace, number)| in_workspace(workspace, number)).into_iter().chain([awkward, empty]),
    );
    let server = Server::of(site);
    let start = async |workspace: &str, mut request: Value, mut confirmation: Value| {
        request["query"] = query(json!({"workspace_id": workspace}));
        let plan = server.post("plans", request).await;
        confirmation["accept"] = plan["checks"].as_array().unwrap().iter().map(|check| check["name"].clone()).collect();
        server.confirm_with(&plan, confirmation).await
    };
    server.ended(&start("sent", json!({}), json!({"reason": HOSTILE})).await).await;
    site.add("return", [task_with(1, json!({"replay_id": "R-1", "dead_at": chrono::Utc::now()}))]);
    server.until(|replay| replay["died_again_same"] == 1).await;
    start("dismissed", json!({"action": "dismiss"}), json!({})).await;
    server.ended(&start("edited", json!({"payload": r#"{"n":40}"#}), json!({})).await).await;
    start("waiting", json!({"action": "delayed_resend"}), json!({"delay_seconds": 3600, "jitter_seconds": 0})).await;
    server.post("replays/R-4/pause", json!({})).await;
    let pattern = server.post("counts", query(json!({}))).await["patterns"][0]["id"].clone();
    let decision = json!({"query": query(json!({})), "pattern": pattern, "action": "acknowledge", "note": "On it"});
    server.post("triage/entries", decision).await;
    read_journal(&server).await
}

async fn read_journal(server: &Server) -> Value {
    let mut all = json!({"tasks": server.post("tasks", json!({"query": query(json!({}))})).await["tasks"]});
    let of_replays = (1..=4).map(|number| format!("replays/R-{number}/tasks"));
    for route in ["replays", "audit", "triage/entries"].map(String::from).into_iter().chain(of_replays) {
        all[&route] = server.get(&route).await;
    }
    all
}

/// Newer rules give the tasks other ids, so these are taken out. Each must still select the tasks that had it.
async fn check_pattern_ids(tasks: &mut Value, selected: impl AsyncFn(String) -> Vec<Value>) {
    let mut by_pattern: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for task in tasks.as_array_mut().unwrap() {
        let pattern = task.as_object_mut().unwrap().remove("pattern").unwrap();
        by_pattern.entry(pattern.as_str().unwrap().to_owned()).or_default().push(task.clone());
    }
    for (pattern, tasks) in by_pattern {
        assert_eq!(sorted(&selected(pattern).await, "id"), sorted(&tasks, "id"));
    }
}

/// Later versions may add fields. `checked_at` moves on with every look.
fn assert_holds(now: &Value, then: &Value, place: &str) {
    match (now, then) {
        (Value::Object(_), Value::Object(fields)) => {
            for (key, value) in fields.iter().filter(|(key, _)| *key != "checked_at") {
                assert_holds(&now[key], value, &format!("{place}/{key}"));
            }
        }
        (Value::Array(now), Value::Array(then)) if now.len() == then.len() => {
            for (now, then) in now.iter().zip(then) {
                assert_holds(now, then, place);
            }
        }
        _ => assert_eq!(now, then, "{place}"),
    }
}

fn accepting_queue() -> Receiver {
    Receiver::at(ENDPOINT, |request| {
        let batch: Value = serde_json::from_slice(&request.body).unwrap();
        let entries = batch["Entries"].as_array().into_iter().flatten();
        let sent = entries.map(|entry| json!({"Id": entry["Id"], "MessageId": "1", "MD5OfMessageBody": ""}));
        (200, json!({"Successful": Vec::from_iter(sent), "Failed": []}).to_string())
    })
}

fn site_with_journal(postgres: Option<String>) -> Site {
    let site = Site::with_journal("", postgres);
    let destination = format!("kind = 'sqs', queue_url = '{QUEUE_URL}', endpoint = 'http://{ENDPOINT}'");
    site.configure(&(cell("a", "url = 'dead'", &destination) + "allow_edit = true\n"));
    site
}

/// An archive names its queue and virtual host, and refuses any other.
async fn site_with_queue() -> (Site, Rabbit) {
    let rabbit = Rabbit::named(VHOST).await;
    rabbit.declare("dead", "classic", json!({})).await;
    rabbit.drain("dead").await;
    (Site::reading(&rabbit.source("queue", "dead"), ""), rabbit)
}

fn letters() -> [Mail; 3] {
    [Mail::new(AWKWARD_PAYLOAD).with("type", "mail"), Mail::new([0xff, 0, 0xfe]), Mail::new("plain text")]
}

fn answers_in(folder: &Path) -> Value {
    serde_json::from_slice(&fs::read(folder.join("answers.json")).unwrap()).unwrap()
}

fn keep(site: &Site, archive: &str, folder: &Path, answers: &Value) {
    copy(&site.path(archive), &folder.join(archive));
    fs::write(folder.join("answers.json"), answers.to_string() + "\n").unwrap();
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for path in fs::read_dir(from).unwrap().map(|entry| entry.unwrap().path()) {
        let inside = to.join(path.file_name().unwrap());
        if path.is_dir() { copy(&path, &inside) } else { _ = fs::copy(&path, inside).unwrap() }
    }
}
