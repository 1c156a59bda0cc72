//! Whatever a move acknowledges can be listed, replayed and restored.

use std::io::Write;

use flate2::write::GzEncoder;
use lapin::{BasicProperties, types::AMQPValue};

use super::queues::counts;
use crate::support::{
    Site,
    mail::{Mail, bodies},
    rabbit::{Rabbit, table, text},
    run,
};

async fn queues() -> (Rabbit, Site) {
    let rabbit = Rabbit::new().await;
    for queue in ["dead", "jobs"] {
        rabbit.declare(queue, "classic", serde_json::json!({})).await;
    }
    let site = Site::reading(&rabbit.source("queue", "dead"), &rabbit.destination(", queue = 'jobs'"));
    (rabbit, site)
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_large_body_a_deep_one_and_one_that_inflates_hugely_all_come_out_again() {
    let (rabbit, site) = queues().await;
    let mut gzip = GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(&vec![b'"'; 9 << 20]).unwrap();
    let mails = [
        Mail::new(format!(r#"{{"blob":"{}"}}"#, "x".repeat(7 << 20))),
        Mail::new("[".repeat(600) + &"]".repeat(600)),
        Mail::new(gzip.finish().unwrap()),
    ];
    rabbit.put("dead", &mails).await;
    assert_eq!(counts(&run(site.collect(&["--move"])).json()), [3, 3, 3, 0]);
    let summary = run(site.ever(&["summary", "--json"])).json();
    assert!(summary["total"] == 3 && summary["unreadable"] == 0);
    assert_eq!(counts(&run(site.collect(&["--restore"])).json()), [0, 0, 0, 3]);
    run(site.replay_now(&[])).text();
    for queue in ["dead", "jobs"] {
        assert!(bodies(&rabbit.drain(queue).await) == bodies(&mails), "{queue}");
    }
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_message_that_could_not_be_read_back_stays_and_one_with_an_impossible_time_is_moved() {
    let (rabbit, site) = queues().await;
    let deep = (0..63).fold(text("core"), |inner, _| AMQPValue::FieldArray(vec![inner].into()));
    let headers = [table([("deep", deep)]), table([("timestamp_in_ms", AMQPValue::LongLongInt(-5000))])];
    rabbit
        .publish("", "dead", headers.map(|headers| (b"{}".to_vec(), BasicProperties::default().with_headers(headers))))
        .await;
    run(site.collect(&["--move"])).fails_with(&["stays in the queue"]);
    rabbit.until_depth("dead", 1).await;
    assert_eq!(site.tasks()[0]["dead_at_basis"], "when it was collected");
}
