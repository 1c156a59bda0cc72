use dlqx_model::{BodyKind, Facet, Narrowing};
use dlqx_query::Exposure;
use dlqx_records::MasksConfig;
use serde_json::json;

use crate::support::{Rig, day};

const PAYLOAD: &str = r#"{"p":1.10,"user":{"name":"Ada Lovelace","API-Key":"k-123456"},"cards":[{"number":4111111111111111}],
    "by":{"ada\u0040example.test":1},"body":"{\"apiKey\":\"inner-secret\"}"}"#;
const SECRETS: [&str; 5] = ["Lovelace", "k-123456", "4111111111111111", "example.test", "inner-secret"];

fn record() -> String {
    let message = "Ada Lovelace has no card 4111111111111111";
    let task = json!({
        "id": "t-1", "workspace_id": "ada@example.test", "payload": "@", "api_key": "k-123456", "dead_at": 1_796_119_200,
        "error_type": "CardError", "error_message": message, "stack": format!("CardError: {message}\n    at pay (/app/pay.js:1:1)"),
    });
    task.to_string().replace(r#""@""#, PAYLOAD)
}

async fn masked() -> Rig {
    let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect();
    let masks = MasksConfig {
        paths: list(&["/user/name", "/cards/*/number"]),
        fields: list(&["api_key"]),
        // The second would match the time of death, which must survive.
        patterns: list(&[r"\w+@[\w.]+", r"^\d{10}$"]),
    };
    let rig = Rig::build(&[], masks, 1 << 20);
    rig.put("part", record() + "\n{\"name\":\"Ada Lovelace\",oops").await;
    rig
}

#[tokio::test]
async fn no_answer_holds_a_masked_value_and_no_filter_finds_one() {
    let rig = masked().await;
    let summary = rig.summary(&day([])).await;
    let details = rig.details().await;
    let everything = json!([summary, details]).to_string();
    for secret in SECRETS {
        assert!(!everything.contains(secret), "{secret} in {everything}");
        assert_eq!(rig.summary(&day([Narrowing::Text { text: secret.into() }])).await.total, 0, "{secret}");
    }
    let guesses = [
        Narrowing::Payload { pointer: "/user/name".into(), value: r#""Ada Lovelace""#.into(), exclude: false },
        Narrowing::is(Facet::Workspace, "ada@example.test"),
    ];
    for guess in guesses {
        assert_eq!(rig.summary(&day([guess])).await.total, 0);
    }
    let record = &details[0].record;
    assert_eq!((summary.unreadable, record.masked, &*record.error_message), (1, true, "•••• has no card ••••"));
    assert!(record.payload.as_ref().unwrap().starts_with(r#"{"p":1.10,"user":{"name":"••••""#));
}

#[tokio::test]
async fn replay_and_reveal_get_the_original_and_the_pattern_is_unchanged() {
    let rig = masked().await;
    let plain = Rig::holding(record()).await;
    let death = rig.all(&day([])).await.remove(0);
    assert_eq!((death.pattern, death.payload_bytes), (plain.all(&day([])).await[0].pattern, PAYLOAD.len()));

    let dlqx_query::Parcel { death: sent, body, .. } =
        rig.engine.parcels("prod", std::slice::from_ref(&death.locator), BodyKind::Payload).await.remove(0).unwrap();
    assert_eq!((&*sent.workspace_id, &body[..]), ("ada@example.test", PAYLOAD.as_bytes()));
    assert_eq!(rig.engine.detail("prod", &death.locator, Exposure::AsStored).await.unwrap(), plain.details().await[0]);
}

#[tokio::test]
async fn hiding_the_object_that_holds_the_time_of_death_loses_no_task() {
    let masks = MasksConfig { fields: vec!["meta".into()], ..MasksConfig::default() };
    let rig = Rig::build(&[("dead_at", "/meta/at")], masks, 1 << 20);
    rig.put("part", r#"{"meta":{"at":1796119200,"user":"Ada"}}"#).await;
    assert_eq!(rig.details().await[0].record.text, r#"{"meta":{"at":1796119200,"user":"••••"}}"#);
}
