//! Conventions that are data: those of frameworks that cannot be run here, and a user's own.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{
    conventions::{DOTNET_STACK, assert_read, mail, own_names},
    place::Place,
};
use crate::support::{AWKWARD_PAYLOAD, Site, mail::Mail, rabbit::Rabbit, run, sorted};

fn add_settings(site: &Site, settings: &str) {
    site.configure(&format!("{settings}\n{}", fs::read_to_string(site.path("dlqx.toml")).unwrap()));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn rebus_is_judged_by_its_last_attempt() {
    let attempt = |error: &str| format!("12/1/2026 10:00:00 AM +01:00: {error}\r\n{DOTNET_STACK}");
    let of_8 = format!(
        "01.12.2026 10:00:01 +01:00: {}\r\n\r\n{}",
        attempt("System.TimeoutException: slow"),
        attempt("Shop.NoCard: for 7")
    );
    let of_7 = format!("System.AggregateException: 5 unhandled exceptions ---> Shop.NoCard: for 7\r\n{DOTNET_STACK}");
    let rebus = |details: &str| {
        let headers =
            [("rbs2-source-queue", "billing"), ("rbs2-msg-type", "Shop.Charge, Shop"), ("rbs2-delivery-count", "5")];
        mail("{}", &headers).with("rbs2-error-details", details)
    };
    let cases = [
        (rebus(&of_8), json!({"/error_type": "Shop.NoCard", "/error_message": "for 7", "/event": "Shop.Charge"})),
        (
            rebus(&of_7),
            json!({"/error_type": "System.AggregateException", "/stack": of_7, "/message/origin/queue": "billing"}),
        ),
    ];
    let sent = assert_read(Place::classic_queue().await, Place::classic_queue().await, &cases).await;
    assert_eq!(Vec::from_iter(sent.iter().map(own_names)), [["rbs2-msg-type"]; 2]);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn nservicebus_on_sqs_is_read_in_both_forms_and_replayed_intact() {
    let headers = json!({
        "NServiceBus.MessageId": "7", "NServiceBus.FailedQ": "Sales", "NServiceBus.EnclosedMessageTypes": "Shop.PlaceOrder, Shop",
        "NServiceBus.TimeOfFailure": "2026-12-01 10:00:00:250000 Z", "NServiceBus.ExceptionInfo.ExceptionType": "Shop.NoCard",
    });
    let envelope = json!({"Headers": headers, "Body": BASE64_STANDARD.encode(r#"{"order":7}"#), "S3BodyKey": null});
    let expected = json!({
        "/error_type": "Shop.NoCard", "/event": "Shop.PlaceOrder", "/payload": {"order": 7}, "/task_group": "Sales",
        "/dead_at": "2026-12-01T10:00:00.250Z",
    });
    let unwrapped = Mail::new(r#"{"order":7}"#).with("NServiceBus.AmazonSQS.Headers", headers.to_string());
    let cases = [(Mail::new(envelope.to_string()), expected.clone()), (unwrapped, expected)];
    let sent = assert_read(Place::sqs().await, Place::sqs().await, &cases).await;
    assert_eq!([&sent[0].body, &sent[1].body], [&cases[0].0.body, &cases[1].0.body]);
    assert_eq!(sent[1].header("NServiceBus.AmazonSQS.Headers"), Some(&*headers.to_string()));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_lambda_record_that_only_points_into_a_stream_says_where_the_data_is() {
    let record = json!({
        "timestamp": "2026-12-01T10:00:00Z",
        "requestContext": {"functionArn": "arn:aws:lambda:us-east-1:123456789012:function:index", "condition": "RetryAttemptsExhausted"},
        "KinesisBatchInfo": {"streamArn": "arn:clicks", "shardId": "shardId-1", "startSequenceNumber": "41", "endSequenceNumber": "47"},
    });
    let queue = Place::sqs().await;
    queue.put(&[Mail::new(record.to_string())]).await;
    let in_queue = Site::reading(&queue.source(), &queue.destination());
    queue.look(&in_queue);
    let in_file = Site::new("");
    in_file.add("part", [&record]);
    for site in [&in_queue, &in_file] {
        let notice = site.tasks()[0]["payload_notice"].to_string();
        assert!(
            notice.contains("Kinesis stream arn:clicks, shard shardId-1, from sequence number 41 to 47"),
            "{notice}"
        );
    }
    run(in_queue.replay_now(&[])).fails_with(&["no payload"]);
}

fn easy_net_q_report(message: &str, headers: Value) -> Mail {
    let report = json!({
        "RoutingKey": "", "Exchange": "Shop.Charge, Shop", "Queue": "billing", "Message": message,
        "Exception": format!("Shop.NoCard: for 7\r\n{DOTNET_STACK}"), "DateTime": "2026-12-01T10:00:00.1234567Z",
        "BasicProperties": {
            "Type": "Shop.Charge, Shop", "CorrelationId": "c-1", "DeliveryMode": 2, "Priority": 0, "AppId": null, "Headers": headers,
        },
    });
    Mail::new(report.to_string())
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn easynetq_has_its_message_replayed_and_its_report_restored() {
    let rabbit = Rabbit::new().await;
    for queue in ["billing", "errors"] {
        rabbit.declare(queue, "classic", json!({})).await;
    }
    let report = easy_net_q_report(AWKWARD_PAYLOAD, json!({"tenant": "t1"}));
    rabbit.put("errors", std::slice::from_ref(&report)).await;
    let site = Site::reading(&rabbit.source("queue", "errors"), &rabbit.destination(""));
    run(site.collect(&["--move"])).text();
    run(site.collect(&["--restore"])).text();
    assert_eq!(rabbit.drain("errors").await, [report]);
    let task = site.tasks().remove(0);
    assert_eq!(
        json!([task["error_type"], task["event"], task["dead_at"]]),
        json!(["Shop.NoCard", "Shop.Charge", "2026-12-01T10:00:00.123456Z"])
    );

    run(site.replay_now(&[])).text();
    let sent = rabbit.drain_deliveries("billing").await.remove(0);
    assert_eq!(
        (&*sent.data, sent.properties.kind().as_ref().unwrap().as_str()),
        (AWKWARD_PAYLOAD.as_bytes(), "Shop.Charge, Shop")
    );
    let headers = sent.properties.headers().iter().flatten();
    let headers =
        Value::from_iter(headers.map(|(name, value)| (name.as_str(), value.as_long_string().unwrap().to_string())));
    assert_eq!((&headers["tenant"], sent.properties.priority()), (&json!("t1"), &None));

    // It dies again, and our headers come back inside a new report.
    let again = String::from_utf8(easy_net_q_report(AWKWARD_PAYLOAD, headers).body).unwrap();
    rabbit
        .put("errors", &[Mail::new(again.replace("2026-12-01T10:00:00.1234567Z", &chrono::Utc::now().to_rfc3339()))])
        .await;
    run(site.collect(&[])).text();
    let tasks = site.tasks();
    assert_eq!(
        (sorted(&tasks, "status"), &tasks[0]["id"]),
        (vec!["died_again".into(), "replayed".into()], &task["id"])
    );
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn pointers_and_masks_match_whether_they_were_written_for_the_report_or_for_the_message() {
    let queue = Place::classic_queue().await;
    queue.put(&[easy_net_q_report(r#"{"a":1,"b":2,"c":3,"tenant":"t1"}"#, json!({}))]).await;
    let fields = ", fields = { actor = '/payload/Queue', workspace_id = ['/payload/customer', '/payload/tenant'] }";
    let site = Site::reading(&(queue.source() + fields), "");
    add_settings(&site, "[masking]\npaths = ['/Message/a', '/b', '/BasicProperties/CorrelationId']");
    queue.look(&site);
    let task = site.tasks().remove(0);
    assert_eq!(task["payload"], json!({"a": "••••", "b": "••••", "c": 3, "tenant": "t1"}));
    assert!(task["actor"] == "billing" && task["workspace_id"] == "t1" && !task.to_string().contains("c-1"), "{task}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_convention_of_ones_own_reaches_what_was_collected_before_it() {
    let rabbit = Rabbit::new().await;
    for queue in ["billing", "dead"] {
        rabbit.declare(queue, "classic", json!({})).await;
    }
    let failure = r#"{"class":"NoCard","message":"for 7","tries":4}"#;
    let headers =
        [("acme-failure", failure), ("acme-queue", "billing"), ("trace-a", "1"), ("trace-b", "2"), ("tenant", "t1")];
    rabbit.put("dead", &[mail(r#"{"job":"charge"}"#, &headers)]).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), &rabbit.destination(", strip_headers = ['trace-*']"));
    run(site.collect(&["--move"])).text();
    let before = site.tasks().remove(0);
    assert_eq!(before["error_type"], "DeadLetter.Unexplained");

    let cells = fs::read_to_string(site.path("dlqx.toml")).unwrap();
    let declare = |when: &str| {
        let fields = "error = 'header:acme-failure', attempts = 'header:acme-failure#/tries', event = '/job', queue = 'header:acme-queue'";
        let convention =
            format!("{{ name = 'Acme', when = '{when}', strip_headers = ['acme-*'], fields = {{ {fields} }} }}");
        site.configure(&cells.replace("queue = 'dead'", &format!("queue = 'dead', conventions = [{convention}]")));
    };
    declare("acme-failure");
    run(site.ever(&["summary"])).fails_with(&["\"acme-failure\" is neither a JSON Pointer"]);
    declare("header:acme-failure");
    let task = site.tasks().remove(0);
    assert_eq!(json!([task["error_type"], task["attempts"], task["event"]]), json!(["NoCard", 4, "charge"]));
    assert_eq!([&task["id"], &task["dead_at"]], [&before["id"], &before["dead_at"]]);
    let preview = run(site.replay_now(&[])).err;
    assert!(preview.contains("Headers removed: acme-failure, acme-queue, trace-a, trace-b"), "{preview}");
    assert_eq!(own_names(&rabbit.drain("billing").await[0]), ["tenant"]);
}
