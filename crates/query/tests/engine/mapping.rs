//! `fields`, `records` and `payload_encoding`, and what stays as it was for a record that could be read without them.

use dlqx_model::BodyKind;
use dlqx_records::MasksConfig;
use serde_json::{Value, json};

use crate::{
    formats::task,
    support::{Rig, day},
};

async fn rig(keys: Value, paths: &[&str], text: impl ToString) -> Rig {
    let masks = MasksConfig { paths: paths.iter().map(ToString::to_string).collect(), ..MasksConfig::default() };
    let rig = Rig::configured(keys, masks);
    rig.put("part", text.to_string()).await;
    rig
}

async fn sent(rig: &Rig) -> Vec<u8> {
    let locator = rig.all(&day([])).await.remove(0).locator;
    rig.engine.parcels("prod", &[locator], BodyKind::Payload).await.remove(0).unwrap().body.to_vec()
}

#[tokio::test]
async fn a_pointer_reaches_into_strings_of_json_and_to_the_last_item_and_masks_follow_it() {
    let inner = json!({"at": 1_796_119_200, "id": "j-1", "args": r#"{"pin": 1, "n": 1.10}"#}).to_string();
    let record =
        json!({"body": json!({"job": inner}).to_string(), "tries": [{"why": "first"}, {"why": "last"}], "name": null});
    let fields = json!({
        "dead_at": "/body/job/at", "id": "/body/job/id", "payload": "/body/job/args", "error_message": "/tries/-/why",
        "event": ["/name", "/body/job/id"],
    });
    let rig = rig(json!({"fields": fields}), &["/pin"], record).await;
    let task = rig.details().await.remove(0);
    assert_eq!([&*task.row.id, &task.row.event, &task.record.error_message], ["j-1", "j-1", "last"]);
    assert!(task.record.payload.unwrap().starts_with(r#"{"pin":"••••""#) && !task.record.text.contains(": 1,"));
    assert_eq!(sent(&rig).await, br#"{"pin": 1, "n": 1.10}"#);
}

#[tokio::test]
async fn the_encoding_says_what_a_payload_stands_for() {
    let record = |payload: &str| json!({"dead_at": 1_796_119_200, "payload": payload});
    for (keys, payload, body) in [
        (json!({}), r#"<a b="7"/>"#, &br#""<a b=\"7\"/>""#[..]),
        (json!({"payload_encoding": "text"}), r#"<a b="7"/>"#, br#"<a b="7"/>"#),
        (json!({"payload_encoding": "base64"}), "/w\nA", &[0xff, 0]),
        (json!({"payload_encoding": "base64"}), "eyJwaW4iOjF9", br#"{"pin":1}"#),
    ] {
        for paths in [&[][..], &["/pin"]] {
            assert_eq!(sent(&rig(keys.clone(), paths, record(payload)).await).await, body, "{keys}");
        }
    }
    let masked =
        rig(json!({"payload_encoding": "base64"}), &["/pin"], record("eyJwaW4iOjF9")).await.details().await.remove(0);
    assert_eq!(masked.record.text, r#"{"dead_at":1796119200,"payload":{"pin":"••••"}}"#);
    let wrong = rig(json!({"payload_encoding": "base64"}), &[], record("<a/>")).await.summary(&day([])).await;
    assert!(wrong.gaps.problems[0].cause.contains("should be base64"));
}

#[tokio::test]
async fn a_path_masks_a_payload_that_holds_nan() {
    let rig = rig(json!({}), &["/pin"], r#"{"dead_at":1796119200,"payload":{"a":[NaN],"pin":1}}"#).await;
    assert_eq!(rig.details().await[0].record.payload.as_deref(), Some(r#"{"a":[NaN],"pin":"••••"}"#));
}

#[tokio::test]
async fn a_mapping_that_matches_no_record_says_so() {
    let notices = async |keys| rig(keys, &[], task(0)).await.summary(&day([])).await.gaps.notices;
    assert_eq!(notices(json!({"fields": {"actor": "/event"}})).await, [""; 0]);
    assert!(notices(json!({"fields": {"event": "/job/name"}})).await[0].contains("`fields.event` matches no record"));
    assert!(notices(json!({"records": "/jobs"})).await[0].contains("`records` matches nothing"));

    let cause = async |keys, text| rig(keys, &[], text).await.summary(&day([])).await.gaps.problems.remove(0).cause;
    let wrong = cause(json!({"fields": {"dead_at": "/at"}}), json!({"ended": 1_796_119_200})).await;
    assert!(wrong.ends_with("It has a time at /ended."), "{wrong}");
    let wrapped = cause(json!({}), json!({"rows": [{"ended": 1_796_119_200}]})).await;
    assert!(wrapped.ends_with(r#"records = "/rows", fields = { dead_at = "/ended" }"#), "{wrapped}");
}

#[tokio::test]
async fn a_dump_that_was_mapped_by_hand_keeps_its_made_up_id_and_its_body() {
    let message =
        r#"{"MessageId":"m-1","ReceiptHandle":"h","Body":"a b","Attributes":{"SentTimestamp":"1796119200000"}}"#;
    let fields = json!({"dead_at": "/Attributes/SentTimestamp", "payload": "/Body"});
    let mapped = rig(json!({"fields": fields}), &[], message).await;
    assert!(mapped.all(&day([])).await[0].has_made_up_id());
    assert_eq!(sent(&mapped).await, br#""a b""#);
}

#[tokio::test]
async fn a_wrapper_may_be_larger_than_any_record() {
    let mut large = task(0);
    large["payload"] = "x".repeat(100_000).into();
    let rig = rig(json!({}), &[], json!({"a": vec![&large; 400], "z": {"b": [task(1)]}})).await;
    let summary = rig.summary(&day([])).await;
    assert_eq!((summary.total, summary.gaps.problems), (401, vec![]));
}

#[tokio::test]
async fn a_row_that_is_broken_or_not_dead_is_named_by_its_line() {
    let rows = "state,failed_at,body\ndiscarded,1796119200,\"<a>\n</a>\"\ncompleted,1796119200,\ndiscarded\n";
    let rig = rig(json!({}), &[], rows).await;
    let problems = rig.summary(&day([])).await.gaps.problems;
    let named = Vec::from_iter(problems.iter().map(|problem| (problem.line.unwrap(), &*problem.cause)));
    assert_eq!(named, [(4, "It is not dead: its state is completed."), (5, "It has 1 cell, and the heading has 3.")]);
    assert_eq!(sent(&rig).await, b"<a>\n</a>");
}

async fn causes(keys: Value, text: impl ToString) -> Vec<String> {
    let problems = rig(keys, &[], text).await.summary(&day([])).await.gaps.problems;
    problems.into_iter().map(|problem| problem.cause).collect()
}

#[tokio::test]
async fn a_cell_is_never_sent_as_other_bytes_than_it_stands_for() {
    for cell in [r#""{""a"":"#, r#""{\"a\":1}""#, r#""quoted" text"#] {
        let causes = causes(json!({}), format!("dead_at,payload\r\n1796119200,\"a\"\"\"\r\n1796119200,{cell}")).await;
        assert!(matches!(&causes[..], [cause] if cause.contains("not quoted as in CSV")), "{cell}: {causes:?}");
    }
    assert_eq!(sent(&rig(json!({}), &[], "dead_at,payload\n1796119200,\\x7b7d").await).await, b"{}");
    assert!(causes(json!({}), "dead_at,payload\n1796119200,\\xff00").await[0].contains("payload is binary"));

    for (delimiter, is_warned) in [('\t', true), (',', false)] {
        let rig = rig(json!({}), &[], format!("dead_at{delimiter}payload\n1796119200{delimiter}App\\\\Jobs")).await;
        assert_eq!(rig.summary(&day([])).await.gaps.notices.len(), usize::from(is_warned));
    }
}

#[tokio::test]
async fn only_a_real_dump_is_sent_as_a_brokers_message() {
    let place = r#""topic":"t","partition":0,"offset":5,"timestamp":1796119200000"#;
    let row = format!(r#"{{{place},"failed_at":1796119200,"data":{{"a":1}}}}"#);
    assert_eq!(sent(&rig(json!({}), &[], row).await).await, br#"{"a":1}"#);
    let part_of_body = json!({"fields": {"payload": "/value/a"}});
    assert!(causes(part_of_body, format!(r#"{{{place},"value":"b"}}"#)).await[0].contains("sent whole"));
    let without_time = r#"{"Messages":[{"MessageId":"m","Body":"b","ReceiptHandle":"h"}]}"#;
    assert!(causes(json!({}), without_time).await[0].contains("--attribute-names All"));
}

#[tokio::test]
async fn a_masked_field_stays_hidden_in_whatever_is_decoded_or_taken_apart() {
    let report = json!({
        "RoutingKey": "k", "Exchange": "e", "Queue": "q", "Exception": "System.Exception: x", "DateTime": "2026-12-01T10:00:00Z",
        "Message": r#"{"card":"hunter22"}"#, "BasicProperties": {"Headers": {"pin": "123"}},
    });
    let masks = MasksConfig {
        fields: vec!["password".into(), "Message".into()],
        paths: vec!["/BasicProperties/Headers/pin".into()],
        ..MasksConfig::default()
    };
    let only_password = MasksConfig { fields: vec!["password".into()], ..MasksConfig::default() };
    let in_envelope =
        json!({"payload": report.to_string(), "payload_encoding": "string", "routing_key": "k", "properties": {}});
    let in_error =
        json!({"dead_at": 1_796_119_200, "error_message": {"message": "bad hunter22", "password": "hunter22"}});
    for (masks, text) in [
        (&masks, in_envelope.to_string()),
        (&only_password, in_error.to_string()),
        (&only_password, json!({"rawData": "/2h1bnRlcjIy", "arrivalTimestamp": 1_796_119_200}).to_string()),
        (&only_password, "dead_at,payload.password\n1796119200,hunter22".to_owned()),
    ] {
        let rig = Rig::configured(json!({}), masks.clone());
        rig.put("part", text).await;
        let shown = rig.details().await.remove(0).record.text;
        assert!(["hunter22", "/2h1bnRlcjIy", r#""123""#].iter().all(|secret| !shown.contains(secret)), "{shown}");
    }
}

#[tokio::test]
async fn a_body_from_pub_sub_and_an_error_of_unknown_keys_are_shown() {
    let pulled = json!({"message": {"data": "eyJwaW4iOjF9", "publishTime": 1_796_119_200}, "error": {"code": 14}});
    let record = rig(json!({}), &[], pulled).await.details().await.remove(0).record;
    assert_eq!((record.payload.as_deref(), &*record.error_message), (Some(r#"{"pin":1}"#), r#"{"code":14}"#));
}
