//! A property test: whatever the expression, SQL answers as the scan engine does.

use proptest::{
    prelude::*,
    sample::select,
    strategy::ValueTree,
    test_runner::{Config, RngSeed, TestRunner},
};
use serde_json::{Value, json};

use super::{
    HOUR,
    twins::{Twins, query_in},
};
use crate::support::{Site, invalid, task_with};

/// As they are stored.
const VALUES: &[&str] = &[
    "5",
    "5.0",
    "-0",
    "1E1",
    "0.1",
    "9007199254740992",
    "9007199254740993",
    "123456789012345678901234567890",
    "null",
    "true",
    r#""5""#,
    r#""007""#,
    r#""""#,
    r#""true""#,
    r#""it's?""#,
    r#""Z\u00fcrich""#,
    r#""zürich""#,
    r#""\ud83d\ude00""#,
    r#""ıSTANBUL""#,
    r#""%_\\""#,
    "[]",
    r#"[5, "it's?"]"#,
    r#"{"v": 5, "v": "x"}"#,
    r#"{"\u0076": 5}"#,
];
const LITERALS: &[&str] = &[
    "5",
    "0",
    "7",
    "10",
    "1e1",
    "0.10",
    "9007199254740992",
    "9007199254740993",
    "123456789012345678901234567891",
    "'5'",
    "'true'",
    r#""it's?""#,
    "'Zürich'",
    "'z'",
    "'😀'",
    "'istanbul'",
    r"'%_\'",
    "'x'",
    "'••••'",
];
const JSON_FIELDS: &[&str] =
    &["payload.v", "payload.v.v", "payload.v[0]", r#"payload["it's ?"]"#, "payload.no", "record.extra", "headers.h"];
const OWN_TESTS: &[&str] = &[
    "class = 'transient'",
    "status = 'open'",
    "status != 'replayed'",
    "cell = 'a'",
    "error_type contains 'valid'",
    "workspace_id = 'ws_1'",
    "workspace_id > 'ws_0'",
    "id in ('t-3', 't-40')",
    "id contains '1'",
    "has(actor)",
    "attempts >= 2",
    "event contains 'MAIL'",
    "error_message = 'timed out'",
    "stack contains 'run'",
    "message_group_id = 1",
    "dead_at < '2026-12-01T10:00:00.050Z'",
    "enqueued_at > '2026-11-30'",
];
const TASKS: usize = 120;

fn record(number: usize) -> String {
    let value = |step: usize| VALUES[number / step % VALUES.len()];
    let mut record = task_with(number, if number.is_multiple_of(5) { invalid() } else { json!({}) });
    let rare = [
        ("attempts", json!(number % 4)),
        ("actor", json!("")),
        ("message_group_id", json!(number % 2)),
        ("enqueued_at", [json!(1_796_119_000), json!("Sun, 29 Nov 2026 10:00:00 GMT")][number % 2].clone()),
        ("stack", json!("TimeoutError: timed out\n    at run (a.js:1:1)")),
        ("headers", json!({"h": "5"})),
        ("event", json!("sms.send")),
    ];
    for (index, (key, value)) in rare.into_iter().enumerate() {
        if number.is_multiple_of(index + 2) {
            record[key] = value;
        }
    }
    record["payload"] = "@".into();
    let payload = format!(r#"{{"it's ?": {}, "v": {}}}, "extra": {}"#, value(5), value(1), value(2));
    record.to_string().replace(r#""@""#, &payload)
}

fn expression() -> impl Strategy<Value = String> {
    let field = || select(JSON_FIELDS);
    let operator = select(&["=", "!=", "<", "<=", ">", ">=", "contains"][..]);
    let any_literal = prop_oneof![4 => select(LITERALS), 1 => select(&["null", "true"][..])];
    let test = prop_oneof![
        5 => (field(), operator, select(LITERALS)).prop_map(|(field, operator, literal)| format!("{field} {operator} {literal}")),
        2 => (field(), prop::collection::vec(any_literal, 1..4)).prop_map(|(field, list)| format!("{field} in ({})", list.join(", "))),
        1 => field().prop_map(|field| format!("has({field})")),
        4 => select(OWN_TESTS).prop_map(String::from),
    ];
    test.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            1 => inner.clone().prop_map(|inner| format!("not ({inner})")),
            4 => (prop::collection::vec(inner, 2..4), select(&[" and ", " or "][..]))
                .prop_map(|(parts, joiner)| format!("({})", parts.join(joiner))),
        ]
    })
}

/// Some tasks are replayed first, since SQL treats those that may have a status apart.
async fn twins(settings: &str) -> Twins {
    let site = Site::new("");
    site.add(&format!("{HOUR}/part"), (0..TASKS).map(record));
    let twins = Twins::of(site, settings, "").await;
    let some = json!({"ids": Vec::from_iter((1..TASKS).step_by(7).filter(|n| n % 5 != 0).map(|n| format!("t-{n}")))});
    for plan in twins.both("plans", &some, |query| json!({"query": query})).await {
        twins.server.ended(&twins.server.confirm(&plan).await).await;
    }
    twins
}

/// `DLQX_TEST_SEED` draws other expressions. One statement takes about a second, so there is no shrinking.
async fn agree_on_random_expressions(twins: &Twins, cases: usize) {
    let seed = std::env::var("DLQX_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut runner = TestRunner::new(Config { rng_seed: RngSeed::Fixed(seed), ..Config::default() });
    let mut telling = 0;
    for case in 0..cases {
        let steps = prop::collection::vec(expression(), 1..3).new_tree(&mut runner).unwrap().current();
        let more =
            json!({"narrow": Vec::from_iter(steps.iter().map(|step| json!({"by": "where", "expression": step})))});
        let total = twins.agree_on_counts(more.clone()).await;
        telling += usize::from(total > 0 && total < TASKS as u64);
        if case % 3 == 0 {
            twins.agree("tasks", &more, |query| json!({"query": query, "limit": 7, "columns": JSON_FIELDS})).await;
        }
    }
    assert!(telling >= cases / 4, "only {telling} expressions told the tasks apart");
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_any_expression() {
    agree_on_random_expressions(&twins("").await, 30).await;
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_any_expression_over_masked_values() {
    let twins = twins("[masking]\npaths = ['/v/v']\nfields = ['extra']\npatterns = ['4099']").await;
    agree_on_random_expressions(&twins, 16).await;
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_ids_and_on_counts_by_any_field() {
    let twins = twins("").await;
    let narrowed = json!({"where": "workspace_id != 'ws_1'"});
    for field in ["payload.v", "headers.h", "record.extra", "actor", "attempts", "enqueued_at", "status"] {
        let request = |query| json!({"query": query, "field": field, "limit": 20, "over_time": true});
        assert_eq!(twins.agree("values", &narrowed, request).await["total"], 80, "{field}");
    }
    assert_eq!(twins.agree_on_pages(json!({"text": "T-8"}), 5).await.len(), 1);
    let listed = json!({"ids": ["t-1", "t-2", "t-3", "it's?"], "workspace_id": "ws_1"});
    let missing = twins.agree("missing-ids", &listed, |query| query).await;
    assert_eq!(missing, json!({"not_in_range": ["it's?"], "filtered_out": ["t-2", "t-3"]}));
    let fields: Value = twins.server.post("fields", query_in("prod", &json!({}))).await;
    assert!(fields.as_array().unwrap().contains(&json!(r#"payload["it's ?"]"#)), "{fields}");
}
