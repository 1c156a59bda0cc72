//! A collector that is killed, and a broker that crashes under it.

use std::{collections::HashMap, process::Stdio};

use serde_json::{Value, json};

use crate::support::{Process, Site, eventually, mail::Mail, rabbit::Rabbit, run, sqs};

const MESSAGES: usize = 6000;

fn start_moving(site: &Site) -> Process {
    Process(site.collect(&["--move"]).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
}

/// The files of records in the archive.
fn archived(site: &Site) -> usize {
    fn count(folder: &std::path::Path) -> usize {
        let paths = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let is_records = |name: &str| name.ends_with(".gz") && !name.starts_with('.');
        paths.map(|path| count(&path) + usize::from(is_records(path.file_name().unwrap().to_str().unwrap()))).sum()
    }
    count(&site.path("collected"))
}

/// Returns as soon as one more batch is in the archive, which is before or while it is acknowledged.
fn until_next_batch(site: &Site, collector: &mut Process) {
    let before = archived(site);
    while archived(site) == before && collector.0.try_wait().unwrap().is_none() {
        std::thread::yield_now();
    }
}

/// Every message is there, and all but one record of each are marked.
fn assert_none_lost(site: &Site, messages: usize) {
    let mut unmarked = HashMap::new();
    for task in site.tasks() {
        *unmarked.entry(task["payload"]["n"].as_u64().unwrap()).or_insert(0) +=
            usize::from(task["message"]["possible_duplicate"] == Value::Null);
    }
    assert_eq!((unmarked.len(), unmarked.values().filter(|records| **records != 1).count()), (messages, 0));
}

async fn move_the_rest(rabbit: &Rabbit, site: &Site) {
    eventually(async || {
        let ran = run(site.collect(&["--move"]));
        (ran.succeeded && ran.json()["seen"] == 0 && rabbit.depth("dead").await == 0).then_some(())
    })
    .await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_move_that_is_killed_again_and_again_loses_nothing_and_marks_its_duplicates() {
    let rabbit = Rabbit::new().await;
    rabbit.declare("dead", "classic", json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..MESSAGES)).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), "");
    for _ in 0..4 {
        until_next_batch(&site, &mut start_moving(&site));
    }
    assert!(rabbit.depth("dead").await > 0, "it was never interrupted");
    move_the_rest(&rabbit, &site).await;
    assert_none_lost(&site, MESSAGES);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_broker_that_crashes_during_a_move_loses_nothing() {
    let mut rabbit = Rabbit::alone().await;
    rabbit.declare("dead", "quorum", json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..MESSAGES)).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), "");
    let mut collector = start_moving(&site);
    until_next_batch(&site, &mut collector);
    rabbit.crash().await;
    assert!(!collector.0.wait().unwrap().success(), "it was never interrupted");
    move_the_rest(&rabbit, &site).await;
    assert_none_lost(&site, MESSAGES);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_killed_move_from_sqs_loses_nothing_and_makes_no_duplicate() {
    let queue = sqs::Queue::new("", &[]).await;
    queue.put(&Mail::numbered(0..150)).await;
    let site = Site::reading(&(queue.source() + ", hold = '5s'"), "");
    until_next_batch(&site, &mut start_moving(&site));
    let left = async |name| queue.attribute(name).await != "0";
    let is_empty =
        async || !left("ApproximateNumberOfMessagesNotVisible").await && !left("ApproximateNumberOfMessages").await;
    assert!(!is_empty().await, "it was never interrupted");
    eventually(async || (run(site.collect(&["--move"])).succeeded && is_empty().await).then_some(())).await;
    assert_none_lost(&site, 150);
    assert_eq!(site.tasks().len(), 150);
}
