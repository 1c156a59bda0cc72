//! Each framework's way of dead-lettering becomes a task with its real error and origin.

use serde_json::{Value, json};

use super::place::Place;
use crate::support::{Site, mail::Mail, run};

const SPRING_STACK: &str = "org.springframework.amqp.rabbit.support.ListenerExecutionFailedException: Listener method threw exception\n\
    \tat org.springframework.amqp.rabbit.listener.adapter.MessagingMessageListenerAdapter.invokeHandler(MessagingMessageListenerAdapter.java:286)\n\
    Caused by: java.lang.IllegalStateException: order 17 is locked\n\tat com.shop.Orders.ship(Orders.java:40)\n";
pub const DOTNET_STACK: &str = "   at Shop.Orders.Consume(ConsumeContext`1 context) in /src/Orders.cs:line 21";

pub fn mail(body: &str, headers: &[(&str, &str)]) -> Mail {
    headers.iter().fold(Mail::new(body), |mail, (name, value)| mail.with(name, value))
}

/// Each case's task has the values that are given under JSON Pointers. Returns what a replay sends.
pub async fn assert_read(from: Place, to: Place, cases: &[(Mail, Value)]) -> Vec<Mail> {
    let numbered = cases.iter().enumerate().map(|(index, (mail, _))| mail.clone().with("case", index.to_string()));
    from.put(&Vec::from_iter(numbered)).await;
    let site = Site::reading(&(from.source() + ", fields = { actor = 'header:case' }"), &to.destination());
    from.look(&site);
    let tasks = site.tasks();
    for (index, (_, expected)) in cases.iter().enumerate() {
        let task = tasks.iter().find(|task| task["actor"] == index.to_string().as_str()).unwrap();
        for (pointer, value) in expected.as_object().unwrap() {
            assert_eq!(task.pointer(pointer).unwrap_or(&Value::Null), value, "{pointer} of {task}");
        }
    }
    run(site.replay_now(&[])).text();
    let mut sent = to.consume().await;
    sent.sort_by_key(|mail| mail.header("case").map(String::from));
    sent
}

pub fn own_names(mail: &Mail) -> Vec<&str> {
    mail.headers.iter().map(|(name, _)| &**name).filter(|name| !name.starts_with("dlqx-") && *name != "case").collect()
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn spring_amqp_masstransit_nservicebus_and_celery() {
    let spring = [
        ("x-exception-message", "order 17 is locked"),
        ("x-exception-stacktrace", SPRING_STACK),
        ("x-original-exchange", "orders"),
        ("x-original-routingKey", "order.ship"),
        ("__TypeId__", "com.shop.Ship"),
    ];
    let mass_transit = [
        ("MT-Reason", "fault"),
        ("MT-Fault-ExceptionType", "System.TimeoutException"),
        ("MT-Fault-Message", "The operation has timed out."),
        ("MT-Fault-StackTrace", DOTNET_STACK),
        ("MT-Fault-Timestamp", "2026-12-01T10:00:00.1234567Z"),
        ("MT-Fault-MessageType", "Shop.SubmitOrder"),
        ("MT-Fault-InputAddress", "rabbitmq://mq/shop/submit-order?bind=true"),
        ("MT-Fault-RetryCount", "4"),
        ("MT-Redelivery-Count", "3"),
    ];
    let n_service_bus = [
        ("NServiceBus.FailedQ", "Sales"),
        ("NServiceBus.EnclosedMessageTypes", "Shop.PlaceOrder, Shop, Version=1.0.0.0;Shop.ICommand, Shop"),
        ("NServiceBus.TimeOfFailure", "2026-12-01 10:00:00:250000 Z"),
        ("NServiceBus.ExceptionInfo.ExceptionType", "System.ArgumentException"),
        ("NServiceBus.ExceptionInfo.Message", "No such product"),
        ("NServiceBus.ExceptionInfo.StackTrace", DOTNET_STACK),
    ];
    let celery = [("lang", "py"), ("task", "shop.tasks.bill"), ("id", "5d2c"), ("retries", "2")];
    let cases = [
        (
            mail("{}", &spring),
            json!({
                "/error_type": "java.lang.IllegalStateException", "/error_message": "order 17 is locked", "/event": "com.shop.Ship",
                "/message/origin": {"exchange": "orders", "routing_key": "order.ship"}, "/dead_at_basis": "when it was collected",
            }),
        ),
        (
            mail("{}", &mass_transit),
            json!({
                "/error_type": "System.TimeoutException", "/stack": DOTNET_STACK, "/event": "Shop.SubmitOrder", "/attempts": 5,
                "/message/origin/queue": "submit-order", "/dead_at": "2026-12-01T10:00:00.123456Z", "/class": "transient",
            }),
        ),
        (
            mail("{}", &n_service_bus),
            json!({
                "/error_type": "System.ArgumentException", "/error_message": "No such product", "/event": "Shop.PlaceOrder",
                "/message/origin/queue": "Sales", "/dead_at": "2026-12-01T10:00:00.250Z", "/dead_at_basis": null,
            }),
        ),
        (
            mail("[[1],{},{}]", &celery),
            json!({"/event": "shop.tasks.bill", "/attempts": 3, "/error_message": "in it as shop.tasks.bill, list body"}),
        ),
        (mail(r#"{"task":"shop.old","id":"7","args":[],"kwargs":{}}"#, &[]), json!({"/event": "shop.old"})),
    ];
    let sent = assert_read(Place::classic_queue().await, Place::kafka().await, &cases).await;
    let kept: [&[&str]; 5] =
        [&["__TypeId__"], &[], &["NServiceBus.EnclosedMessageTypes"], &["id", "lang", "retries", "task"], &[]];
    assert_eq!(Vec::from_iter(sent.iter().map(own_names)), kept);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn spring_kafka_and_kafka_connect() {
    let stack = SPRING_STACK.replace("amqp.rabbit.support", "kafka.listener");
    let spring = mail("{}", &[("kafka_dlt-original-topic", "orders"), ("kafka_dlt-exception-stacktrace", &stack)])
        .with("kafka_dlt-original-partition", 2_i32.to_be_bytes())
        .with("kafka_dlt-original-offset", 4711_i64.to_be_bytes())
        .with("kafka_dlt-original-timestamp", 1_796_119_200_000_i64.to_be_bytes());
    let retried = [
        ("kafka_original-topic", "orders"),
        ("kafka_original-topic", "orders-retry-0"),
        ("kafka_exception-fqcn", "org.springframework.kafka.listener.ListenerExecutionFailedException"),
        ("kafka_exception-cause-fqcn", "java.net.SocketTimeoutException"),
        ("kafka_exception-message", "Read timed out"),
    ];
    let connect = [
        ("__connect.errors.topic", "clicks"),
        ("__connect.errors.partition", "1"),
        ("__connect.errors.offset", "12"),
        ("__connect.errors.connector.name", "s3-sink"),
        ("__connect.errors.exception.class.name", "org.apache.kafka.connect.errors.DataException"),
        ("__connect.errors.exception.message", "Unknown magic byte"),
    ];
    let cases = [
        (
            spring,
            json!({
                "/error_type": "java.lang.IllegalStateException", "/message/origin": {"topic": "orders", "partition": 2},
                "/offset": 4711, "/enqueued_at": "2026-12-01T10:00:00Z", "/dead_at_basis": null,
            }),
        ),
        (
            mail("{}", &retried).with("retry_topic-attempts", 3_i32.to_be_bytes()),
            json!({
                "/error_type": "java.net.SocketTimeoutException", "/message/origin/topic": "orders", "/attempts": 2,
            }),
        ),
        (
            mail("x", &connect),
            json!({
                "/error_message": "Unknown magic byte", "/event": "s3-sink", "/partition": 1, "/offset": 12,
                "/dead_at_basis": "the original record's timestamp, which Kafka Connect copies",
            }),
        ),
    ];
    let sent = assert_read(Place::kafka().await, Place::kafka().await, &cases).await;
    assert!(sent.len() == 3 && sent.iter().all(|mail| own_names(mail).is_empty()), "{sent:?}");
}

#[tokio::test]
#[ignore = "needs moto"]
async fn sns_lambda_and_eventbridge() {
    let sns = json!({"Type": "Notification", "TopicArn": "arn:aws:sns:us-east-1:123456789012:signups", "Message": r#"{"user":7}"#});
    let lambda_destination = r#"{"timestamp":"2026-12-01T10:00:00.000Z","requestPayload":{"n":1.10},
        "requestContext":{"functionArn":"arn:aws:lambda:us-east-1:123456789012:function:resize:$LATEST","condition":"RetriesExhausted","approximateInvokeCount":3},
        "responsePayload":{"errorType":"KeyError","errorMessage":"'size'","stackTrace":["  File \"/var/task/app.py\", line 4, in handler\n"]}}"#;
    let lambda = [("RequestID", "e4b4"), ("ErrorCode", "200"), ("ErrorMessage", "Task timed out after 3.00 seconds")];
    let event_bridge = [
        ("RULE_ARN", "arn:aws:events:us-east-1:123456789012:rule/orders"),
        ("TARGET_ARN", "arn:aws:sqs:us-east-1:123456789012:billing"),
        ("ERROR_CODE", "NO_PERMISSIONS"),
        ("ERROR_MESSAGE", "Access to the resource is denied."),
        ("RETRY_ATTEMPTS", "0"),
    ];
    let cases = [
        (Mail::new(sns.to_string()), json!({"/event": "signups", "/payload": {"user": 7}})),
        (
            Mail::new(lambda_destination),
            json!({
                "/event": "resize", "/error_type": "KeyError", "/attempts": 3, "/dead_at": "2026-12-01T10:00:00Z",
                "/stack": "  File \"/var/task/app.py\", line 4, in handler",
            }),
        ),
        (mail("{}", &lambda), json!({"/error_message": "Task timed out after 3.00 seconds", "/dead_at_basis": null})),
        (
            mail(r#"{"detail-type":"OrderPlaced"}"#, &event_bridge),
            json!({"/error_type": "NO_PERMISSIONS", "/event": "OrderPlaced", "/task_group": "billing"}),
        ),
    ];
    let sent = assert_read(Place::sqs().await, Place::sqs().await, &cases).await;
    assert_eq!([&sent[0].body, &sent[1].body], [&cases[0].0.body, &br#"{"n":1.10}"#.to_vec()]);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn without_an_error_the_origin_and_the_shape_of_the_body_make_the_pattern() {
    let place = Place::kafka().await;
    let from = |topic, body| mail(body, &[("kafka_dlt-original-topic", topic)]);
    let alike = [from("shard-1", r#"{"a":1,"b":"x"}"#), from("shard-1", r#"{"b":2,"a":[]}"#)];
    place
        .put(
            &[
                &alike[..],
                &[from("shard-2", r#"{"a":1,"b":2}"#), from("shard-1", r#"{"c":1}"#), from("shard-1", "text")],
            ]
            .concat(),
        )
        .await;
    let summary = run(Site::reading(&place.source(), "").ever(&["summary", "--json"])).json();
    assert_eq!(crate::support::sorted(summary["patterns"].as_array().unwrap(), "count"), ["1", "1", "1", "2"]);
}
