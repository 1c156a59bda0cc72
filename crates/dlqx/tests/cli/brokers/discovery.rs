//! Finding the dead-letter queues of a whole broker.

use std::fs;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Site, eventually,
    kafka::Kafka,
    mail::Mail,
    rabbit::{Rabbit, manage},
    run,
    server::Server,
    sorted, sqs, unique_name,
};

fn listed(site: &Site, url: &str) -> Value {
    let queues = run(site.dlqx(&["queues", url, "--json"])).json_lines();
    Value::from_iter(
        queues.iter().map(|queue| (queue["name"].as_str().unwrap(), json!([queue["depth"], queue["origins"]]))),
    )
}

/// A work queue, and its dead-letter queue with so many messages.
async fn pair(rabbit: &Rabbit, name: &str, messages: usize) {
    let dead = format!("{name}.dead");
    rabbit.declare(&dead, "classic", json!({})).await;
    rabbit.declare(name, "classic", to_queue(&dead)).await;
    rabbit.put(name, &Mail::numbered(0..messages)).await;
    rabbit.reject(name, messages, false).await;
    rabbit.until_depth(&dead, messages as u32).await;
}

fn to_queue(name: &str) -> Value {
    json!({"x-dead-letter-exchange": "", "x-dead-letter-routing-key": name})
}

fn with_ttl(mut arguments: Value) -> Value {
    arguments["x-message-ttl"] = 600_000.into();
    arguments
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn dead_letter_queues_are_found_by_topology_and_no_live_queue_is() {
    let rabbit = Rabbit::new().await;
    pair(&rabbit, "orders", 2).await;
    rabbit.declare("orders.delay", "classic", with_ttl(to_queue("orders"))).await;
    rabbit.declare("sms", "classic", json!({})).await;
    rabbit.declare("sms.dlq-wait", "classic", with_ttl(to_queue("sms"))).await;
    rabbit.declare("mail", "classic", to_queue("mail.retry")).await;
    rabbit.declare("mail.retry", "classic", with_ttl(to_queue("mail"))).await;
    for name in ["ship", "ship_error", "images", "graveyard"] {
        rabbit.declare(name, if name == "graveyard" { "stream" } else { "classic" }, json!({})).await;
    }
    rabbit.declare_exchange("outer", "fanout").await;
    rabbit.declare_exchange("inner", "topic").await;
    rabbit.bind("inner", "graveyard", json!({"routing_key": "images.#"})).await;
    rabbit.bind("inner", "sms", json!({"routing_key": "sms.*"})).await;
    manage(Method::POST, &format!("bindings/{}/e/outer/e/inner", rabbit.vhost), json!({})).await;
    let policy = json!({"pattern": "^images$", "definition": {"dead-letter-exchange": "outer"}, "apply-to": "queues"});
    manage(Method::PUT, &format!("policies/{}/dead", rabbit.vhost), policy).await;

    let site = Site::new("");
    let found =
        eventually(async || Some(listed(&site, &rabbit.url())).filter(|found| found.get("graveyard").is_some())).await;
    assert_eq!(
        found,
        json!({"orders.dead": [2, ["orders"]], "ship_error": [0, ["ship"]], "graveyard": [0, ["images"]]})
    );
    assert!(rabbit.drain_deliveries("orders.dead").await.iter().all(|delivery| !delivery.redelivered));
    let doctor = run(site.dlqx(&["doctor", &rabbit.url()])).text();
    assert!(doctor.contains("has 3 dead-letter queues"), "{doctor}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn what_is_in_use_or_unsafe_is_read_only_by_name_and_a_move_names_its_queues() {
    let rabbit = Rabbit::new().await;
    pair(&rabbit, "plain", 1).await;
    pair(&rabbit, "used", 3).await;
    rabbit.declare("limited.dead", "quorum", json!({})).await;
    rabbit.declare("limited", "classic", to_queue("limited.dead")).await;
    rabbit.put("limited.dead", &Mail::numbered(0..2)).await;
    let channel = rabbit.channel().await;
    channel.basic_qos(1, Default::default()).await.unwrap();
    let _consumer =
        channel.basic_consume("used.dead".into(), "".into(), Default::default(), Default::default()).await.unwrap();
    let site = Site::new("");
    let collect = |arguments: &[&str]| run(site.dlqx(&[&["collect", &rabbit.url(), "--json"], arguments].concat()));

    let all = collect(&[]);
    assert!(all.err.contains("used.dead has 1 consumer") && all.err.contains("delivery limit"), "{}", all.err);
    assert_eq!(sorted(&all.json_lines(), "cell"), ["plain.dead"]);
    assert!(collect(&["--cell", "used.dead"]).out.contains(r#""added":2"#));
    collect(&["--move"]).fails_with(&["names its queues"]);
    assert_eq!(rabbit.depth("plain.dead").await, 1);
    assert_eq!(collect(&["--move", "--cell", "limited.dead"]).json()["removed"], 2);

    let preview = ["replay", &rabbit.url(), "--cell", "used.dead", "--dry-run"];
    let blind = run(site.dlqx(&preview)).text();
    assert!(blind.contains("It is blind") && !blind.contains("It halts if"), "{blind}");
    run(site.dlqx(&[&preview[..], &["--remove-settled"]].concat()))
        .fails_with(&["only from a queue that the replay can copy"]);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn what_the_login_may_not_see_is_named() {
    let rabbit = Rabbit::new().await;
    pair(&rabbit, "ours", 1).await;
    pair(&rabbit, "theirs", 1).await;
    let user = &rabbit.vhost;
    let url = rabbit.url().replace("guest:guest", &format!("{user}:secret"));
    let site = Site::new("");
    manage(Method::PUT, &format!("users/{user}"), json!({"password": "secret", "tags": ""})).await;
    manage(Method::PUT, &format!("permissions/{user}/{user}"), json!({"configure": "", "read": "^ours", "write": ""}))
        .await;
    run(site.dlqx(&["queues", &url])).fails_with(&["`management` tag", "?queue=NAME"]);

    manage(Method::PUT, &format!("users/{user}"), json!({"password": "secret", "tags": "management"})).await;
    let queues = run(site.dlqx(&["queues", &url, "--json"])).json_lines();
    assert_eq!(sorted(&queues, "name"), ["ours.dead", "theirs.dead"]);
    assert!(
        queues[0]["problem"].as_str().unwrap().contains("'theirs.dead'") && queues[1]["problem"].is_null(),
        "{queues:?}"
    );
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_queues_own_url_keeps_its_journal_and_other_urls_warn_of_it() {
    let rabbit = Rabbit::new().await;
    pair(&rabbit, "a", 1).await;
    pair(&rabbit, "b", 2).await;
    let site = Site::new("");
    let own = format!("{}?queue=b.dead", rabbit.url());
    let both = format!("{}?queue=a.dead&queue=b.dead", rabbit.url());
    assert_eq!(sorted(&run(site.dlqx(&["collect", &both, "--json"])).json_lines(), "added"), ["1", "2"]);
    let warns =
        |url: &str| run(site.dlqx(&["replay", url, "--dry-run"])).text().contains("b.dead has replays in the journal");
    assert!(!warns(&rabbit.url()));

    run(site.dlqx(&["replay", &own, "--yes", "--reason", "fixed", "--accept", "still-failing", "--watch", "0s"]))
        .text();
    assert_eq!(rabbit.depth("b").await, 2);
    assert_eq!([&rabbit.url(), &both, &own].map(|url| warns(url)), [true, true, false]);
    assert_eq!(run(site.dlqx(&["history", &own, "--json"])).json_lines().len(), 1);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_printed_configuration_has_no_password_and_works() {
    let rabbit = Rabbit::new().await;
    pair(&rabbit, "a", 2).await;
    let site = Site::new("");
    let printed = run(site.dlqx(&["init", &rabbit.url(), "--errors", "dead"])).text();
    assert!(printed.contains("guest:${DLQX_AMQP_PASSWORD}@") && !printed.contains("guest:guest"), "{printed}");
    fs::write(site.path("printed.toml"), printed).unwrap();
    let configured = |arguments: &[&str]| {
        let mut command = site.dlqx(&[arguments, &["--config", "printed.toml", "--json"]].concat());
        command.env("DLQX_AMQP_PASSWORD", "guest");
        run(command).json()
    };
    assert_eq!(configured(&["collect"])["added"], 2);
    assert_eq!(configured(&["replay", "--dry-run"])["envelopes"]["addresses"], json!([{"value": "a", "count": 2}]));
    assert!(site.path("collected/a.dead").is_dir());
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_server_follows_the_queues_as_they_come_and_go() {
    let rabbit = Rabbit::new().await;
    let site = Site::new("");
    site.configure(&format!("[[discover]]\nenvironment = 'prod'\nurl = '{}'\nevery = '200ms'", rabbit.url()));
    let server = Server::of(&site);
    let until_cells = async |expected: Value| {
        eventually(async || (server.get("setup").await["environments"][0]["cells"] == expected).then_some(())).await;
    };
    until_cells(json!([])).await;
    pair(&rabbit, "kept", 1).await;
    until_cells(json!(["kept.dead"])).await;
    pair(&rabbit, "worse", 3).await;
    until_cells(json!(["kept.dead", "worse.dead"])).await;

    let kept = json!({"environment": "prod", "cell": "kept.dead"});
    server.post("collections", json!({"environment": "prod", "cell": "kept.dead", "action": "move"})).await;
    assert_eq!(server.post("holdings", kept).await, json!({"in_queue": 0, "settled_in_queue": 0, "restorable": 1}));
    let overview = server.post("overview", json!({"environment": "prod"})).await;
    let figures = |cell: &Value| json!([cell["name"], cell["depth"], cell["uncollected"], cell["tasks"]["open"]]);
    let figures = Value::from_iter(overview["cells"].as_array().unwrap().iter().map(figures));
    assert_eq!(figures, json!([["worse.dead", 3, 3, 0], ["kept.dead", 0, 0, 1]]));

    // The archive of the first holds the only copy of its message.
    for name in ["kept.dead", "worse.dead"] {
        manage(Method::DELETE, &format!("queues/{}/{name}", rabbit.vhost), json!({})).await;
    }
    until_cells(json!(["kept.dead"])).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn sqs_queues_are_found_by_redrive_policy_or_by_name() {
    let region = "eu-north-1";
    let named = sqs::Queue::in_region(region, &format!("{}DeadLetterQueue", unique_name()), &[]).await;
    let shared = sqs::Queue::in_region(region, &unique_name(), &[]).await;
    let live = sqs::Queue::in_region(region, &unique_name(), &[]).await;
    let origins = [shared.with_origin(region).await, shared.with_origin(region).await];
    named.put(&Mail::numbered([1])).await;

    let found = listed(&Site::new(""), &format!("sqs://{region}?endpoint=http://127.0.0.1:5000"));
    let mut names = [origins[0].name(), origins[1].name()];
    names.sort();
    assert_eq!((&found[named.name()], &found[shared.name()]), (&json!([1, []]), &json!([0, names])));
    assert!([live.name(), names[0], names[1]].iter().all(|name| found.get(name).is_none()), "{found}");
}

#[tokio::test]
async fn kafka_topics_are_found_by_name_and_by_headers() {
    let kafka = Kafka::mock();
    for name in ["orders", "orders-dlt", "orders-retry-0", "dlq-sink", "dlq-metrics"] {
        kafka.mock.as_ref().unwrap().create_topic(name, 3, 1).unwrap();
    }
    let from = |header, topic| Mail::new("{}").with(header, topic);
    let of_spring = from("kafka_dlt-original-topic", "orders").with("kafka_dlt-exception-fqcn", "Oops");
    kafka.put("orders-dlt", std::slice::from_ref(&of_spring)).await;
    kafka.put("orders-retry-0", &[of_spring]).await;
    kafka
        .put(
            "dlq-sink",
            &[from("__connect.errors.topic", "clicks").with("__connect.errors.exception.class.name", "Oops")],
        )
        .await;
    kafka.put("dlq-metrics", &Mail::numbered([1])).await;

    let site = Site::new("");
    let url = format!("kafka://{}", kafka.brokers);
    assert_eq!(listed(&site, &url), json!({"orders-dlt": [1, ["orders"]], "dlq-sink": [1, ["clicks"]]}));
    let summary = run(site.dlqx(&["summary", &url, "--json"]));
    assert!(summary.err.contains("dlq-metrics is passed over"), "{}", summary.err);
    assert_eq!(summary.json()["total"], 2);
}
