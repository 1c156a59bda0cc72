//! What holds for every queue that is collected, and where a look is refused.

use reqwest::Method;
use serde_json::{Value, json};

use super::{conformance, place::Place};
use crate::support::{
    Site, eventually,
    mail::{Mail, bodies},
    rabbit::{Rabbit, manage},
    receiver::Receiver,
    run,
    server::Server,
    sorted,
    sqs::Queue,
};

conformance! {
    [
        a_move_empties_the_queue_and_a_restore_puts_back_what_is_open,
        only_the_messages_of_settled_tasks_are_taken_out,
        an_archive_that_cannot_be_written_leaves_the_queue_whole,
        the_server_moves_by_itself_and_counts_the_open_tasks,
    ]
    for
    #[ignore = "needs moto"] sqs,
    #[ignore = "needs RabbitMQ"] classic_queue,
    #[ignore = "needs RabbitMQ"] quorum_queue,
}

/// Seen, added, removed and restored.
pub fn counts(report: &Value) -> [u64; 4] {
    ["seen", "added", "removed", "restored"].map(|key| report[key].as_u64().unwrap())
}

fn id_of(site: &Site, number: usize) -> String {
    let task = site.tasks().into_iter().find(|task| task["payload"]["n"] == number).unwrap();
    task["id"].as_str().unwrap().to_owned()
}

fn dismiss(site: &Site, number: usize) {
    let id = id_of(site, number);
    run(site.ever(&["dismiss", "--yes", "--reason", "obsolete", "--accept", "strategy", "--task", &id])).text();
}

async fn a_move_empties_the_queue_and_a_restore_puts_back_what_is_open(place: Place) {
    let site = Site::reading(&place.source(), "");
    let mails = Vec::from_iter(Mail::numbered([0, 1, 2, 2]).into_iter().map(|mail| mail.with("tenant", "acme")));
    place.put(&mails[..2]).await;
    assert_eq!(counts(&run(site.collect(&[])).json()), [2, 2, 0, 0]);
    place.put(&mails[2..]).await;
    let moved = run(site.collect(&["--move"]));
    assert!(moved.err.contains("will go quiet") && moved.err.contains("the only copy"), "{}", moved.err);
    assert_eq!((counts(&moved.json()), place.consume().await), ([4, 2, 4, 0], vec![]));

    dismiss(&site, 0);
    assert_eq!(counts(&run(site.collect(&["--restore"])).json()), [0, 0, 0, 3]);
    assert_eq!(counts(&run(site.collect(&["--restore"])).json()), [0, 0, 0, 0]);
    assert_eq!((counts(&run(site.collect(&[])).json()), site.tasks().len()), ([3, 0, 0, 0], 4));
    let restored = place.consume().await;
    assert_eq!(bodies(&restored), bodies(&mails[1..]));
    assert!(restored.iter().all(|mail| mail.headers == mails[0].headers), "{restored:?}");
}

async fn only_the_messages_of_settled_tasks_are_taken_out(place: Place) {
    let receiver = Receiver::accepting();
    let site = Site::reading(&place.source(), &receiver.destination());
    place.put(&Mail::numbered([0, 1, 1, 2])).await;
    place.look(&site);
    dismiss(&site, 0);
    run(site.replay_now(&["--task", &id_of(&site, 1)])).text();
    place.put(&Mail::numbered([0, 3])).await;

    assert_eq!(counts(&run(site.collect(&["--remove-settled"])).json()), [6, 0, 2, 0]);
    assert_eq!(counts(&run(site.collect(&["--remove-settled"])).json()), [4, 0, 0, 0]);
    assert_eq!(bodies(&place.consume().await), bodies(&Mail::numbered(0..4)));
    let audit = Server::of(&site).get("audit").await;
    let removal = audit.as_array().unwrap().iter().find(|event| event["action"] == "queue.messages_removed").unwrap();
    assert!(removal["actor"].is_string() && removal["detail"].to_string().contains(&id_of(&site, 0)), "{removal}");
}

async fn an_archive_that_cannot_be_written_leaves_the_queue_whole(place: Place) {
    let site = Site::reading(&place.source().replace("'collected'", "'s3://no-such-bucket/dead'"), "");
    place.put(&Mail::numbered(0..3)).await;
    run(site.collect(&["--move"])).fails_with(&["s3://no-such-bucket", "does not exist"]);
    assert_eq!(place.consume().await.len(), 3);
}

async fn the_server_moves_by_itself_and_counts_the_open_tasks(place: Place) {
    let site = Site::reading(&(place.source() + ", move_every = '1s'"), "");
    let server = Server::of(&site);
    place.put(&Mail::numbered(0..5)).await;
    let gauge = r#"dlqx_open_tasks{environment="prod",cell="a"} 5"#;
    let metrics = async || server.request(Method::GET, "metrics").send().await.unwrap().text().await.unwrap();
    eventually(async || metrics().await.contains(gauge).then_some(())).await;

    let state = server.post("sources", json!({"environment": "prod", "cells": ["a"]})).await;
    assert_eq!((&state[0]["queue"]["depth"]["waiting"], place.consume().await), (&json!(0), vec![]));
    let restore = json!({"environment": "prod", "cell": "a", "action": "restore"});
    assert_eq!(server.try_post("collections", restore).await.0, 409);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn thirty_looks_at_a_quorum_queue_lose_nothing_with_its_limit_or_without() {
    let rabbit = Rabbit::new().await;
    rabbit.declare("dead", "quorum", json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..6)).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), "");
    let way_out = format!(
        r#"set_policy --vhost '{}' --apply-to quorum_queues dead-letters '^dead$' '{{"delivery-limit":-1}}'"#,
        rabbit.vhost
    );
    for _ in 0..30 {
        run(site.collect(&[])).fails_with(&["a delivery limit of 20", &way_out]);
    }
    let blind =
        Site::reading(&format!("kind = 'rabbitmq-queue', url = '{}', queue = 'dead', archive = 'x'", rabbit.url()), "");
    run(blind.collect(&[])).fails_with(&["management_url"]);

    let policy = json!({"pattern": "^dead$", "apply-to": "quorum_queues", "definition": {"delivery-limit": -1}});
    manage(Method::PUT, &format!("policies/{}/dead-letters", rabbit.vhost), policy).await;
    eventually(async || run(site.collect(&[])).succeeded.then_some(())).await;
    for _ in 0..30 {
        rabbit.until_depth("dead", 6).await;
        assert_eq!(counts(&run(site.collect(&[])).json()), [6, 0, 0, 0]);
    }
    rabbit.until_depth("dead", 6).await;
    assert_eq!((site.tasks().len(), rabbit.drain("dead").await), (6, Mail::numbered(0..6)));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_pass_that_cannot_see_every_message_says_so() {
    let rabbit = Rabbit::new().await;
    rabbit.declare("dead", "classic", json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..5)).await;
    let channel = rabbit.channel().await;
    channel.basic_qos(2, Default::default()).await.unwrap();
    let _other = channel.basic_consume("dead".into(), "".into(), Default::default(), Default::default()).await.unwrap();
    rabbit.until_depth("dead", 3).await;

    let site = Site::reading(&rabbit.source("queue", "dead"), "");
    run(site.collect(&[])).fails_with(&["incomplete", "1 consumer"]);
    let state = run(site.collect(&["--status"])).json();
    assert_eq!((site.tasks().len(), &state["queue"]["collected_until"]), (3, &Value::Null));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn an_sqs_queue_that_a_look_could_harm_is_only_moved() {
    let further = Queue::new("", &[]).await;
    let policy = json!({"deadLetterTargetArn": further.attribute("QueueArn").await, "maxReceiveCount": 2}).to_string();
    let cases = [(".fifo", ("FifoQueue", "true"), "FIFO"), ("", ("RedrivePolicy", &*policy), "set-queue-attributes")];
    for (suffix, attribute, cause) in cases {
        let queue = Queue::new(suffix, &[attribute]).await;
        queue.put(&Mail::numbered(0..25)).await;
        let site = Site::reading(&queue.source(), "");
        run(site.collect(&[])).fails_with(&[cause, "Move its messages instead"]);
        assert_eq!((counts(&run(site.collect(&["--move"])).json()), queue.drain().await), ([25, 25, 25, 0], vec![]));
    }
}

#[tokio::test]
#[ignore = "needs moto and MinIO"]
async fn what_sqs_redrove_is_moved_to_a_bucket_under_its_own_id_and_tells_its_expiry() {
    let dead = Queue::new("", &[("MessageRetentionPeriod", "86400")]).await;
    let policy = json!({"deadLetterTargetArn": dead.attribute("QueueArn").await, "maxReceiveCount": 1}).to_string();
    let jobs = Queue::new("", &[("RedrivePolicy", &policy)]).await;
    jobs.put(&Mail::numbered([1])).await;
    let id = jobs.receive(0).await.remove(0).message_id.unwrap();
    eventually(async || jobs.receive(0).await.is_empty().then_some(())).await;

    let archive =
        format!("archive = '{}', archive_profile = 'minio'", crate::reading::upload(&Site::new("").path("dead")).await);
    let site = Site::reading(&format!("{}, {archive}", dead.keys()), "");
    std::fs::write(
        site.path(".aws/credentials"),
        "[minio]\naws_access_key_id = testkey\naws_secret_access_key = testsecret\n",
    )
    .unwrap();
    let copied = run(site.collect(&[])).json();
    let task = site.tasks().remove(0);
    let time = |time: &Value| time.as_str().unwrap().parse::<dlqx_model::Time>().unwrap();
    assert_eq!((time(&copied["expires_at"]) - time(&task["dead_at"])).num_hours(), 24);
    assert_eq!(task["dead_at_basis"], "when it was first sent, which SQS keeps");

    let moved = run(site.collect(&["--move"]));
    assert!(!moved.err.contains("only copy"));
    assert_eq!((counts(&moved.json()), sorted(&site.tasks(), "id")), ([1, 0, 1, 0], vec![id]));
    assert_eq!(counts(&run(site.collect(&["--restore"])).json()), [0, 0, 0, 1]);
    assert_eq!(counts(&run(site.collect(&[])).json()), [1, 0, 0, 0]);
}
