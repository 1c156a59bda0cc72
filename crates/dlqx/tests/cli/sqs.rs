use std::{
    collections::HashMap,
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
};

use aws_sdk_sqs::types::{Message, MessageSystemAttributeName::MessageGroupId};
use serde_json::{Value, json};

use crate::support::{
    Site, eventually,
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

/// A stand-in whose depth is always `told`, and whose first receive and first delete fail in passing.
fn lagging_queue(told: u64, messages: usize) -> Receiver {
    let waiting = Mutex::new(Vec::from_iter(0..messages));
    let turns = Mutex::new(HashMap::<String, usize>::new());
    Receiver::answering(move |request| {
        let action = request.header("x-amz-target").trim_start_matches("AmazonSQS.");
        let turn = *turns.lock().unwrap().entry(action.to_owned()).and_modify(|turn| *turn += 1).or_default();
        let message = |id: usize| json!({"MessageId": id.to_string(), "ReceiptHandle": "h", "Body": "{}", "Attributes": {"MessageGroupId": "t1"}});
        let answer = match action {
            "GetQueueAttributes" => json!({"Attributes": {"ApproximateNumberOfMessages": told.to_string()}}),
            _ if turn == 0 => return (400, json!({"__type": "com.amazonaws.sqs#RequestThrottled"}).to_string()),
            "ReceiveMessage" => {
                let mut waiting = waiting.lock().unwrap();
                let first = waiting.len().saturating_sub(10);
                json!({"Messages": Vec::from_iter(waiting.drain(first..).map(message))})
            }
            _ if turn == 1 => {
                json!({"Successful": [], "Failed": [{"Id": "0", "Code": "InternalError", "SenderFault": false}]})
            }
            _ => json!({"Successful": [], "Failed": []}),
        };
        (200, answer.to_string())
    })
}

fn site_reading(queue: &Receiver, more: &str) -> Site {
    Site::reading(
        &format!("kind = 'sqs', queue_url = '{}/123456789012/dead', archive = 'collected'{more}", queue.url),
        "",
    )
}

#[tokio::test]
async fn the_depth_that_sqs_estimates_decides_neither_whether_to_receive_nor_whether_all_was_seen() {
    for (told, messages) in [(0, 2500), (900, 5)] {
        let queue = lagging_queue(told, messages);
        let pass = run(site_reading(&queue, "").collect(&["--move"])).json();
        assert_eq!(json!([pass["removed"], pass["incomplete"]]), json!([messages, null]));
    }
    let queue = lagging_queue(0, 5);
    let site = site_reading(&queue, ", move_every = '1s'");
    let _server = Server::of(&site);
    eventually(async || (site.tasks().len() == 5).then_some(())).await;
}

#[test]
fn a_copy_that_meets_the_limit_on_messages_in_flight_says_so() {
    let attributes = json!({"Attributes": {"ApproximateNumberOfMessages": "500", "ApproximateNumberOfMessagesNotVisible": "119999"}});
    let queue = Receiver::answering(move |_| (200, attributes.to_string()));
    run(site_reading(&queue, "").collect(&[])).fails_with(&["about 120,000"]);
}

#[test]
fn a_denial_by_kms_is_told_in_its_own_words() {
    let queue = Receiver::answering(|request| match request.header("x-amz-target") {
        "AmazonSQS.GetQueueAttributes" => (200, "{}".to_owned()),
        _ => (400, json!({"__type": "KMS.AccessDeniedException", "message": "no kms:Decrypt on key/7"}).to_string()),
    });
    let ran = run(site_reading(&queue, "").collect(&[]));
    assert!(ran.err.contains("no kms:Decrypt on key/7") && !ran.err.contains("sqs:"), "{}", ran.err);
}

#[test]
fn a_standard_queue_gets_the_group_that_a_message_had() {
    let dead = lagging_queue(1, 1);
    let jobs = Receiver::answering(|_| {
        (200, json!({"Successful": [{"Id": "0", "MessageId": "m"}], "Failed": []}).to_string())
    });
    let source = format!("kind = 'sqs', queue_url = '{}/123456789012/dead', archive = 'collected'", dead.url);
    let site = Site::reading(&source, &format!("kind = 'sqs', queue_url = '{}/123456789012/jobs'", jobs.url));
    run(site.collect(&[])).text();
    run(site.replay_now(&[])).text();
    let sent =
        jobs.received().into_iter().rfind(|request| request.header("x-amz-target").ends_with("SendMessageBatch"));
    let entry = serde_json::from_slice::<Value>(&sent.unwrap().body).unwrap()["Entries"][0].take();
    assert_eq!(json!([entry["MessageGroupId"], entry["MessageDeduplicationId"]]), json!(["t1", null]));
}
