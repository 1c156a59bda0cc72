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
async fn a_record_goes_back_to_its_topic_and_partition_with_its_key_its_null_and_its_headers_in_order() {
    let kafka = Kafka::new();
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
    assert_eq!(kafka.committed(&dead), [Offset::Invalid; 3]);
}

#[tokio::test]
async fn a_url_is_enough_and_a_topic_counts_as_shared() {
    let kafka = Kafka::mock();
    let site = Site::new("");
    let orders = kafka.topic().await;
    let dead = kafka.topic().await;
    kafka.put(&dead, &[Mail::new("{}").with("kafka_dlt-original-topic", &orders)]).await;
    let url = format!("kafka://{}/{dead}", kafka.brokers);
    assert_eq!(run(site.dlqx(&["summary", &url, "--since", "1h", "--json"])).json()["total"], 1);
    let plan =
        run(site.dlqx(&["replay", &url, "--since", "1h", "--yes", "--reason", "fixed"])).fails_with(&["--override"]);
    assert!(plan.contains("shared") && plan.contains(&orders), "{plan}");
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

#[test]
fn no_property_may_weaken_a_guarantee() {
    let keys = |property| {
        format!("kind = 'kafka', brokers = '{}', topic = 't', properties = {{ {property} }}", closed_address())
    };
    run(Site::reading(&keys("'enable.auto.commit' = 'true'"), "").ever(&["summary"])).fails_with(&["always false"]);
    run(Site::new(&keys("acks = '1'")).ever(&["summary"])).fails_with(&["always all"]);
}
