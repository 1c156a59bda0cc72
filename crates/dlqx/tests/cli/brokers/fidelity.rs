//! A message that is replayed is the message that died.

use std::io::Write;

use lapin::{
    BasicProperties,
    types::{AMQPValue::*, DecimalValue as Decimal},
};
use serde_json::{Value, json};

use super::place::Place;
use crate::support::{
    AWKWARD_PAYLOAD, Site,
    mail::{Mail, bodies},
    rabbit::{Rabbit, table, text},
    run,
};

fn every_type() -> lapin::types::FieldTable {
    let nested =
        table([("list", FieldArray(vec![LongInt(1), text("two"), Void].into())), ("empty", FieldTable(table([])))]);
    table([
        ("bool", Boolean(true)),
        ("i8", ShortShortInt(-8)),
        ("u8", ShortShortUInt(200)),
        ("i16", ShortInt(-16)),
        ("u16", ShortUInt(60_000)),
        ("i32", LongInt(i32::MIN)),
        ("u32", LongUInt(u32::MAX)),
        ("i64", LongLongInt(9_007_199_254_740_993)),
        ("f32", Float(0.1)),
        ("f64", Double(1e-300)),
        ("decimal", DecimalValue(Decimal { scale: 2, value: 110 })),
        ("time", Timestamp(1_796_119_200)),
        ("text", text("žluť")),
        ("not-utf8", text([0xff, 0])),
        ("nothing", text("")),
        ("bytes", ByteArray(b"plain".to_vec().into())),
        ("table", FieldTable(nested)),
        ("void", Void),
    ])
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn amqp_headers_of_every_type_and_the_properties_are_kept_singly_and_in_bulk() {
    let rabbit = Rabbit::new().await;
    for queue in ["dead", "jobs"] {
        rabbit.declare(queue, "classic", json!({})).await;
    }
    let properties = BasicProperties::default()
        .with_content_type("application/json".into())
        .with_content_encoding("identity".into())
        .with_correlation_id("c".into())
        .with_reply_to("r".into())
        .with_expiration("600000".into())
        .with_message_id("m".into())
        .with_type("t".into())
        .with_app_id("a".into())
        .with_priority(3)
        .with_timestamp(1_796_119_200)
        .with_delivery_mode(2)
        .with_headers(every_type());
    rabbit.publish("", "dead", vec![(b"{}".to_vec(), properties.clone().with_user_id("guest".into())); 4]).await;
    let site = Site::reading(&rabbit.source("queue", "dead"), &rabbit.destination(", queue = 'jobs'"));
    run(site.collect(&["--move"])).text();
    run(site.collect(&["--restore"])).text();
    let single = run(site.replay_now(&["--task", site.tasks()[0]["id"].as_str().unwrap()]));
    assert!(single.err.contains("property user_id"), "{}", single.err);
    run(site.replay_now(&[])).text();

    for queue in ["dead", "jobs"] {
        let deliveries = rabbit.drain_deliveries(queue).await;
        assert_eq!(deliveries.len(), 4);
        for delivery in deliveries {
            let headers = delivery.properties.headers().iter().flatten();
            let own = headers.filter(|(name, _)| !name.as_str().starts_with("dlqx-"));
            let own = table(own.map(|(name, value)| (name.as_str(), value.clone())));
            assert_eq!(delivery.properties.clone().with_headers(own), properties);
        }
    }
}

async fn binary_and_gzipped_bodies_go_out_byte_for_byte(from: Place, to: Place) {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(AWKWARD_PAYLOAD.as_bytes()).unwrap();
    let mails = [Mail::new(Vec::from_iter(0..=255)), Mail::new(gzip.finish().unwrap()), Mail::new("")];
    from.put(&mails).await;
    let site = Site::reading(&from.source(), &to.destination());
    from.look(&site);

    assert!(run(site.ever(&["tasks", "--json", "--text", "9007199254740993"])).text().contains(AWKWARD_PAYLOAD));
    assert_eq!(site.tasks().iter().filter(|task| task["payload"] == Value::Null).count(), 2);
    run(site.replay_now(&[])).text();
    assert_eq!(bodies(&to.consume().await), bodies(&mails));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn bodies_that_are_not_text_cross_between_brokers_unchanged() {
    binary_and_gzipped_bodies_go_out_byte_for_byte(Place::classic_queue().await, Place::kafka().await).await;
    binary_and_gzipped_bodies_go_out_byte_for_byte(Place::kafka().await, Place::quorum_queue().await).await;
    binary_and_gzipped_bodies_go_out_byte_for_byte(Place::stream().await, Place::http().await).await;
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn masking_hides_a_header_and_the_encoded_body_but_not_from_a_replay() {
    let from = Place::kafka().await;
    let to = Place::kafka().await;
    let mail = Mail::new(r#"{"card":"4111-1111"}"#).with("token", "hunter2");
    from.put(std::slice::from_ref(&mail)).await;
    let site = Site::reading(&from.source(), &to.destination());
    let cells = std::fs::read_to_string(site.path("dlqx.toml")).unwrap();
    site.configure(&format!("[masking]\nfields = ['card', 'token']\n{cells}"));

    let task = site.tasks().remove(0);
    assert!(
        task["message"]["body"] == "••••"
            && !["4111", "hunter2"].iter().any(|secret| task.to_string().contains(secret)),
        "{task}"
    );
    run(site.replay_now(&[])).text();
    let sent = to.consume().await.remove(0);
    assert_eq!((&sent.body, sent.header("token")), (&mail.body, Some("hunter2")));
}
