//! Kafka's own rules: no commits, the original key and partition, nulls, and headers that repeat.

use rdkafka::{
    Message, Offset,
    message::Headers,
    producer::FutureRecord,
    types::{RDKafkaApiKey, RDKafkaRespErr},
};

use super::place::closed_address;
use crate::support::{
    Site,
    kafka::{Kafka, headers},
    mail::Mail,
    run,
    server::outcome,
    sorted, task,
};

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_record_goes_back_to_its_topic_and_partition_with_its_key_its_null_and_its_headers_in_order() {
    let kafka = Kafka::new().await;
    let orders = kafka.topic().await;
    let dead = kafka.topic().await;
    let own: [(&str, Option<&[u8]>); 4] = [("z", Some(b"1")), ("a", None), ("z", Some(&[0xff, 0])), ("z", Some(b""))];
    let partition = 2_i32.to_be_bytes();
    let spring =
        [("kafka_dlt-original-topic", Some(orders.as_bytes())), ("kafka_dlt-original-partition", Some(&partition[..]))];
    let cases = [(Some(&[0xfe, 1][..]), None), (None, Some(&b""[..])), (Some(b""), Some(b"{}"))];
    let record = |(key, payload)| FutureRecord {
        key,
        payload,
        ..FutureRecord::to(&dead).partition(0).headers(headers(own.into_iter().chain(spring)))
    };
    kafka.produce(cases.map(record)).await;

    let site = Site::reading(&kafka.keys(Some(&dead)), &(kafka.keys(None) + ", purpose = 'write'"));
    let tasks = site.tasks();
    assert_eq!(sorted(&tasks, "stream_offset"), ["0", "1", "2"]);
    assert_eq!(tasks[0]["stream_partition"], format!("{dead}-0"));
    run(site.replay_now(&["--task", tasks[0]["id"].as_str().unwrap()])).text();
    run(site.replay_now(&[])).text();

    let sent = kafka.records(&orders);
    assert!(
        sent.len() == 3 && cases.iter().all(|case| sent.iter().any(|record| (record.key(), record.payload()) == *case)),
        "{sent:?}"
    );
    for record in &sent {
        let all = Vec::from_iter(record.headers().unwrap().iter().map(|header| (header.key, header.value)));
        assert_eq!((record.partition(), &all[..4], all.len()), (2, &own[..], 7));
    }
    assert_eq!(kafka.committed_by("dlq-explorer", &dead), [Offset::Invalid; 3]);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_url_is_enough_and_a_topic_counts_as_shared() {
    let kafka = Kafka::local().await;
    let site = Site::new("");
    let orders = kafka.topic().await;
    let dead = kafka.topic().await;
    kafka.put(&dead, &[Mail::new("{}").with("kafka_dlt-original-topic", &orders)]).await;
    let url = format!("kafka://{}/{dead}", kafka.brokers);
    assert_eq!(run(site.dlqx(&["summary", &url, "--since", "1h", "--json"])).json()["total"], 1);
    let plan =
        run(site.dlqx(&["replay", &url, "--since", "1h", "--yes", "--reason", "fixed"])).fails_with(&["--override"]);
    assert!(plan.contains("shared") && plan.contains(&orders) && plan.contains("a new timestamp"), "{plan}");
    assert_eq!(kafka.contents(&orders), []);
}

#[tokio::test]
async fn a_record_that_the_broker_refuses_is_not_counted_as_sent() {
    let kafka = Kafka::mock();
    let topic = kafka.topic().await;
    let refusals = [RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED; 10];
    kafka.mock.as_ref().unwrap().request_errors(RDKafkaApiKey::Produce, &refusals);
    let site = Site::new(&(kafka.keys(Some(&topic)) + ", purpose = 'write'"));
    site.add("part", [task(0)]);
    run(site.replay(&["--accept", "strategy"])).fails_with(&["t-0 in a: Send failed", "uthorization"]);
    assert_eq!(outcome(&site.history()[0]).1, [0, 1, 0, 0]);
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_keys_records_go_out_in_the_order_of_their_offsets_whatever_their_timestamps_and_errors() {
    let kafka = Kafka::new().await;
    let jobs = kafka.topic().await;
    let dead = kafka.topic().await;
    let bodies = Vec::from_iter((0..40).map(|number: i64| (number, format!(r#"{{"n":{number}}}"#))));
    let now = chrono::Utc::now().timestamp_millis();
    let record = |(number, body): &(i64, String)| {
        // Half of them tell where they died, and a rare error would otherwise be moved to the front.
        let error: &[u8] = if *number > 35 { b"Rare" } else { b"Usual" };
        let offset = number.to_string();
        let connect = [
            ("topic", &b"orders"[..]),
            ("partition", b"0"),
            ("offset", offset.as_bytes()),
            ("exception.class.name", error),
        ];
        let connect = connect.map(|(name, value)| (format!("__connect.errors.{name}"), value));
        let told = connect.iter().filter(|_| number % 2 == 0).map(|(name, value)| (&**name, Some(*value)));
        let key: &[u8] = if number % 2 == 0 { b"told" } else { b"untold" };
        (body.clone(), key, headers(told), now - number * 1000)
    };
    let records = Vec::from_iter(bodies.iter().map(record));
    let records = records.iter().map(|(body, key, headers, time)| {
        FutureRecord::to(&dead)
            .partition(0)
            .payload(body.as_bytes())
            .key(*key)
            .headers(headers.clone())
            .timestamp(*time)
    });
    kafka.produce(records).await;

    run(Site::reading(&kafka.keys(Some(&dead)), &(kafka.keys(Some(&jobs)) + ", purpose = 'write'")).replay_now(&[]))
        .text();
    let sent = kafka.records(&jobs);
    for (key, first) in [("told", 0), ("untold", 1)] {
        let of_key = sent.iter().filter(|record| record.key() == Some(key.as_bytes()));
        let expected = bodies.iter().skip(first).step_by(2).map(|(_, body)| body.as_bytes());
        assert_eq!(Vec::from_iter(of_key.map(|record| record.payload().unwrap())), Vec::from_iter(expected));
    }
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn a_topics_size_limit_fails_only_the_records_that_are_over_it() {
    let kafka = Kafka::new().await;
    let dead = kafka.topic_with(&[("max.message.bytes", "5000000")]).await;
    let small = kafka.topic_with(&[("max.message.bytes", "10000")]).await;
    let large = kafka.topic_with(&[("max.message.bytes", "5000000")]).await;
    let from = |topic: &str, size| Mail::new("x".repeat(size)).with("kafka_dlt-original-topic", topic);
    let mut mails = vec![from(&small, 4000); 30];
    mails.extend([from(&small, 20_000), from(&large, 2_000_000)]);
    kafka.put(&dead, &mails).await;

    let site = Site::reading(&kafka.keys(Some(&dead)), &(kafka.keys(None) + ", purpose = 'write'"));
    run(site.replay_now(&[])).fails_with(&["max.message.bytes"]);
    assert_eq!(outcome(&site.history()[0]).1, [31, 1, 0, 0]);
    assert_eq!([&small, &large].map(|topic| kafka.records(topic).len()), [30, 1]);
    let named = Site::reading(&kafka.keys(Some(&dead)), &(kafka.keys(Some(&small)) + ", purpose = 'write'"));
    run(named.replay_now(&[])).fails_with(&["2 tasks will fail"]);
}

#[test]
fn no_property_may_weaken_a_guarantee() {
    let keys = |property| {
        format!("kind = 'kafka', brokers = '{}', topic = 't', properties = {{ {property} }}", closed_address())
    };
    run(Site::reading(&keys("'enable.auto.commit' = 'true'"), "").ever(&["summary"])).fails_with(&["always false"]);
    run(Site::new(&keys("acks = '1'")).ever(&["summary"])).fails_with(&["always all"]);
}
