//! Programs on real frameworks give up three orders, and take them from our replay once their gateway is back.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::support::{
    Process, Site, eventually, guide::Guide, kafka::Kafka, mail::Mail, rabbit::Rabbit, run, services, sorted, sqs,
};

const WORKERS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/workers");
const ORDERS: [&str; 3] = ["0", "1", "2"];

fn start(mut command: Command, site: &Site) -> Process {
    command.current_dir(site.path("")).env("AWS_EC2_METADATA_DISABLED", "true").env("C_FORCE_ROOT", "1");
    Process(command.stdout(Stdio::null()).stderr(fs::File::create(site.path("stderr")).unwrap()).spawn().unwrap())
}

/// `jars` is `shop` or `broker`.
fn java(jars: &str, arguments: &[&str]) -> Command {
    let folder = services("java-path");
    let mut java = Command::new("java");
    java.args(["-XX:TieredStopAtLevel=1", "-cp", &format!("{folder}/classes:{folder}/{jars}/*")]).args(arguments);
    java
}

fn python(script: &str) -> Command {
    let mut python = Command::new(services("python-path"));
    python.arg(format!("{WORKERS}/{script}"));
    python
}

fn lines_of(site: &Site, file: &str) -> Vec<String> {
    let mut lines = Vec::from_iter(fs::read_to_string(site.path(file)).unwrap_or_default().lines().map(String::from));
    lines.sort();
    lines
}

/// Waits for the three tasks, each of which has the values that are given under JSON Pointers.
async fn assert_dead(site: &Site, worker: &mut Process, expected: Value) -> Vec<Value> {
    let tasks = eventually(async || {
        assert!(worker.0.try_wait().unwrap().is_none(), "{}", lines_of(site, "stderr").join("\n"));
        Some(site.tasks()).filter(|tasks| tasks.len() == ORDERS.len())
    })
    .await;
    for (pointer, value) in expected.as_object().unwrap() {
        assert_eq!(tasks[0].pointer(pointer).unwrap_or(&Value::Null), value, "{pointer} of {}", tasks[0]);
    }
    tasks
}

/// Returns the preview.
async fn assert_replay_is_consumed(site: &Site) -> String {
    fs::write(site.path("gateway-is-back"), "").unwrap();
    let replay = run(site.replay_now(&[]));
    assert!(replay.succeeded, "{}", replay.err);
    eventually(async || (lines_of(site, "charged").len() >= ORDERS.len()).then_some(())).await;
    assert_eq!(lines_of(site, "charged"), ORDERS);
    replay.err
}

/// A topic that holds the orders, one in each partition, and a site that reads its `-dlt`.
async fn shop_on(kafka: &Kafka) -> (String, Site) {
    let topic = kafka.topic().await;
    let dead = format!("{topic}-dlt");
    kafka.create(&dead, &[]).await;
    kafka.put(&topic, &ORDERS.map(Mail::new)).await;
    (topic, Site::reading(&kafka.keys(Some(&dead)), &(kafka.keys(None) + ", purpose = 'write'")))
}

/// `tries` is what its headers tell.
async fn through_kafka(program: &str, tries: Option<usize>) {
    let kafka = Kafka::local().await;
    let (topic, site) = shop_on(&kafka).await;
    let arguments = match program {
        "shop.Streams" => [kafka.brokers.clone(), topic.clone()],
        _ => [format!("--spring.kafka.bootstrap-servers={}", kafka.brokers), format!("--topic={topic}")],
    };
    let mut worker = start(java("shop", &[program, &arguments[0], &arguments[1]]), &site);
    let expected = json!({
        "/error_type": "java.lang.IllegalStateException", "/message/origin/topic": topic, "/offset": 0, "/attempts": tries,
    });
    let tasks = assert_dead(&site, &mut worker, expected).await;
    assert_eq!(sorted(&tasks, "partition"), ORDERS);
    assert_eq!(sorted(&tasks, "error_message"), ORDERS.map(|order| format!("no answer for order {order}")));
    assert!(tries.is_none_or(|tries| lines_of(&site, "tried").len() == tries * ORDERS.len()));
    let patterns = run(site.ever(&["summary", "--json"])).json()["patterns"].take();
    assert_eq!((&patterns[0]["count"], &patterns[0]["frame"]["function"]), (&json!(3), &json!("shop.Shop.charge")));

    assert_replay_is_consumed(&site).await;
    let names = kafka.contents(&topic).into_iter().flat_map(|mail| mail.headers).map(|(name, _)| name);
    assert_eq!(Vec::from_iter(names.filter(|name| !name.starts_with("dlqx-"))), [""; 0]);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn spring_kafka() {
    through_kafka("shop.SpringKafka", None).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn the_guide_to_spring_and_kafka() {
    let kafka = Kafka::local().await;
    let (topic, site) = shop_on(&kafka).await;
    let servers = format!("--spring.kafka.bootstrap-servers={}", kafka.brokers);
    let mut worker = start(java("shop", &["shop.SpringKafka", &servers, &format!("--topic={topic}")]), &site);
    assert_dead(&site, &mut worker, json!({})).await;
    fs::write(site.path("gateway-is-back"), "").unwrap();
    let guide = Guide::read("spring-kafka").with("localhost:9092", &kafka.brokers);
    guide.with("orders-dlt", &format!("{topic}-dlt")).follow(&site, "IllegalStateException").await;
    eventually(async || (lines_of(&site, "charged") == ORDERS).then_some(())).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn spring_kafka_with_retry_topics() {
    through_kafka("shop.SpringRetryTopics", Some(3)).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn spring_cloud_stream() {
    through_kafka("shop.CloudStream", None).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn kafka_streams() {
    through_kafka("shop.Streams", None).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn kafka_connect() {
    let kafka = Kafka::local().await;
    let (topic, site) = shop_on(&kafka).await;
    let connect = |converter: &str| {
        let worker = format!(
            "bootstrap.servers={}\nkey.converter={converter}\nvalue.converter={converter}\nlisteners=http://127.0.0.1:0\n\
             offset.storage.file.filename=offsets\noffset.flush.interval.ms=100\nplugin.discovery=service_load\n\
             consumer.session.timeout.ms=6000",
            kafka.brokers
        );
        let sink = format!(
            "name={topic}\nconnector.class=FileStreamSink\ntopics={topic}\nfile=charged\nerrors.tolerance=all\n\
             errors.deadletterqueue.topic.name={topic}-dlt\nerrors.deadletterqueue.context.headers.enable=true"
        );
        fs::write(site.path("worker.properties"), worker).unwrap();
        fs::write(site.path("sink.properties"), sink).unwrap();
        let standalone = ["org.apache.kafka.connect.cli.ConnectStandalone", "worker.properties", "sink.properties"];
        start(java("broker", &standalone), &site)
    };
    // It wants a schema beside each value, and the orders have none.
    let mut worker = connect("org.apache.kafka.connect.json.JsonConverter");
    let expected =
        json!({"/error_type": "org.apache.kafka.connect.errors.DataException", "/event": topic, "/offset": 0});
    assert_eq!(sorted(&assert_dead(&site, &mut worker, expected).await, "partition"), ORDERS);
    let is_committed =
        async || kafka.committed_by(&format!("connect-{topic}"), &topic) == [rdkafka::Offset::Offset(1); 3];
    eventually(async || is_committed().await.then_some(())).await;
    drop(worker);

    let _worker = connect("org.apache.kafka.connect.storage.StringConverter");
    assert_replay_is_consumed(&site).await;
}

async fn collected(rabbit: &Rabbit, queue: &str, site: &Site) {
    eventually(async || {
        let status = run(site.collect(&["--status"]));
        (status.succeeded && status.json()["queue"]["depth"]["waiting"] == ORDERS.len()).then_some(())
    })
    .await;
    run(site.collect(&[])).text();
    rabbit.until_depth(queue, ORDERS.len() as u32).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn spring_amqp() {
    let rabbit = Rabbit::new().await;
    for queue in ["billing", "billing.dead"] {
        rabbit.declare(queue, "classic", json!({})).await;
    }
    rabbit.put("billing", &ORDERS.map(Mail::new)).await;
    let site = Site::reading(&rabbit.source("queue", "billing.dead"), &rabbit.destination(""));
    let mut worker = start(java("shop", &["shop.SpringAmqp", &rabbit.url()]), &site);
    collected(&rabbit, "billing.dead", &site).await;
    let expected = json!({"/error_type": "java.lang.IllegalStateException", "/message/origin/queue": "billing"});
    assert_dead(&site, &mut worker, expected).await;
    assert!(assert_replay_is_consumed(&site).await.contains("x-exception-stacktrace"));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn dramatiq() {
    let rabbit = Rabbit::new().await;
    let site = Site::reading(&rabbit.source("queue", "billing.XQ"), &rabbit.destination(""));
    let mut dramatiq = python("dramatiq_shop.py");
    dramatiq.env("BROKER", rabbit.url());
    let mut worker = start(dramatiq, &site);
    collected(&rabbit, "billing.XQ", &site).await;
    let expected = json!({"/error_type": "TimeoutError", "/event": "charge", "/task_group": "billing", "/attempts": 2});
    assert_dead(&site, &mut worker, expected).await;
    assert_replay_is_consumed(&site).await;
}

/// Returns the preview.
async fn through_symfony_messenger(serializer: &str) -> String {
    let rabbit = Rabbit::new().await;
    let site = Site::reading(&rabbit.source("queue", "billing.dead"), &rabbit.destination(", queue = 'billing'"));
    let mut php = Command::new("php");
    php.args([&format!("{WORKERS}/messenger.php"), &rabbit.url(), serializer]);
    let mut worker = start(php, &site);
    collected(&rabbit, "billing.dead", &site).await;
    let expected = json!({
        "/error_type": "RuntimeException", "/event": r"Shop\Charge", "/task_group": "async", "/dead_at_basis": null,
        "/message/origin/queue": null,
    });
    for task in assert_dead(&site, &mut worker, expected).await {
        assert_eq!(task["error_message"], format!("no answer for order {}", task["payload"]["order"]));
        assert!(task["stack"].as_str().unwrap().contains("HandleMessageMiddleware"), "{task}");
    }
    assert_replay_is_consumed(&site).await
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn symfony_messenger_with_either_serializer() {
    assert!(through_symfony_messenger("json").await.contains("SentToFailureTransportStamp"));
    assert!(through_symfony_messenger("php").await.contains("3 tasks will be dropped by Symfony"));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn celery_on_sqs() {
    let dead = sqs::Queue::new("", &[]).await;
    let work = dead.with_origin("us-east-1").await;
    let site = Site::reading(&(dead.source() + ", errors = 'logs'"), &work.keys());
    let cells = fs::read_to_string(site.path("dlqx.toml")).unwrap();
    site.configure(&format!("[masking]\npaths = ['/1/card']\n{cells}allow_edit = true\n"));
    fs::create_dir(site.path("logs")).unwrap();
    let mut celery = python("celery_on_sqs.py");
    celery.arg(&work.url);
    let mut worker = start(celery, &site);
    dead.until_depth(ORDERS.len()).await;
    run(site.collect(&[])).text();
    let expected = json!({"/event": "billing.charge", "/error_type": "TimeoutError", "/payload/1/card": "••••"});
    let tasks = assert_dead(&site, &mut worker, expected).await;
    assert!(tasks[0]["framework_id"].is_string() && !json!(tasks).to_string().contains("card-"), "{}", tasks[0]);
    assert_replay_is_consumed(&site).await;

    // The payload lies in base64, in an envelope that is in base64 too.
    run(site.replay_now(&["--include-replayed", "--transform", ".[0][0] += 50"])).text();
    let has_run = |order: &str| fs::read_to_string(site.path("charged")).unwrap().lines().any(|line| line == order);
    eventually(async || ["50", "51", "52"].into_iter().all(has_run).then_some(())).await;
}
