//! RabbitMQ streams: where reading starts, what a refresh fetches, and retention.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

use crate::support::{
    Site, eventually,
    mail::Mail,
    rabbit::Rabbit,
    run,
    server::{Server, query},
    sorted,
};

async fn stream(arguments: Value) -> Rabbit {
    let rabbit = Rabbit::new().await;
    rabbit.declare("dead", "stream", arguments).await;
    rabbit
}

fn large(messages: usize) -> Vec<Mail> {
    vec![Mail::new("x".repeat(2000)); messages]
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn reading_starts_at_the_first_the_last_an_offset_or_a_time() {
    let rabbit = stream(json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..3)).await;
    // The broker finds a time to the second.
    tokio::time::sleep(Duration::from_millis(1100)).await;
    let between = format!("'{}'", chrono::Utc::now().format("%FT%TZ"));
    rabbit.put("dead", &Mail::numbered(3..6)).await;

    for (start, first) in [("'first'", 0), ("'last'", 5), ("2", 2), (&between, 3), ("99", 6)] {
        let site = Site::reading(&format!("{}, start = {start}", rabbit.source("stream", "dead")), "");
        let expected = Vec::from_iter((first..6).map(|offset: u64| offset.to_string()));
        assert_eq!(sorted(&site.tasks(), "stream_offset"), expected, "{start}");
    }
    let tasks = Site::reading(&rabbit.source("stream", "dead"), "").tasks();
    let is_earlier = |task: &&Value| task["dead_at"].as_str().unwrap()[..19] < between[1..20];
    assert_eq!(
        (tasks.iter().filter(is_earlier).count(), &tasks[0]["dead_at_basis"]),
        (3, &json!("when it reached the stream"))
    );
}

/// Passes connections on to the broker, and counts the bytes that come back.
async fn metered() -> (u16, Arc<AtomicUsize>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let received = Arc::new(AtomicUsize::new(0));
    let answer = (listener.local_addr().unwrap().port(), received.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let broker = TcpStream::connect("127.0.0.1:5672").await.unwrap();
            for socket in [&client, &broker].iter() {
                socket.set_nodelay(true).unwrap();
            }
            let (mut from_client, mut to_client) = client.into_split();
            let (mut from_broker, mut to_broker) = broker.into_split();
            tokio::spawn(async move { tokio::io::copy(&mut from_client, &mut to_broker).await });
            let received = received.clone();
            tokio::spawn(async move {
                let mut buffer = vec![0; 65_536];
                while let Ok(size @ 1..) = from_broker.read(&mut buffer).await {
                    received.fetch_add(size, SeqCst);
                    _ = to_client.write_all(&buffer[..size]).await;
                }
            });
        }
    });
    answer
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_refresh_fetches_only_the_new_offsets() {
    let rabbit = stream(json!({})).await;
    let (port, received) = metered().await;
    rabbit.put("dead", &large(6000)).await;
    rabbit.put("dead", &large(1)).await;
    let site = Site::reading(&rabbit.source("stream", "dead").replace(":5672", &format!(":{port}")), "");
    let server = Server::of(&site);
    let ever = query(json!({"to": "2100-01-01T00:00:00Z"}));
    assert_eq!(server.post("summary", ever.clone()).await["total"], 6001);
    assert!(received.swap(0, SeqCst) > 12_000_000);

    rabbit.put("dead", &large(10)).await;
    let mut refresh = ever;
    refresh["listed_since"] = json!(chrono::Utc::now());
    assert_eq!(server.post("summary", refresh).await["total"], 6011);
    assert!(received.load(SeqCst) < 300_000, "{received:?}");
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn it_tells_what_retention_has_removed_and_when_the_oldest_expires() {
    let rabbit =
        stream(json!({"x-max-age": "7D", "x-max-length-bytes": 60_000, "x-stream-max-segment-size-bytes": 20_000}))
            .await;
    for _ in 0..20 {
        rabbit.put("dead", &large(5)).await;
    }
    let site = Site::reading(&rabbit.source("stream", "dead"), "");
    let partition = eventually(async || {
        let partition = run(site.collect(&["--status"])).json()["partitions"][0].take();
        let tasks = site.tasks();
        let offsets = Vec::from_iter(tasks.iter().map(|task| task["stream_offset"].as_u64().unwrap()));
        let is_told = partition["first_offset"] == *offsets.iter().min()?
            && partition["next_offset"] == offsets.iter().max()? + 1;
        (is_told && tasks.len() < 50).then_some(partition)
    })
    .await;
    let time = |key: &str| partition[key].as_str().unwrap().parse::<dlqx_model::Time>().unwrap();
    assert_eq!((time("expires_at") - time("oldest")).num_days(), 7);
    let said = run(site.ever(&["summary"]));
    assert!((said.out + &said.err).contains("removed by retention"));
}

#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn a_queue_that_is_taken_for_a_stream_is_not_touched() {
    let rabbit = Rabbit::new().await;
    for kind in ["classic", "quorum"] {
        rabbit.declare(kind, kind, json!({})).await;
        rabbit.put(kind, &Mail::numbered([1])).await;
        run(Site::reading(&rabbit.source("stream", kind), "").ever(&["summary"])).fails_with(&["rabbitmq-queue"]);
        assert!(!rabbit.drain_deliveries(kind).await[0].redelivered);
    }
    rabbit.declare("stream", "stream", json!({})).await;
    let site = Site::reading(&rabbit.source("queue", "stream"), "");
    for action in [&[][..], &["--move"]] {
        run(site.collect(action)).fails_with(&["stream"]);
    }
}

/// Each look finds the arrival times anew, with several consumers on a channel, whose answers race.
#[tokio::test]
#[ignore = "needs RabbitMQ"]
async fn every_look_finds_the_same_arrival_times() {
    let rabbit = stream(json!({})).await;
    rabbit.put("dead", &Mail::numbered(0..2)).await;
    let site = Site::reading(&rabbit.source("stream", "dead"), "");
    let first = site.tasks();
    assert!(first.len() == 2 && (0..20).all(|_| site.tasks() == first));
}
