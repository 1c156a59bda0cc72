//! The files of `testdata/cases`, which other tools wrote. Each is opened by its path, with no configuration.

use serde_json::{Value, json};

use crate::support::{Ran, Site, receiver::Receiver, run, sorted};

const RANGE: [&str; 4] = ["--from", "2026-12-27T00:00:00Z", "--to", "2026-12-28T00:00:00Z"];

fn path(case: &str) -> String {
    format!("{}/../../testdata/cases/{case}", env!("CARGO_MANIFEST_DIR"))
}

fn on(case: &str, arguments: &[&str]) -> Ran {
    run(Site::new("").dlqx(&[&[arguments[0], &path(case), "--json"], &arguments[1..], &RANGE].concat()))
}

/// Oldest first.
fn tasks(case: &str) -> Vec<Value> {
    let ran = on(case, &["tasks"]);
    assert_eq!(ran.err, "");
    ran.json_lines().into_iter().rev().collect()
}

fn patterns(case: &str) -> Vec<Value> {
    on(case, &["summary"]).json()["patterns"].as_array().unwrap().clone()
}

fn replay_to(case: &str, destination: &str) -> String {
    let cautions = "still-failing,permanent,strategy";
    let ran = on(case, &["replay", "--yes", "--reason", "fixed", "--accept", cautions, "--destination", destination]);
    assert!(ran.succeeded, "{}", ran.err);
    ran.err
}

/// The bodies in order of their bytes, and the preview.
fn replayed(case: &str) -> (Vec<Vec<u8>>, String) {
    let receiver = Receiver::accepting();
    let preview = replay_to(case, &receiver.url);
    let mut bodies = Vec::from_iter(receiver.received().iter().map(|request| request.body.to_vec()));
    bodies.sort();
    (bodies, preview)
}

#[test]
fn records_are_found_inside_their_wrappers() {
    let messages = tasks("sqs-receive-message.json");
    assert_eq!(
        json!([messages.len(), messages[0]["id"], messages[0]["attempts"]]),
        json!([3, "0d204649-5334-4f5b-a446-913842fdef77", 5])
    );
    let documents = tasks("data-prepper.json");
    assert_eq!(sorted(&documents, "payload"), [r#"{"age":"x0"}"#, r#"{"age":"x1"}"#, r#"{"age":"x2"}"#]);
    assert_eq!(documents[0]["error_message"], "failed to parse field [age] of type [long]");
}

#[test]
fn a_body_that_is_text_is_sent_as_that_text() {
    let (bodies, preview) = replayed("sqs-text-bodies.jsonl");
    assert_eq!(bodies, [&br#"<order id="7"/>"#[..], b"reindex 42", br#"{"order": 1, "x": 1.10}"#]);
    assert!(preview.contains(r#"First body (23 B): {"order": 1, "x": 1.10}"#), "{preview}");
    assert_eq!(sorted(&tasks("kcat.jsonl"), "error_type"), ["org.apache.kafka.connect.errors.DataException"; 3]);
    assert_eq!(replayed("kcat.jsonl").0[0], br#"{foo:"bar 0"}"#);
}

#[test]
fn a_body_in_base64_is_searched_and_sent_decoded() {
    assert_eq!(on("firehose-errors.json", &["tasks", "--text", "u-1"]).json_lines().len(), 1);
    let bodies = replayed("firehose-errors.json").0;
    assert_eq!((bodies.len(), &*bodies[0]), (3, &b"{\"user\":\"u-0\",\"sku\":\"ABC\"}\n"[..]));
    assert_eq!(replayed("rabbitmq-management-get.json").0, [&br#"{"a":1}"#[..], &[0xff, 0]]);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_dump_of_rabbitmq_goes_back_to_its_queue_with_its_headers() {
    let rabbit = crate::support::rabbit::Rabbit::new().await;
    rabbit.declare("work", "classic", json!({})).await;
    replay_to("rabbitmq-management-get.json", &rabbit.url());
    let sent = rabbit.drain("work").await;
    assert_eq!(Vec::from_iter(sent.iter().map(|mail| mail.header("tenant"))), [Some("t1"); 2]);
    assert!(sent.iter().all(|mail| mail.header("x-first-death-queue").is_none()));
}

#[test]
fn a_tables_export_reads_alike_as_json_and_as_csv() {
    let seen = |case| {
        let keys =
            ["id", "event", "task_group", "dead_at", "pattern", "error_type", "error_message", "stack", "payload"];
        Vec::from_iter(tasks(case).iter().map(|task| keys.map(|key| task[key].clone())))
    };
    let from_json = seen("laravel-failed-jobs.json");
    assert_eq!(from_json, seen("laravel-failed-jobs.csv"));
    assert_eq!((from_json.len(), patterns("laravel-failed-jobs.csv").len()), (9, 3));
    assert_eq!(json!([from_json[0][1], from_json[0][5]]), json!([r"App\Jobs\SendInvoice", "ErrorException"]));
    let rows: Value = serde_json::from_slice(&std::fs::read(path("laravel-failed-jobs.json")).unwrap()).unwrap();
    let stored = Vec::from_iter(sorted(rows.as_array().unwrap(), "payload").into_iter().map(String::into_bytes));
    assert_eq!(
        [replayed("laravel-failed-jobs.json").0, replayed("laravel-failed-jobs.csv").0],
        [stored.clone(), stored]
    );
}

#[test]
fn an_error_as_json_text_has_its_type_and_its_stack() {
    let tasks = tasks("error-as-json-text.jsonl");
    assert_eq!(
        sorted(&tasks, "error_type"),
        ["ActiveRecord::RecordNotFound", "Net::ReadTimeout", "NoMethodError", "null"]
    );
    assert_eq!(tasks.iter().filter(|task| task["stack"].to_string().contains("#perform")).count(), 3);
}

#[test]
fn a_job_is_judged_by_its_last_attempt() {
    let counted = |pattern: &Value| json!([pattern["count"], pattern["error_type"]]);
    assert_eq!(Value::from_iter(patterns("bullmq-jobs.json").iter().map(counted)), json!([[4, "TypeError"], [1, ""]]));
    assert_eq!(tasks("bullmq-jobs.json")[4]["error_message"], "job stalled more than allowable limit");
    assert_eq!(Value::from_iter(patterns("oban-rows.jsonl").iter().map(counted)), json!([[3, "KeyError"]]));
    let earlier = &tasks("oban-rows.jsonl")[2]["earlier_attempts"];
    assert_eq!(earlier[1]["error"], "DBConnection.ConnectionError: connection not available");
}

#[test]
fn causes_and_frames_that_are_objects_make_patterns() {
    let frames = Vec::from_iter(patterns("lambda-java-causes.jsonl").iter().map(|pattern| pattern["frame"].clone()));
    assert_eq!(sorted(&frames, "function"), ["com.example.Parse.qty", "com.example.Rates.fetch", "split"]);
}

#[test]
fn a_job_without_a_time_of_death_has_its_nearest_time_and_says_so() {
    let bases = sorted(&tasks("sidekiq-without-failed-at.jsonl"), "dead_at_basis");
    assert_eq!(bases, ["null", "when it was last enqueued", "when it was last enqueued"]);
}

#[test]
fn every_spelling_of_a_moment_is_that_moment() {
    let times = sorted(&tasks("times.jsonl"), "dead_at");
    assert!(times.len() == 11 && times.iter().all(|time| time.starts_with("2026-12-27T08:00:00")), "{times:?}");
}

#[test]
fn a_payload_keeps_its_nan() {
    let ran = on("python-nan.jsonl", &["tasks"]);
    assert!(ran.err.contains("1 record") && ran.err.contains("line 2"), "{}", ran.err);
    assert!(ran.out.lines().count() == 4 && ran.out.contains(r#"{"score":NaN}"#), "{}", ran.out);
    assert!(replayed("python-nan.jsonl").0.contains(&br#"{"score":NaN}"#.to_vec()));
}

#[test]
fn causes_under_one_stack_are_apart_and_a_bug_is_one_whoever_calls_it() {
    assert_eq!(patterns("one-stack-six-causes.jsonl").len(), 6);
    assert_eq!(patterns("one-bug-three-callers.jsonl").len(), 1);
}
