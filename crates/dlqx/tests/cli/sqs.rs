use std::sync::atomic::{AtomicBool, Ordering};

use aws_sdk_sqs::types::{Message, MessageSystemAttributeName::MessageGroupId};
use serde_json::{Value, json};

use crate::support::{
    Site,
    mail::Mail,
    receiver::Receiver,
    run,
    server::{Server, outcome, query},
    sqs::Queue,
    task, task_with,
};

fn site_for(queue_url: &str) -> Site {
    Site::new(&format!("kind = 'sqs', queue_url = '{queue_url}'"))
}

#[tokio::test]
#[ignore = "needs moto"]
async fn fifo_tasks_replayed_twice_on_purpose_arrive_twice_in_their_group_and_order() {
    let queue = Queue::new(".fifo", &[("FifoQueue", "true")]).await;
    let site = Site::new(&queue.keys());
    site.add("part", (0..3).map(|number| task_with(number, json!({"message_group_id": "order-7"}))));
    run(site.replay(&[])).text();
    run(site.replay(&["--include-replayed"])).text();

    let messages = queue.drain_messages().await;
    assert_eq!(
        Vec::from_iter(messages.iter().flat_map(Message::body)),
        [r#"{"n":0}"#, r#"{"n":1}"#, r#"{"n":2}"#].repeat(2)
    );
    assert!(messages.iter().all(|message| message.attributes().unwrap()[&MessageGroupId] == "order-7"));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_message_just_under_the_limit_goes_without_attributes_and_the_preview_says_so() {
    let queue = Queue::new("", &[("MaximumMessageSize", "2048")]).await;
    let site = Site::new(&queue.keys());
    site.add("part", [100, 2046, 2047].map(|size| task_with(size, json!({"payload": "x".repeat(size)}))));
    run(site.replay(&["--accept", "messages"])).fails_with(&[
        "1 task will be sent without attributes",
        "1 task will fail. The message is over",
        "t-2047 in a: Send failed",
    ]);

    let shape = |mail: &Mail| (mail.body.len(), mail.header("event").is_some());
    assert_eq!(queue.drain().await.iter().map(shape).collect::<Vec<_>>(), [(102, true), (2048, false)]);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_message_that_has_ten_attributes_goes_without_ours_and_the_preview_says_so() {
    let dead = Queue::new("", &[]).await;
    let jobs = Queue::new("", &[]).await;
    let full = (0..10).fold(Mail::new("{}"), |mail, number| mail.with(&format!("a{number}"), "x"));
    dead.put(std::slice::from_ref(&full)).await;
    let site = Site::reading(&dead.source(), &jobs.keys());
    run(site.collect(&[])).text();
    let ran = run(site.replay_now(&[]));
    assert!(ran.succeeded && ran.err.contains("1 task will be sent without attributes"), "{}", ran.err);

    let mut sent = jobs.drain().await;
    sent[0].headers.sort();
    assert_eq!(sent, [full]);
}

/// moto cannot fail an entry through no fault of the sender's, so a stand-in plays SQS here.
#[test]
fn a_failed_entry_in_a_batch_that_answers_200_is_alone_retried_or_failed() {
    let has_hiccuped = AtomicBool::new(false);
    let entries =
        |body: &[u8]| serde_json::from_slice::<Value>(body).unwrap()["Entries"].as_array().cloned().unwrap_or_default();
    let sqs = Receiver::answering(move |request| {
        let mut successful = Vec::new();
        let mut failed = Vec::new();
        for entry in entries(&request.body) {
            let failure = |code, sender_fault| json!({"Id": entry["Id"], "Code": code, "SenderFault": sender_fault});
            match entry["MessageBody"].as_str().unwrap() {
                r#"{"n":3}"# if !has_hiccuped.swap(true, Ordering::SeqCst) => {
                    failed.push(failure("InternalError", false))
                }
                r#"{"n":5}"# => failed.push(failure("InvalidParameterValue", true)),
                _ => successful.push(json!({"Id": entry["Id"], "MessageId": "m", "MD5OfMessageBody": "x"})),
            }
        }
        (200, json!({"Successful": successful, "Failed": failed}).to_string())
    });
    let site = site_for(&format!("{}/123456789012/jobs", sqs.url));
    site.add("part", (0..10).map(task));
    run(site.replay(&[])).fails_with(&["t-5 in a: Send failed: InvalidParameterValue"]);

    assert_eq!(outcome(&site.history()[0]), ("done", [9, 1, 0, 0]));
    let batches: Vec<_> =
        sqs.received().iter().map(|request| entries(&request.body)).filter(|batch| !batch.is_empty()).collect();
    assert_eq!(
        (batches.len(), batches[0].len(), batches[1].len(), &batches[1][0]["MessageBody"]),
        (2, 10, 1, &json!(r#"{"n":3}"#))
    );
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_replay_waits_while_the_backlog_is_over_its_limit() {
    let queue = Queue::new("", &[]).await;
    queue.put(&Mail::numbered(0..6)).await;
    let site = Site::new(&format!("{}, max_backlog = 5", queue.keys()));
    site.add("part", (0..3).map(task));
    run(site.replay(&[])).fails_with(&["a: 6 waiting, 0 with consumers, over its limit of 5", "--accept backlog"]);

    let server = Server::of(&site);
    let replay = server.confirm_with(&server.preview(query(json!({}))).await, json!({"accept": ["backlog"]})).await;
    let waiting = server.until(|replay| replay["note"].is_string()).await;
    assert_eq!(
        (&waiting["note"], &waiting["sent"]),
        (&json!("Waiting for the backlog of a to fall from 6 to 5."), &json!(0))
    );
    let drained = queue.drain().await.len();
    let ended = server.ended(&replay).await;
    assert_eq!((outcome(&ended), &ended["note"]), (("done", [3, 0, 0, 0]), &Value::Null));
    assert_eq!(drained + queue.drain().await.len(), 9);
}
