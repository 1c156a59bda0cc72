//! Values that Confluent's serializers have written, read by the schemas of a real registry.

use std::process::Command;

use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use super::place::closed_address;
use crate::support::{
    Site, eventually,
    kafka::Kafka,
    mail::{Mail, bodies},
    receiver::Receiver,
    run,
    server::{Server, query},
    services, unique_name,
};

const REGISTRY: &str = "127.0.0.1:18081";
const API: &str = "apis/ccompat/v6";

/// In Avro, Protobuf and JSON Schema.
fn serialized_orders() -> Vec<Mail> {
    let folder = Site::new("");
    let mut python = Command::new(services("python-path"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../../testdata/workers/serializers.py"));
    python.args([format!("http://{REGISTRY}/{API}"), unique_name()]).current_dir(folder.path(""));
    let bytes = |hex: &str| {
        Vec::from_iter((0..hex.len()).step_by(2).map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap()))
    };
    run(python).text().lines().map(|hex| Mail::new(bytes(hex))).collect()
}

fn source(kafka: &Kafka, topic: &str, registry: &str) -> String {
    format!("{}, schema_registry = 'http://{registry}/{API}'", kafka.keys(Some(topic)))
}

#[tokio::test]
#[ignore = "needs Kafka"]
async fn bodies_are_shown_searched_and_masked_as_json_and_replayed_as_their_bytes() {
    let kafka = Kafka::new().await;
    let dead = kafka.topic().await;
    let jobs = kafka.topic().await;
    let orders = serialized_orders();
    kafka.put(&dead, &orders).await;
    let site = Site::reading(&source(&kafka, &dead, REGISTRY), &(kafka.keys(Some(&jobs)) + ", purpose = 'write'"));
    let found = |text| run(site.ever(&["tasks", "--json", "--text", text])).text();
    for (text, payload) in [
        ("by avro", r#"{"order":9007199254740993,"price":1.10,"note":"by avro","card":"card-1"}"#),
        ("by protobuf", r#"{"order":9007199254740993,"the_note":"by protobuf","payment":{"card":"card-2"}}"#),
        ("by json", r#""order":9007199254740993,"note":"by json""#),
    ] {
        let found = found(text).replace("\": ", "\":").replace(", \"", ",\"");
        assert!(found.lines().count() == 1 && found.contains(payload), "{found}");
    }

    let cells = std::fs::read_to_string(site.path("dlqx.toml")).unwrap();
    site.configure(&format!("[masking]\npaths = ['/card', '/payment/card']\n{cells}"));
    let all = found("by ");
    assert!(all.lines().count() == 3 && !all.contains("card-") && found("card-1").is_empty(), "{all}");
    let replay = run(site.replay_now(&[]));
    assert!(replay.err.contains("masked here") && !replay.err.contains("card-"), "{}", replay.err);
    assert_eq!(bodies(&kafka.contents(&jobs)), bodies(&orders));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Kafka"]
async fn a_registry_that_is_down_leaves_hex_and_a_notice_until_it_is_back() {
    let kafka = Kafka::new().await;
    let dead = kafka.topic().await;
    kafka.put(&dead, &serialized_orders()).await;
    let unconfigured = run(Site::reading(&kafka.keys(Some(&dead)), "").ever(&["summary"]));
    assert!(unconfigured.succeeded && unconfigured.err.contains("`schema_registry`"), "{}", unconfigured.err);

    let address = closed_address();
    let site = Site::reading(&source(&kafka, &dead, &address), "");
    let tasks = site.tasks();
    let is_hex =
        |task: &&Value| task["payload"].is_null() && task["payload_notice"].to_string().contains("does not answer");
    assert_eq!((tasks.len(), tasks.iter().filter(is_hex).count()), (3, 2));
    let server = Server::of(&site);
    let search = async || {
        let more = json!({"to": "2100-01-01T00:00:00Z", "text": "by ", "listed_since": chrono::Utc::now()});
        server.post("summary", query(more)).await
    };
    let summary = search().await;
    assert_eq!((&summary["total"], summary["gaps"]["notices"].as_array().unwrap().len()), (&json!(1), 1));

    let listener = TcpListener::bind(&address).await.unwrap();
    tokio::spawn(async move {
        while let Ok((mut client, _)) = listener.accept().await {
            let mut registry = TcpStream::connect(REGISTRY).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut registry).await });
        }
    });
    let summary = eventually(async || Some(search().await).filter(|summary| summary["total"] == 3)).await;
    assert_eq!(summary["gaps"]["notices"], json!([]));
}

/// Apicurio has no GUIDs, so a stand-in answers here.
#[tokio::test]
async fn a_header_can_name_the_schema_and_a_body_that_does_not_follow_it_stays_hex() {
    let registry = Receiver::answering(|request| match request.header("authorization") {
        "Basic bWU6c2VjcmV0" => (200, json!({"schema": r#"{"type":"array","items":"long"}"#}).to_string()),
        _ => (401, String::new()),
    });
    let kafka = Kafka::mock();
    let dead = kafka.topic().await;
    let named = |body: &[u8]| Mail::new(body).with("__value_schema_id", [1; 17]);
    kafka.put(&dead, &[named(&[2, 14, 0]), named(&[2, 14, 0, 0xff])]).await;
    let tasks =
        |login: &str| Site::reading(&source(&kafka, &dead, &registry.url.replace("http://", login)), "").tasks();

    let read = tasks("me:secret@");
    assert!(read.iter().any(|task| task["payload"] == json!([7])), "{read:?}");
    assert!(read.iter().any(|task| task["payload_notice"].to_string().contains("do not follow it")), "{read:?}");
    let refused = json!(tasks("me:hunter2@")).to_string();
    assert!(refused.contains("refuses the login") && !refused.contains("hunter2"), "{refused}");
}
