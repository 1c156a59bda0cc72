use dlqx_model::{Narrowing, ValuesRequest};
use dlqx_query::Progress;
use dlqx_records::MasksConfig;

use crate::support::{Rig, day};

/// Each task's id tells what its `payload.v` is.
const VALUES: [(&str, &str); 12] = [
    ("five", "5"),
    ("five-point-zero", "5.0"),
    ("five-as-text", r#""5""#),
    ("edge", "9007199254740992"),
    ("past-edge", "9007199254740993"),
    ("tenth", "0.10000000000000000001"),
    ("huge", "1e400"),
    ("word", r#""Z\u00fcrich""#),
    ("null", "null"),
    ("true", "true"),
    ("list", r#"["vip-not", 5]"#),
    ("object", r#"{"a":"vip"}"#),
];

fn record(id: &str, more: &str) -> String {
    format!(r#"{{"id":"{id}","dead_at":"2026-12-01T10:00:00Z",{more}}}"#)
}

async fn with_values() -> Rig {
    let records = VALUES.map(|(id, json)| record(id, &format!(r#""payload":{{"v":{json}}}"#)));
    Rig::holding(records.concat() + &record("missing", r#""payload":{}"#)).await
}

fn step(expression: &str) -> Narrowing {
    Narrowing::Where { expression: expression.into() }
}

async fn ids(rig: &Rig, step: Narrowing) -> String {
    Vec::from_iter(rig.all(&day([step])).await.into_iter().rev().map(|death| death.id)).join(" ")
}

async fn counts(rig: &Rig, field: &str) -> Vec<(Option<String>, u64)> {
    let request = ValuesRequest::new(day([]), field.parse().unwrap(), None);
    let answer = rig.engine.values(&request, &Progress::default()).await.unwrap();
    answer.values.into_iter().map(|value| (value.json, value.count)).collect()
}

#[tokio::test]
async fn each_test_means_what_the_manual_says_for_each_kind_of_value() {
    let rig = with_values().await;
    let cases = [
        ("payload.v = 5", "five five-point-zero five-as-text"),
        ("payload.v = '5'", "five-as-text"),
        ("payload.v = 9007199254740993", "past-edge"),
        ("payload.v > 9007199254740992", "past-edge huge"),
        ("payload.v > 9e399", "huge"),
        ("payload.v > 0.1 and payload.v < 1", "tenth"),
        ("payload.v >= 'Z'", "word"),
        ("payload.v in (true, 'Zürich', null)", "word null true"),
        ("payload.v contains 'ZÜR'", "word"),
        ("payload.v contains 'vip'", ""),
        ("payload.v contains 'vip-not'", "list"),
        ("payload.v[1] = 5 or payload.v.a = 'vip'", "list object"),
        ("not has(payload.v)", "missing"),
        ("not (payload.v > 0 or payload.v <= 0)", "word null true list object missing"),
        ("payload.v != null and id in ('null', 'missing')", "missing"),
        ("has(workspace_id) or workspace_id != ''", ""),
    ];
    for (expression, expected) in cases {
        assert_eq!(ids(&rig, step(expression)).await, expected, "{expression}");
    }
}

#[tokio::test]
async fn headers_and_other_keys_are_reached_by_expressions_and_not_by_search() {
    let headers = r#"[{"name":"x-tenant","type":"string","value":"old"},{"name":"x-tenant","type":"string","value":"acme"},
        {"name":"x-death","type":"array","items":[{"type":"table","items":[{"name":"count","type":"i64","value":"3"}]}]}]"#;
    let message = format!(
        r#""message":{{"broker":"rabbitmq","body":"e30=","headers":{headers},"properties":{{"priority":"4"}}}}"#
    );
    let own = r#""trace":{"host":"acme"},"headers":{"x-tenant":"globex"},"attempts":4,"enqueued_at":1796000000"#;
    let rig = Rig::holding(record("broker", &message) + &record("own", own)).await;
    // First, so that what is cached lacks them.
    assert_eq!(ids(&rig, Narrowing::Text { text: "acme".into() }).await, "");
    let cases = [
        ("headers.x-tenant = 'acme'", "broker"),
        ("headers.x-tenant in ('old', 'globex')", "own"),
        ("headers.x-death[0].count > 2 and record.message.properties.priority = 4", "broker"),
        ("record.trace.host = 'acme'", "own"),
        ("attempts > 3 and enqueued_at < '2026-12-01' and dead_at = '2026-12-01T11:00:00+01:00'", "own"),
    ];
    for (expression, expected) in cases {
        assert_eq!(ids(&rig, step(expression)).await, expected, "{expression}");
    }
    assert_eq!(ids(&rig, Narrowing::Text { text: "acme".into() }).await, "");
}

#[tokio::test]
async fn a_count_tells_a_missing_field_from_a_null_and_text_from_a_number() {
    let counts = counts(&with_values().await, "payload.v").await;
    assert_eq!(counts.len(), VALUES.len() + 1);
    for json in [None, Some("null"), Some("5"), Some(r#""5""#), Some(r#""Zürich""#), Some("9007199254740993")] {
        assert!(counts.contains(&(json.map(Into::into), 1)), "{json:?}");
    }
}

#[tokio::test]
async fn nothing_that_is_masked_can_be_found_by_comparing_or_counting() {
    let fields = ["id", "token", "enqueued_at"].map(String::from).to_vec();
    let masks = MasksConfig { paths: vec!["/card".into()], fields, patterns: vec![r"\d{4}-\d{4}".into()] };
    let rig = Rig::build(&[], masks, 64 << 20);
    let more = r#""payload":{"card":{"pin":4111},"note":"call 5550-1234"},"token":"s3cret","enqueued_at":1796000000,
        "message":{"broker":"sqs","body":"eyJjYXJkIjo0MTExfQ==","headers":[{"name":"token","type":"String","value":"s3cret"}]}"#;
    rig.put("part", record("ann", more)).await;
    let probes = [
        "payload.card.pin > 0 or payload.card.pin <= 0 or has(payload.card.pin)",
        "payload.note contains '5550' or payload.note > 'call 5' or payload.note <= 'call 5'",
        "record.token = 's3cret' or headers.token contains 's' or record.payload.card.pin = 4111",
        "id = 'ann' or id > 'a' or record.id = 'ann'",
        "enqueued_at > '2000-01-01' or record.enqueued_at > 0",
        "record.message.body contains 'e'",
    ];
    let by_id = [Narrowing::Text { text: "ann".into() }, Narrowing::Ids { ids: vec!["ann".into()] }];
    for probe in probes.map(step).into_iter().chain(by_id) {
        assert_eq!(ids(&rig, probe.clone()).await, "", "{probe:?}");
    }
    assert_eq!(counts(&rig, "id").await, [(None, 1)]);
    assert_eq!(counts(&rig, "headers.token").await, [(Some(r#""••••""#.into()), 1)]);
    let notices = rig.summary(&day([step("payload.card.pin > 0")])).await.gaps.notices;
    assert_eq!(notices, ["payload.card.pin is masked, so a comparison sees only the mask."]);
}

#[tokio::test]
async fn fields_that_are_asked_about_in_turn_keep_their_own_values() {
    // With this padding the cache has room for two of the fields. The times are not in the order of the text.
    let task = |n: usize| {
        let payload = format!(r#"{{"a":{n},"b":{},"c":{},"padding":"{}"}}"#, n + 10, n + 20, "x".repeat(100));
        format!(r#"{{"id":"t{n}","dead_at":"2026-12-01T10:0{}:00Z","payload":{payload}}}"#, n * 7 % 10)
    };
    let rig = Rig::holding((0..10).map(task).collect::<String>()).await;
    let questions = [
        ("a = 1", "t1"),
        ("b = 12", "t2"),
        ("a = 3", "t3"),
        ("c = 24", "t4"),
        ("b = 15", "t5"),
        ("a = 6 and payload.c = 26", "t6"),
    ];
    for (test, id) in questions {
        assert_eq!(ids(&rig, step(&format!("payload.{test}"))).await, id);
    }
}
