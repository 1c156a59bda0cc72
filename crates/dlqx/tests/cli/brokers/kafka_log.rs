//! What a topic's log can do to a reader: time, compaction, transactions, retention and a broker that is killed.

use std::{process::Stdio, time::Duration};

use chrono::{TimeDelta, Utc};
use rdkafka::{
    Message,
    producer::{FutureProducer, FutureRecord, Producer},
};
use serde_json::{Value, json};

use crate::support::{Process, Site, eventually, kafka::Kafka, mail::Mail, run, services, sorted, unique_name};

fn record<'a>(topic: &'a str, body: &'a str) -> FutureRecord<'a, [u8], [u8]> {
    FutureRecord::to(topic).partition(0).payload(body.as_bytes())
}

fn hours_ago(hours: i64) -> i64 {
    (Utc::now() - TimeDelta::hours(hours)).timestamp_millis()
}

fn last_hour(kafka: &Kafka, topic: &str) -> Value {
    let url = format!("kafka://{}/{topic}", kafka.brokers);
    run(Site::new("").dlqx(&["summary", &url, "--since", "1h", "--json"])).json()
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_range_reads_from_its_own_offset_and_one_past_the_end_reads_only_the_last_block() {
    let kafka = Kafka::local().await;
    let dead = kafka.topic().await;
    kafka.produce((0..9000).map(|_| record(&dead, "{}").timestamp(hours_ago(10)))).await;
    let quiet = last_hour(&kafka, &dead);
    assert_eq!((&quiet["total"], &quiet["scan"]["records"]), (&json!(0), &json!(9000 - 2 * 4096)));
    assert!(quiet["nearest"].is_string(), "{quiet}");

    // Timestamps are in no order.
    kafka.produce([0, 10, 0].map(|hours| record(&dead, "{}").timestamp(hours_ago(hours)))).await;
    assert_eq!(last_hour(&kafka, &dead)["total"], 2);
}

#[tokio::test]
async fn a_broker_that_cannot_search_by_time_is_read_from_the_start() {
    let kafka = Kafka::mock();
    let dead = kafka.topic().await;
    kafka.produce((0..5000).map(|_| record(&dead, "{}"))).await;
    assert_eq!(last_hour(&kafka, &dead)["total"], 5000);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn only_what_a_transaction_has_committed_is_a_task() {
    let kafka = Kafka::new().await;
    let dead = kafka.topic().await;
    let patience = Duration::from_secs(60);
    let producer: FutureProducer = kafka.settings().set("transactional.id", unique_name()).create().unwrap();
    producer.init_transactions(patience).unwrap();
    for fate in ["aborted", "committed", "aborted", "open"] {
        producer.begin_transaction().unwrap();
        producer.send(record(&dead, fate), patience).await.unwrap();
        match fate {
            "aborted" => producer.abort_transaction(patience).unwrap(),
            "committed" => producer.commit_transaction(patience).unwrap(),
            _ => {}
        }
    }
    let site = Site::reading(&kafka.keys(Some(&dead)), "");
    assert_eq!(sorted(&site.tasks(), "payload"), ["committed"]);
    assert!(run(site.collect(&["--status"])).json()["partitions"][0]["oldest"].is_string());
    producer.commit_transaction(patience).unwrap();
    eventually(async || (sorted(&site.tasks(), "payload") == ["committed", "open"]).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_compacted_topic_is_read_across_its_gaps_and_its_tasks_keep_their_ids() {
    let kafka = Kafka::new().await;
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    let dead = kafka.topic_with(&eager).await;
    let keyed = [("a", "old"), ("b", "only"), ("a", "older"), ("a", "last")];
    kafka.produce(keyed.map(|(key, body)| record(&dead, body).key(key.as_bytes()))).await;
    let site = Site::reading(&kafka.keys(Some(&dead)), "");
    let id_of = |tasks: &[Value]| tasks.iter().find(|task| task["payload"] == "last").unwrap()["id"].clone();
    let id = id_of(&site.tasks());

    let tasks = eventually(async || {
        // Only a segment that a later record has closed is compacted.
        kafka.produce([record(&dead, "filler").key(b"filler")]).await;
        let mut tasks = site.tasks();
        tasks.retain(|task| task["payload"] != "filler");
        (tasks.len() == 2).then_some(tasks)
    })
    .await;
    assert_eq!((sorted(&tasks, "stream_offset"), id_of(&tasks)), (vec!["1".into(), "3".into()], id));
    let partition = run(site.collect(&["--status"])).json()["partitions"][0].take();
    assert!(partition["retention"].as_str().unwrap().starts_with("compacted") && partition["expires_at"].is_null());
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn it_tells_the_retention_what_that_has_removed_and_when_the_oldest_expires() {
    let kafka = Kafka::new().await;
    let dead = kafka.topic_with(&[("retention.ms", "7200000"), ("retention.bytes", "5000000")]).await;
    kafka.produce((0..5).map(|_| record(&dead, "expired").timestamp(hours_ago(3)))).await;
    eventually(async || kafka.records(&dead).is_empty().then_some(())).await;
    kafka.produce([record(&dead, "kept")]).await;

    let site = Site::reading(&kafka.keys(Some(&dead)), "");
    assert_eq!(sorted(&site.tasks(), "stream_offset"), ["5"]);
    let partition = run(site.collect(&["--status"])).json()["partitions"][0].take();
    let time = |key: &str| partition[key].as_str().unwrap().parse::<dlqx_model::Time>().unwrap();
    assert_eq!(time("expires_at") - time("oldest"), TimeDelta::hours(2));
    assert_eq!(partition["retention"], "2 h, 5.0 MB a partition");
    let said = run(site.ever(&["summary"]));
    assert!((said.out + &said.err).contains("removed by retention"));
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_broker_that_is_killed_during_a_replay_loses_no_task_and_hides_no_duplicate() {
    const TASKS: usize = 1500;
    let kafka = Kafka::alone().await;
    let dead = kafka.topic().await;
    let jobs = kafka.topic().await;
    kafka.put(&dead, &Mail::numbered(0..TASKS)).await;
    let site = Site::reading(&kafka.keys(Some(&dead)), &(kafka.keys(Some(&jobs)) + ", purpose = 'write'"));
    let flags = ["replay", "--yes", "--reason", "fixed", "--rate", "200", "--accept", "strategy,still-failing"];
    let mut replay = Process(site.ever(&flags).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
    let before = eventually(async || Some(kafka.records(&jobs).len()).filter(|sent| *sent > 0)).await;
    services("crash-kafka");
    assert!(before < TASKS, "it was never interrupted");
    replay.0.wait().unwrap();

    let replay = eventually(async || {
        let replay = site.history().remove(0);
        if replay["sent"] == TASKS {
            return Some(replay);
        }
        run(site.steer(if replay["state"] == "done" { "--retry" } else { "--resume" }, "R-1"));
        None
    })
    .await;
    let mut bodies = Vec::from_iter(kafka.records(&jobs).iter().map(|record| record.payload().unwrap().to_vec()));
    let arrived = bodies.len();
    bodies.sort();
    bodies.dedup();
    assert_eq!(bodies.len(), TASKS);
    assert!((arrived - TASKS) as u64 <= replay["possibly_duplicated"].as_u64().unwrap(), "{arrived}: {replay}");
}
