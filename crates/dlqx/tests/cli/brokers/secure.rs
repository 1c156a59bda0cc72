//! TLS and SASL.

use super::doctor::assert_fails;
use crate::support::{
    Site,
    kafka::Kafka,
    mail::Mail,
    rabbit::{Rabbit, manage},
    run, services,
};
use reqwest::Method;
use serde_json::json;

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn rabbitmq_is_reached_over_tls_by_password_or_by_certificate() {
    let rabbit = Rabbit::new().await;
    let folder = services("certificates");
    rabbit.declare("dead", "stream", json!({})).await;
    rabbit.declare("jobs", "classic", json!({})).await;
    rabbit.put("dead", &Mail::numbered([1])).await;
    manage(Method::PUT, "users/localhost", json!({"password_hash": "", "tags": ""})).await;
    let rights = json!({"configure": ".*", "read": ".*", "write": ".*"});
    manage(Method::PUT, &format!("permissions/{}/localhost", rabbit.vhost), rights).await;
    let site = |login: &str, options: &str, tls: &str| {
        let keys = format!("url = 'amqps://{login}localhost:5671/{}{options}', tls = {{ {tls} }}", rabbit.vhost);
        Site::reading(
            &format!("kind = 'rabbitmq-stream', stream = 'dead', {keys}"),
            &format!("kind = 'rabbitmq', queue = 'jobs', {keys}"),
        )
    };
    let authority = format!("ca_file = '{folder}/ca.pem'");
    let identity = format!("{authority}, cert_file = '{folder}/localhost.pem', key_file = '{folder}/localhost.key'");

    assert_fails(&site("guest:guest@", "", ""), &[("read", "certificate"), ("replay", "certificate")]);
    run(site("guest:guest@", "", &authority).replay_now(&[])).text();
    run(site("", "?auth_mechanism=external", &identity).replay_now(&[])).text();
    assert_eq!(rabbit.depth("jobs").await, 2);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn kafka_is_reached_over_tls_by_scram_by_plain_or_by_certificate() {
    let kafka = Kafka::local().await;
    let folder = services("certificates");
    let dead = kafka.topic().await;
    let jobs = kafka.topic().await;
    kafka.put(&dead, &Mail::numbered([1])).await;
    let site = |access: String| {
        let keys = |topic| format!("kind = 'kafka', topic = '{topic}', {access}");
        Site::reading(&keys(&dead), &(keys(&jobs) + ", purpose = 'write'"))
    };
    let authority = format!("ca_file = '{folder}/ca.pem'");
    let by_sasl = |mechanism: &str, username: &str, password: &str| {
        let sasl = format!("mechanism = '{mechanism}', username = '{username}', password = '{password}'");
        site(format!("brokers = '127.0.0.1:19094', tls = {{ {authority} }}, sasl = {{ {sasl} }}"))
    };
    let by_certificate = |tls: &str| site(format!("brokers = '127.0.0.1:19093', tls = {{ {tls} }}"));

    assert_fails(
        &by_sasl("scram-sha-512", "me", "wrong"),
        &[("read", "invalid credentials"), ("replay", "invalid credentials")],
    );
    assert_fails(&by_sasl("plain", "stranger", "secret"), &[("read", "needs Describe"), ("replay", "needs Describe")]);
    assert_fails(&by_certificate(""), &[("read", "certificate"), ("replay", "certificate")]);
    let identity = format!("{authority}, cert_file = '{folder}/localhost.pem', key_file = '{folder}/localhost.key'");
    for site in [by_sasl("scram-sha-512", "me", "secret"), by_sasl("plain", "me", "secret"), by_certificate(&identity)]
    {
        run(site.replay_now(&[])).text();
    }
    assert_eq!(kafka.contents(&jobs).len(), 3);
}
