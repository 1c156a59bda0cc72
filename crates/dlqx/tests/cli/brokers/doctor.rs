//! `dlqx doctor` names what is missing.

use reqwest::Method;
use serde_json::{Value, json};

use super::place::closed_address;
use crate::support::{
    Site,
    mail::Mail,
    rabbit::{Rabbit, manage},
    receiver::Receiver,
    run,
};

/// The checks that failed, with why.
pub fn failures(site: &Site) -> Value {
    let ran = run(site.dlqx(&["doctor", "--config", "dlqx.toml", "--json"]));
    let all = ran.out.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    let failed = all
        .filter(|check| check["ok"] == false)
        .map(|mut check| (check["check"].as_str().unwrap().to_owned(), check["detail"].take()));
    let failed = serde_json::Map::from_iter(failed);
    assert_eq!(ran.succeeded, failed.is_empty(), "{}", ran.err);
    failed.into()
}

#[track_caller]
pub fn assert_fails(site: &Site, expected: &[(&str, &str)]) {
    let failed = failures(site);
    let is_named = |(check, cause): &(&str, &str)| failed[check].as_str().is_some_and(|said| said.contains(cause));
    assert!(failed.as_object().unwrap().len() == expected.len() && expected.iter().all(is_named), "{failed}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn it_names_each_right_that_a_rabbitmq_login_lacks_and_receives_nothing() {
    let rabbit = Rabbit::new().await;
    let user = &rabbit.vhost;
    let vhost = &rabbit.vhost;
    for (name, kind) in [("dead", "classic"), ("jobs", "classic"), ("log", "stream")] {
        rabbit.declare(name, kind, json!({})).await;
    }
    rabbit.put("dead", &Mail::numbered([1])).await;
    let grant = async |tags: &str, read: &str, write: &str| {
        manage(Method::PUT, &format!("users/{user}"), json!({"password": "secret", "tags": tags})).await;
        let rights = json!({"configure": "^$", "read": read, "write": write});
        manage(Method::PUT, &format!("permissions/{vhost}/{user}"), rights).await;
    };
    let own = |keys: String| keys.replace("guest:guest", &format!("{user}:secret"));
    let site = Site::reading(&own(rabbit.source("queue", "dead")), &own(rabbit.destination(", queue = 'jobs'")));
    let stream = Site::reading(&own(rabbit.source("stream", "log")), "");

    assert_fails(&site, &[("queue", "the login"), ("replay", "the login")]);
    grant("", "^$", "^$").await;
    assert_fails(&site, &[("queue", "access to queue 'dead'"), ("replay", "access to")]);
    assert_fails(&stream, &[("read", "access to queue 'log'")]);
    grant("", "^(dead|log|jobs)$", "^amq\\.default$").await;
    assert_fails(&site, &[("copy", "`management` tag")]);
    grant("management", "^(dead|log|jobs)$", "^amq\\.default$").await;
    assert_fails(&site, &[]);
    assert_fails(&stream, &[]);
    assert!(!rabbit.drain_deliveries("dead").await[0].redelivered);
}

/// moto denies nothing, so a stand-in plays SQS here.
#[test]
fn it_names_the_sqs_action_that_is_denied() {
    let sqs = Receiver::answering(|request| match request.header("x-amz-target") {
        "AmazonSQS.DeleteMessage" | "AmazonSQS.SendMessageBatch" => {
            (403, json!({"__type": "AccessDenied"}).to_string())
        }
        _ => (200, "{}".into()),
    });
    let keys = format!("kind = 'sqs', queue_url = '{}/123456789012/jobs'", sqs.url);
    let site = Site::reading(&format!("{keys}, archive = 'collected'"), &keys);
    assert_fails(&site, &[("queue", "sqs:DeleteMessage"), ("replay", "sqs:SendMessage")]);
}

#[test]
fn it_names_a_missing_folder_and_a_closed_port() {
    let site = Site::new(&format!("kind = 'rabbitmq', url = 'amqp://me:secret@{}'", closed_address()));
    std::fs::remove_dir(site.path("dead")).unwrap();
    assert_fails(&site, &[("read", "dead"), ("replay", "refused")]);
    assert!(!failures(&site).to_string().contains("secret"));
}
