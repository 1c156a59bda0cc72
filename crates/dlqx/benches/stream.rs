//! Times `dlqx summary` over a RabbitMQ stream beside a consumer that discards the same messages.
//! Needs `scripts/services up`.

use std::{process::Command, time::Instant};

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use lapin::{
    BasicProperties, Channel, Connection,
    options::{BasicAckOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable},
};

const BROKER: &str = "amqp://guest:guest@127.0.0.1:5672";
const MESSAGES: u64 = 200_000;
const PREFETCH: u16 = 4096;
const ROUNDS: usize = 7;

#[tokio::main]
async fn main() -> Result<()> {
    let stream = format!("benchmark-{}", std::process::id());
    let connection = Connection::connect(BROKER, Default::default()).await?;
    let channel = connection.create_channel().await?;
    fill(&channel, &stream).await?;
    discard(&stream).await?;

    let mut bare = Vec::new();
    let mut ours = Vec::new();
    for _ in 0..ROUNDS {
        bare.push(timed(discard(&stream)).await?);
        ours.push(timed(async { summarise(&stream) }).await?);
    }
    channel.queue_delete(stream.as_str().into(), Default::default()).await?;
    let bare = report("bare consumer", bare);
    let ours = report("dlqx summary", ours);
    println!("ratio of the medians: {:.2}", ours / bare);
    Ok(())
}

/// The broker itself dead-letters them, from a queue in which each expires at once.
async fn fill(channel: &Channel, stream: &str) -> Result<()> {
    let durable = QueueDeclareOptions { durable: true, ..Default::default() };
    channel.queue_declare(stream.into(), durable, table([("x-queue-type", text("stream"))])).await?;
    let expiring = table([
        ("x-message-ttl", AMQPValue::LongInt(0)),
        ("x-dead-letter-exchange", text("")),
        ("x-dead-letter-routing-key", text(stream)),
    ]);
    let own = QueueDeclareOptions { exclusive: true, ..Default::default() };
    let jobs = channel.queue_declare("".into(), own, expiring).await?;
    for number in 0..MESSAGES {
        let body =
            serde_json::json!({"order": number, "workspace": format!("ws_{}", number % 500), "note": "x".repeat(200)});
        let properties = BasicProperties::default().with_content_type("application/json".into());
        channel
            .basic_publish("".into(), jobs.name().clone(), Default::default(), body.to_string().as_bytes(), properties)
            .await?;
    }
    Ok(())
}

async fn discard(stream: &str) -> Result<()> {
    let connection = Connection::connect(BROKER, Default::default()).await?;
    let channel = connection.create_channel().await?;
    channel.basic_qos(PREFETCH, Default::default()).await?;
    let from = table([("x-stream-offset", text("first"))]);
    let mut consumer = channel.basic_consume(stream.into(), "".into(), Default::default(), from).await?;
    for received in 1..=MESSAGES {
        let delivery = consumer.next().await.context("the stream ended early")??;
        if received % u64::from(PREFETCH / 4) == 0 {
            delivery.ack(BasicAckOptions { multiple: true }).await?;
        }
    }
    Ok(connection.close(200, "".into()).await?)
}

fn summarise(stream: &str) -> Result<()> {
    let home = tempfile::tempdir()?;
    let mut command = Command::new(env!("CARGO_BIN_EXE_dlqx"));
    command.args(["summary", &format!("{BROKER}?stream={stream}"), "--since", "1d", "--json"]);
    let output = command.env_clear().env("HOME", home.path()).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let total = &serde_json::from_slice::<serde_json::Value>(&output.stdout)?["total"];
    ensure!(total == MESSAGES, "it counted {total}");
    Ok(())
}

async fn timed(work: impl Future<Output = Result<()>>) -> Result<f64> {
    let started = Instant::now();
    work.await.map(|()| started.elapsed().as_secs_f64())
}

/// Returns the median.
fn report(name: &str, mut seconds: Vec<f64>) -> f64 {
    seconds.sort_by(f64::total_cmp);
    println!("{name}: {:.2} s, from {:.2} to {:.2}", seconds[ROUNDS / 2], seconds[0], seconds[ROUNDS - 1]);
    seconds[ROUNDS / 2]
}

fn text(value: &str) -> AMQPValue {
    AMQPValue::LongString(value.into())
}

fn table<const N: usize>(entries: [(&str, AMQPValue); N]) -> FieldTable {
    std::collections::BTreeMap::from(entries.map(|(name, value)| (name.into(), value))).into()
}
