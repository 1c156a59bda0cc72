//! Messages that the broker itself dead-letters, investigated and replayed.

use serde_json::json;

use crate::support::{
    Site, eventually,
    mail::{Mail, bodies},
    rabbit::{MANAGEMENT, Rabbit, framed, manage},
    run,
    server::outcome,
    sorted, task,
};

const QUEUES: [&str; 4] = ["full", "limited", "rejecting", "slow"];

/// One message dies in each of `QUEUES`, each for another reason, and goes to the exchange `dead` under one of `keys`.
/// Afterwards the queues are empty, and nothing more dies in them.
async fn let_four_die(rabbit: &Rabbit, keys: &[&str]) {
    let policy = |queue: &str| format!("policies/{}/{queue}", rabbit.vhost);
    rabbit.declare_exchange("orders", "direct").await;
    rabbit.declare("bystander", "classic", json!({})).await;
    for (queue, key) in QUEUES.into_iter().zip(keys.iter().cycle()) {
        let mut arguments = json!({"x-dead-letter-exchange": "dead", "x-dead-letter-routing-key": key});
        if queue == "limited" {
            arguments["x-delivery-limit"] = 1.into();
        }
        if queue == "full" {
            manage(reqwest::Method::PUT, &policy(queue), json!({"pattern": "^full$", "definition": {"max-length": 0}}))
                .await;
        }
        rabbit.declare(queue, if queue == "limited" { "quorum" } else { "classic" }, arguments).await;
        let key = format!("order.{queue}");
        rabbit.bind("orders", queue, json!({"routing_key": key})).await;
        rabbit.bind("orders", "bystander", json!({"routing_key": key})).await;
        let (body, properties) = framed(&Mail::new(format!(r#"{{"order":"{queue}"}}"#)).with("tenant", "acme"));
        let properties = if queue == "slow" { properties.with_expiration("1".into()) } else { properties };
        rabbit.publish("orders", &key, [(body, properties)]).await;
    }
    rabbit.reject("rejecting", 1, false).await;
    rabbit.reject("limited", 2, true).await;
    manage(reqwest::Method::DELETE, &policy("full"), json!({})).await;
    rabbit.drain("bystander").await;
}

async fn investigate_and_replay(rabbit: &Rabbit, kind: &str) {
    let site = Site::reading(&rabbit.source(kind, "dead"), &rabbit.destination(""));
    let look = async |deaths: usize| {
        eventually(async || {
            (kind == "queue").then(|| run(site.collect(&[])));
            Some(site.tasks()).filter(|tasks| tasks.len() == deaths)
        })
        .await
    };
    let tasks = look(4).await;
    let reasons = ["DeliveryLimit", "Expired", "QueueFull", "Rejected"].map(|reason| format!("DeadLetter.{reason}"));
    assert_eq!(
        (sorted(&tasks, "error_type"), sorted(&tasks, "task_group")),
        (reasons.into(), QUEUES.map(String::from).into())
    );
    assert_eq!(sorted(&tasks, "event"), QUEUES.map(|queue| format!("order.{queue}")));
    assert!(
        tasks
            .iter()
            .all(|task| task["dead_at_basis"].is_null() && task["stream_offset"].is_u64() == (kind == "stream"))
    );

    let envelopes = &run(site.ever(&["replay", "--dry-run", "--json"])).json()["envelopes"];
    let listed = |list: &str| sorted(envelopes[list].as_array().unwrap(), "value");
    assert_eq!(listed("addresses"), QUEUES);
    assert_eq!(listed("headers_added"), ["dlqx-idempotency-key", "dlqx-replay-id", "dlqx-routing-key", "dlqx-task-id"]);
    let ends = ["first", "last"].map(|end| ["exchange", "queue", "reason"].map(|what| format!("x-{end}-death-{what}")));
    let mut removed = listed("headers_removed");
    removed.retain(|name| kind != "stream" || name != "property expiration");
    assert_eq!(removed, [&["x-death".to_owned()][..], &ends.concat()].concat());

    assert_eq!(outcome(&run(site.replay_now(&[])).json()), ("done", [4, 0, 0, 0]));
    for queue in ["full", "limited", "slow"] {
        let mails = rabbit.drain(queue).await;
        assert_eq!(bodies(&mails), [format!(r#"{{"order":"{queue}"}}"#).into_bytes()]);
        let names = Vec::from_iter(mails[0].headers.iter().map(|(name, _)| name));
        assert_eq!(names, ["dlqx-idempotency-key", "dlqx-replay-id", "dlqx-routing-key", "dlqx-task-id", "tenant"]);
    }
    assert_eq!(rabbit.drain("bystander").await, [], "no other subscriber gets a copy");

    // `x-death` tells whole seconds, and two deaths within one are the same death.
    tokio::time::sleep(std::time::Duration::from_secs(1)).await;
    rabbit.reject("rejecting", 1, false).await;
    look(5).await;
    let again = run(site.ever(&["tasks", "--json", "--status", "died-again"])).json();
    let first = tasks.iter().find(|task| task["task_group"] == "rejecting").unwrap();
    assert_eq!([&again["id"], &again["pattern"], &again["event"]], [&first["id"], &first["pattern"], &first["event"]]);
}

async fn with_dead_letters_in(kind: &str) -> Rabbit {
    let rabbit = Rabbit::new().await;
    rabbit.declare("dead", kind, json!({})).await;
    rabbit.declare_exchange("dead", "fanout").await;
    rabbit.bind("dead", "dead", json!({})).await;
    let_four_die(&rabbit, &["any"]).await;
    rabbit
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn from_a_queue() {
    investigate_and_replay(&with_dead_letters_in("classic").await, "queue").await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn from_a_stream() {
    investigate_and_replay(&with_dead_letters_in("stream").await, "stream").await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn from_a_super_stream() {
    let rabbit = Rabbit::new().await;
    let keys = ["eu", "us", "asia"];
    rabbit.declare_super_stream("dead", &keys).await;
    let_four_die(&rabbit, &keys).await;
    investigate_and_replay(&rabbit, "stream").await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_url_is_enough_and_a_queue_that_is_gone_fails_only_its_own_task() {
    let rabbit = with_dead_letters_in("classic").await;
    let site = Site::new("");
    rabbit.until_depth("dead", 4).await;
    let url = format!("{}?queue=dead&management_url={MANAGEMENT}", rabbit.url());
    run(site.dlqx(&["collect", &url])).text();
    manage(reqwest::Method::DELETE, &format!("queues/{}/slow", rabbit.vhost), json!({})).await;

    let replay =
        |accept| site.dlqx(&["replay", &url, "--since", "1h", "--yes", "--reason", "fixed", "--accept", accept]);
    assert!(run(replay("strategy,still-failing")).fails_with(&["--accept destination"]).contains("no queue 'slow'"));
    run(replay("strategy,still-failing,destination")).fails_with(&["there is no queue \"slow\""]);
    let history = run(site.dlqx(&["history", &url, "--json"])).json();
    assert_eq!(outcome(&history), ("done", [3, 1, 0, 0]));
    assert!(!history.to_string().contains("guest"), "{history}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_stream_or_an_exchange_counts_as_shared_until_its_purpose_is_declared() {
    let rabbit = Rabbit::new().await;
    rabbit.declare("events", "stream", json!({})).await;
    for keys in [", stream = 'events'", ", exchange = 'amq.topic', routing_key = 'a'"] {
        let site = Site::new(&rabbit.destination(keys));
        site.add("part", [task(0)]);
        let plan = run(site.on_day(&["replay", "--dry-run", "--json"])).json();
        assert_eq!(plan["routes"][0]["lane"]["purpose"], "shared");
        run(site.replay(&[])).fails_with(&["shared"]);
    }
    assert_eq!(rabbit.read_stream("events").await, []);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn what_a_full_queue_refuses_is_not_counted_as_sent() {
    let rabbit = Rabbit::new().await;
    rabbit.declare("jobs", "classic", json!({"x-max-length": 2, "x-overflow": "reject-publish"})).await;
    let site = Site::new(&rabbit.destination(", queue = 'jobs'"));
    site.add("part", (0..3).map(task));
    run(site.replay(&[])).fails_with(&["t-2 in a: Send failed", "may be full"]);
    assert_eq!((outcome(&site.history()[0]).1, rabbit.depth("jobs").await), ([2, 1, 0, 0], 2));
}

#[tokio::test]
#[ignore = "needs RabbitMQ 3"]
async fn a_quorum_queue_of_rabbitmq_3_is_copied_unless_it_was_given_a_delivery_limit() {
    const MANAGEMENT: &str = "http://guest:guest@127.0.0.1:15673";
    let call = async |method, path: String, body: serde_json::Value| {
        let request = reqwest::Client::new().request(method, format!("{MANAGEMENT}/api/{path}"));
        request.json(&body).send().await.unwrap().error_for_status().unwrap();
    };
    let vhost = crate::support::unique_name();
    call(reqwest::Method::PUT, format!("vhosts/{vhost}"), json!({})).await;
    let policy = json!({"pattern": "^by-policy$", "definition": {"delivery-limit": 5}});
    call(reqwest::Method::PUT, format!("policies/{vhost}/limit"), policy).await;
    let site = async |queue: &str, mut arguments: serde_json::Value| {
        arguments["x-queue-type"] = "quorum".into();
        call(reqwest::Method::PUT, format!("queues/{vhost}/{queue}"), json!({"durable": true, "arguments": arguments}))
            .await;
        let message = json!({"routing_key": queue, "payload": "{}", "payload_encoding": "string", "properties": {}});
        call(reqwest::Method::POST, format!("exchanges/{vhost}/amq.default/publish"), message).await;
        let keys = format!("url = 'amqp://guest:guest@127.0.0.1:5673/{vhost}', management_url = '{MANAGEMENT}'");
        Site::reading(&format!("kind = 'rabbitmq-queue', {keys}, queue = '{queue}', archive = 'collected'"), "")
    };

    let unlimited = site("unlimited", json!({})).await;
    for _ in 0..25 {
        assert_eq!(run(unlimited.collect(&[])).json()["seen"], 1);
    }
    for limited in [site("by-argument", json!({"x-delivery-limit": 5})).await, site("by-policy", json!({})).await] {
        let refusal = run(limited.collect(&[]));
        assert!(refusal.err.contains("limit of 5") && !refusal.err.contains(":-1"), "{}", refusal.err);
    }
}

/// A stand-in answers as the management API of a broker whose statistics are off.
#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_delivery_limit_of_minus_one_is_none() {
    let rabbit = Rabbit::new().await;
    rabbit.declare("dead", "quorum", json!({"x-delivery-limit": -1})).await;
    rabbit.put("dead", &Mail::numbered([1])).await;
    let answer = json!({"type": "quorum", "delivery_limit": -1}).to_string();
    let management = crate::support::receiver::Receiver::answering(move |_| (200, answer.clone()));
    let source = rabbit.source("queue", "dead").replace(crate::support::rabbit::MANAGEMENT, &management.url);
    assert_eq!(run(Site::reading(&source, "").collect(&[])).json()["added"], 1);
}
