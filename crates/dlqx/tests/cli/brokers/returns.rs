//! What a queue can and cannot tell about tasks that die again.

use chrono::{TimeDelta, Utc};
use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Site, eventually,
    mail::Mail,
    rabbit::{Rabbit, framed},
    receiver::Receiver,
    run,
    server::{Server, outcome, query},
    sorted,
    sqs::Queue,
    task,
};

fn ever() -> Value {
    query(json!({"from": "2020-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"}))
}

fn history(site: &Site) -> String {
    run(site.dlqx(&["history", "--config", "dlqx.toml"])).text()
}

/// Twenty messages with the key `order.paid` have died in `orders`, whose dead-letter binding is `order.*`.
async fn dead_orders(kind: &str) -> (Rabbit, Site) {
    let rabbit = Rabbit::new().await;
    rabbit.declare("orders", kind, json!({"x-dead-letter-exchange": "dlx"})).await;
    rabbit.declare("dead", "classic", json!({})).await;
    for (exchange, queue) in [("shop", "orders"), ("dlx", "dead")] {
        rabbit.declare_exchange(exchange, "topic").await;
        rabbit.bind(exchange, queue, json!({"routing_key": "order.*"})).await;
    }
    rabbit.publish("shop", "order.paid", Mail::numbered(0..20).iter().map(framed)).await;
    rabbit.reject("orders", 20, false).await;
    rabbit.until_depth("dead", 20).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), &rabbit.destination(""));
    (rabbit, site)
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_replay_keeps_the_routing_key_so_that_a_second_death_is_seen_once_it_is_collected() {
    for kind in ["classic", "quorum"] {
        let (rabbit, site) = dead_orders(kind).await;
        run(site.collect(&["--move"])).text();
        run(site.replay_now(&["--halt-over", "100"])).text();
        assert!(history(&site).contains("20 of 20 sent, 20 not checked since they were sent"));
        run(site.collect(&[])).text();
        assert!(history(&site).contains("20 of 20 sent, 20 not seen again"));

        rabbit.reject("orders", 8, false).await;
        rabbit.until_depth("dead", 8).await;
        assert!(history(&site).contains("20 of 20 sent, 20 not checked since 20"), "{}", history(&site));
        run(site.collect(&[])).text();
        assert!(history(&site).contains("20 of 20 sent, 8 died again, 12 not seen again"), "{}", history(&site));
        let waiting = rabbit.drain_deliveries("orders").await;
        assert!(waiting.iter().all(|delivery| delivery.routing_key.as_str() == "order.paid") && waiting.len() == 12);
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_canary_in_another_queue_waits_for_a_consumer_and_its_returns_are_not_dropped() {
    let (rabbit, _) = dead_orders("classic").await;
    rabbit.declare("overflow", "classic", json!({"x-dead-letter-exchange": "dlx"})).await;
    let source = format!("{}, delivery_lag = '0s'", rabbit.source("queue", "dead"));
    let site = Site::reading(&source, &rabbit.destination(", queue = 'overflow'"));
    run(site.collect(&[])).text();
    let server = Server::of(&site);
    let rollout = json!({"canary": 5, "watch_seconds": 3, "accept": ["still-failing"]});
    server.confirm_with(&server.preview(ever()).await, rollout).await;
    let waiting = server.until(|replay| replay["note"].is_string()).await;
    assert!(waiting["note"].to_string().contains("no consumer is at work"), "{waiting}");
    rabbit.reject("overflow", 5, false).await;
    assert_eq!(server.until(|replay| replay["state"] != "watching").await["state"], "halted");
    rabbit.until_depth("dead", 25).await;
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_key_that_names_another_queue_is_given_up_with_a_caution() {
    let (rabbit, site) = dead_orders("classic").await;
    rabbit.declare("order.paid", "classic", json!({})).await;
    run(site.collect(&[])).text();
    run(site.replay_now(&[])).fails_with(&[
        "another queue is named like it",
        "A canary cannot tell",
        "--accept destination",
    ]);
    run(site.replay_now(&["--accept", "destination"])).text();
    assert_eq!([rabbit.depth("orders").await, rabbit.depth("order.paid").await], [20, 0]);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_queue_that_was_never_collected_is_neither_exact_nor_zero() {
    let (_rabbit, site) = dead_orders("classic").await;
    assert!(run(site.ever(&["summary"])).text().contains("(20 messages not collected)"));
    let server = Server::of(&site);
    let metrics = async || server.request(Method::GET, "metrics").send().await.unwrap().text().await.unwrap();
    let metrics = eventually(async || Some(metrics().await).filter(|text| text.contains("dlqx_open_tasks{"))).await;
    assert!(metrics.contains(r#"dlqx_open_tasks{environment="prod",cell="a"} 20"#), "{metrics}");
    assert!(metrics.contains(r#"dlqx_open_tasks_gaps{environment="prod",cell="a"} 1"#), "{metrics}");
    run(site.collect(&[])).text();
    assert!(run(site.ever(&["summary"])).text().contains("(exact)"));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_message_with_an_old_time_that_has_only_just_arrived_is_news() {
    let rabbit = Rabbit::new().await;
    let hook = Receiver::accepting();
    rabbit.declare("dead", "classic", json!({})).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), &hook.destination());
    let config = std::fs::read_to_string(site.path("dlqx.toml")).unwrap();
    site.configure(&format!("{config}[triage]\nlook_every = '100ms'\n[[webhooks]]\nurl = '{}'\n", hook.url));
    let server = Server::of(&site);
    eventually(async || server.post("counts", ever()).await["watching_since"].is_string().then_some(())).await;

    let first_sent = (Utc::now() - TimeDelta::days(3)).timestamp_millis().to_string();
    rabbit.put("dead", &[Mail::new("{}").with("timestamp_in_ms", first_sent)]).await;
    run(site.collect(&[])).text();
    hook.wait_for(1).await;
    let alert: Value = serde_json::from_slice(&hook.received()[0].body).unwrap();
    assert!(alert["kind"] == "new_pattern" && alert["text"].as_str().unwrap().contains("1 task"), "{alert}");
    let checks = server.preview(ever()).await["checks"].as_array().unwrap().clone();
    let check = checks.iter().find(|check| check["name"] == "still-failing").unwrap();
    assert!(check["verdict"] == "caution" && check["detail"].as_str().unwrap().contains("first seen"), "{check}");
}

/// A dead-letter queue, and the queue that gives up into it after three receives of 30 s.
async fn redriven() -> (Queue, Queue, Site) {
    let dead = Queue::new("", &[]).await;
    let policy = json!({"deadLetterTargetArn": dead.attribute("QueueArn").await, "maxReceiveCount": 3}).to_string();
    let jobs = Queue::new("", &[("RedrivePolicy", &policy), ("VisibilityTimeout", "30")]).await;
    let site = Site::reading(&format!("{}, delivery_lag = '0s'", dead.source()), &jobs.keys());
    (dead, jobs, site)
}

#[tokio::test]
#[ignore = "needs moto"]
async fn the_watch_of_sns_envelopes_follows_from_the_queues_settings() {
    let (dead, _jobs, site) = redriven().await;
    let envelope =
        json!({"Type": "Notification", "TopicArn": "arn:aws:sns:::orders", "Message": "{}", "Timestamp": Utc::now()});
    dead.put(&[Mail::new(envelope.to_string())]).await;
    run(site.collect(&[])).text();
    assert_eq!(run(site.replay_now(&["--dry-run"])).json()["watch"]["suggested_seconds"], 112);
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_destination_that_dead_letters_elsewhere_blinds_the_canary() {
    let (_, jobs, _) = redriven().await;
    let dead = Queue::new("", &[]).await;
    dead.put(&Mail::numbered(0..1)).await;
    let site = Site::reading(&dead.source(), &jobs.keys());
    run(site.collect(&[])).text();
    let plan = run(site.replay_now(&["--dry-run"])).json();
    assert!(plan["watch"]["blind_spot"].to_string().contains("which a does not read"), "{plan}");
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_canary_with_no_room_for_our_attributes_does_not_pass_when_its_tasks_return() {
    let (dead, jobs, site) = redriven().await;
    let crowded = |mail| (0..8).fold(mail, |mail: Mail, number| mail.with(&format!("own{number}"), "x"));
    dead.put(&Mail::numbered(0..12).into_iter().map(crowded).collect::<Vec<_>>()).await;
    run(site.collect(&["--move"])).text();
    let server = Server::of(&site);
    let plan = server.preview(ever()).await;
    assert!(plan["warnings"].to_string().contains("cannot recognise a return of 12 tasks"), "{plan}");
    server.confirm_with(&plan, json!({"canary": 10, "watch_seconds": 0, "accept": ["still-failing"]})).await;
    server.until(|replay| replay["state"] == "watching").await;
    dead.put(&jobs.drain().await).await;
    run(site.collect(&["--move"])).text();
    let judged = server.until(|replay| !replay["note"].to_string().contains("collected")).await;
    assert!(judged["note"].to_string().contains("10 new deaths may be its tasks"), "{judged}");
    assert_eq!(outcome(&judged), ("watching", [10, 0, 0, 0]));
}

#[tokio::test]
#[ignore = "needs moto"]
async fn a_messages_own_attributes_are_neither_read_as_ours_nor_changed() {
    let (dead, jobs, site) = redriven().await;
    let key = "0123456789abcdef0123456789abcdef";
    let theirs = |mail: Mail| mail.with("task_id", "nightly").with("idempotency_key", key).with("event", "theirs");
    dead.put(&Mail::numbered(0..3).into_iter().map(theirs).collect::<Vec<_>>()).await;
    run(site.collect(&["--move"])).text();
    let ids = sorted(&site.tasks(), "id");
    for replay in ["R-1", "R-2"] {
        assert_eq!(run(site.replay_now(&[])).json()["sent"], 3);
        let sent = jobs.drain().await;
        for mail in &sent {
            let headers = ["task_id", "idempotency_key", "replay_id"].map(|name| mail.header(name).unwrap());
            assert_eq!(headers, ["nightly", key, replay]);
            assert!(ids.iter().any(|id| mail.header("dlqx-task-id") == Some(id)));
        }
        dead.put(&sent).await;
        run(site.collect(&["--move"])).text();
    }
    assert_eq!(sorted(&site.history(), "died_again_unexplained"), ["3", "3"]);
    assert!(site.tasks().iter().all(|task| task["event"] != "theirs"));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_replay_waits_while_its_destination_does_not_tell_its_backlog() {
    let rabbit = Rabbit::new().await;
    let site = Site::new(&rabbit.destination(", queue = 'jobs', max_backlog = 5"));
    site.add("part", (0..3).map(task));
    let server = Server::of(&site);
    let replay = server.confirm_with(&server.preview(query(json!({}))).await, json!({"accept": ["destination"]})).await;
    let waiting = server.until(|replay| replay["note"].is_string()).await;
    assert!(waiting["note"].to_string().contains("cannot tell whether the backlog of a is within 5"), "{waiting}");
    assert_eq!(outcome(&waiting), ("running", [0; 4]));
    rabbit.declare("jobs", "classic", json!({})).await;
    assert_eq!(outcome(&server.ended(&replay).await), ("done", [3, 0, 0, 0]));
}
