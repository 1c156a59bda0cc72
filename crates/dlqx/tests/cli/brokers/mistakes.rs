//! What users mistype, and spell in more than one way.

use reqwest::Method;
use serde_json::json;

use super::{doctor::assert_fails, place::closed_address};
use crate::support::{
    Site,
    mail::Mail,
    rabbit::{MANAGEMENT, Rabbit, manage},
    run,
};

#[test]
fn an_error_names_the_mistake_and_no_password() {
    let site = Site::new("");
    let host = closed_address();
    let urls = [
        (format!("amqp://me:hun#ter2@{host}?queue=dead"), "%23"),
        (format!("ampq://me:hunter2@{host}?queue=dead"), "scheme"),
        (format!("amqp:/me:hunter2@{host}"), "names no host"),
        (format!("amqp://me:hunter2@{host}?stream=dead&strat=last"), "\"strat\""),
        (format!("amqp://me:hunter2@{host}?queue=dead&management_url={host}"), "http://"),
        (format!("kafka://me:hunter2@{host}/dead?mechnism=plain"), "mechnism"),
    ];
    let mut runs =
        Vec::from_iter(urls.iter().map(|(url, cause)| (run(site.dlqx(&["summary", url, "--since", "1h"])), *cause)));
    let sources = [
        (format!("kind = 'rabbitmq-stream', url = 'amqp://me:hun/ter2@{host}', stream = 'a'"), "%2F"),
        (format!("kind = 'kafka', brokers = '{host}', sasl = {{ password = 'hunter2' }}"), "mechanism"),
    ];
    runs.extend(sources.map(|(source, cause)| (run(Site::reading(&source, "").ever(&["summary"])), cause)));
    for (ran, cause) in runs {
        assert!(!ran.err.contains("ter2"), "{}", ran.err);
        ran.fails_with(&[cause]);
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_variable_may_hold_any_password() {
    let rabbit = Rabbit::new().await;
    let password = "a/b?c#d@e:f g";
    let user = &rabbit.vhost;
    manage(Method::PUT, &format!("users/{user}"), json!({"password": password, "tags": "management"})).await;
    manage(Method::PUT, &format!("permissions/{user}/{user}"), json!({"configure": "", "read": ".*", "write": ""}))
        .await;
    rabbit.declare("dead", "classic", json!({})).await;
    let site =
        Site::reading(&rabbit.source("queue", "dead").replace("guest:guest", &format!("{user}:${{PASSWORD}}")), "");
    let mut collect = site.collect(&[]);
    collect.env("PASSWORD", password);
    assert_eq!(run(collect).json()["seen"], 0);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn every_spelling_of_a_url_has_the_same_archive() {
    let rabbit = Rabbit::new().await;
    let site = Site::new("");
    rabbit.declare("dead", "classic", json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..2)).await;
    let added = ["127.0.0.1:5672", "127.0.0.1", "LOCALHOST"].map(|host| {
        let url = format!("amqp://guest:guest@{host}/{}?queue=dead&management_url={MANAGEMENT}", rabbit.vhost);
        run(site.dlqx(&["collect", &url, "--json"])).json()["added"].take()
    });
    assert_eq!(added, [2, 0, 0]);
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn an_archive_is_never_restored_into_another_queue() {
    let rabbit = Rabbit::new().await;
    for queue in ["first", "second"] {
        rabbit.declare(queue, "classic", json!({})).await;
    }
    rabbit.put("first", &Mail::numbered([1])).await;
    let site = Site::reading(&rabbit.source("queue", "first"), "");
    run(site.collect(&["--move"])).text();
    site.configure(&std::fs::read_to_string(site.path("dlqx.toml")).unwrap().replace("'first'", "'second'"));

    run(site.collect(&["--restore"])).fails_with(&["holds the queue first"]);
    assert_fails(&site, &[("archive", "holds the queue first")]);
    assert_eq!(rabbit.depth("second").await, 0);
}
