use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use crate::support::{
    AWKWARD_PAYLOAD, Site,
    receiver::Receiver,
    run,
    server::{Server, outcome, query},
    task, task_with, task_with_payload, unique_name,
};

const MOTO: &str = "http://127.0.0.1:5000";

async fn call(action: &str, body: Value) -> Value {
    let request =
        reqwest::Client::new().post(MOTO).body(body.to_string()).header("x-amz-target", format!("AmazonSQS.{action}"));
    let request = request.header("content-type", "application/x-amz-json-1.0");
    // moto checks no signature, but finds the service and the region in it.
    let request =
        request.header("authorization", "AWS4-HMAC-SHA256 Credential=testkey/20261201/us-east-1/sqs/aws4_request");
    request.send().await.unwrap().error_for_status().unwrap().json().await.unwrap_or_default()
}

struct Queue(String);

impl Queue {
    async fn new(suffix: &str, attributes: Value) -> Self {
        let name = unique_name() + suffix;
        call("CreateQueue", json!({"QueueName": name, "Attributes": attributes})).await;
        Self(format!("{MOTO}/123456789012/{name}"))
    }

    fn site(&self) -> Site {
        Site::new(&format!("kind = 'sqs', queue_url = '{}'", self.0))
    }

    async fn drain(&self) -> Vec<Value> {
        let mut all = Vec::new();
        loop {
            let request = json!({"QueueUrl": self.0, "MaxNumberOfMessages": 10, "MessageAttributeNames": ["All"], "AttributeNames": ["All"]});
            let messages = call("ReceiveMessage", request).await["Messages"].as_array().cloned().unwrap_or_default();
            if messages.is_empty() {
                return all;
            }
            for message in messages {
                call("DeleteMessage", json!({"QueueUrl": self.0, "ReceiptHandle": message["ReceiptHandle"]})).await;
                all.push(message);
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_standard_queue_gets_each_payload_byte_for_byte_with_its_attributes() {
    let queue = Queue::new("", json!({})).await;
    let site = queue.site();
    site.add("part", (0..25).map(|number| task_with_payload(number, AWKWARD_PAYLOAD)));
    assert_eq!(outcome(&run(site.replay(&[])).json()), ("done", [25, 0, 0, 0]));

    let messages = queue.drain().await;
    assert!(messages.len() == 25 && messages.iter().all(|message| message["Body"] == AWKWARD_PAYLOAD));
    let first = messages
        .iter()
        .map(|message| &message["MessageAttributes"])
        .find(|all| all["task_id"]["StringValue"] == "t-1")
        .unwrap();
    let values = ["event", "task_group", "workspace_id", "actor", "replay_id"].map(|name| &first[name]["StringValue"]);
    assert_eq!(values, ["mail.send", "mail", "ws_1", "user_1", "R-1"]);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn fifo_tasks_replayed_twice_on_purpose_arrive_twice_in_their_group_and_order() {
    let queue = Queue::new(".fifo", json!({"FifoQueue": "true"})).await;
    let site = queue.site();
    site.add("part", (0..3).map(|number| task_with(number, json!({"message_group_id": "order-7"}))));
    run(site.replay(&[])).text();
    run(site.replay(&["--include-replayed"])).text();

    let messages = queue.drain().await;
    assert_eq!(
        messages.iter().map(|message| &message["Body"]).collect::<Vec<_>>(),
        [r#"{"n":0}"#, r#"{"n":1}"#, r#"{"n":2}"#].repeat(2)
    );
    assert!(messages.iter().all(|message| message["Attributes"]["MessageGroupId"] == "order-7"));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_message_just_under_the_limit_goes_without_attributes_and_the_preview_says_so() {
    let queue = Queue::new("", json!({"MaximumMessageSize": "2048"})).await;
    let site = queue.site();
    site.add("part", [100, 2046, 2047].map(|size| task_with(size, json!({"payload": "x".repeat(size)}))));
    run(site.replay(&["--accept", "size"])).fails_with(&[
        "1 task will be sent without attributes",
        "1 task will fail: over",
        "t-2047 in a: Send failed",
    ]);

    let shape =
        |message: &Value| (message["Body"].as_str().unwrap().len(), message["MessageAttributes"]["event"].is_object());
    assert_eq!(queue.drain().await.iter().map(shape).collect::<Vec<_>>(), [(102, true), (2048, false)]);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_queue_that_is_gone_fails_its_tasks_with_the_cause() {
    let site = Queue(format!("{MOTO}/123456789012/{}", unique_name())).site();
    site.add("part", (0..2).map(task));
    run(site.replay(&[])).fails_with(&["does not exist", "--accept destination"]);
    run(site.replay(&["--accept", "destination"])).fails_with(&["t-0, t-1 in a: Send failed", "does not exist"]);
    assert_eq!(outcome(&site.history()[0]), ("done", [0, 2, 0, 0]));
}

#[test]
fn a_queue_that_cannot_be_reached_leaves_nothing_in_doubt() {
    let closed_port = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let site = Queue(format!("http://{closed_port}/123456789012/jobs")).site();
    site.add("part", [task(0)]);
    run(site.replay(&["--accept", "destination"])).fails_with(&["t-0 in a: Send failed", "refused"]);
}

/// moto cannot fail an entry through no fault of the sender's, so a stand-in plays SQS here.
#[test]
fn a_failed_entry_in_a_batch_that_answers_200_is_alone_retried_or_failed() {
    let has_hiccuped = AtomicBool::new(false);
    let entries =
        |body: &[u8]| serde_json::from_slice::<Value>(body).unwrap()["Entries"].as_array().cloned().unwrap_or_default();
    let sqs = Receiver::answering(move |request| {
        let (mut successful, mut failed) = (Vec::new(), Vec::new());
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
    let site = Queue(format!("{}/123456789012/jobs", sqs.url)).site();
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
    let queue = Queue::new("", json!({})).await;
    for _ in 0..6 {
        call("SendMessage", json!({"QueueUrl": queue.0, "MessageBody": "fresh work"})).await;
    }
    let site = Site::new(&format!("kind = 'sqs', queue_url = '{}', max_backlog = 5", queue.0));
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
