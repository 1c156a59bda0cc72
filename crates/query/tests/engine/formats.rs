use std::io::Write;

use dlqx_model::ProblemKind;
use serde_json::{Value, json};

use crate::support::{Rig, day};

fn task(number: u32) -> Value {
    json!({
        "id": number.to_string(), "event": "mail.send", "workspace_id": "ws_é", "payload": 7, "error_type": "Boom",
        "error_message": "it broke", "stack": "Boom: it broke\n    at send (/app/mail.js:1:1)",
        "dead_at": format!("2026-12-01T10:00:{:02}Z", number % 60),
    })
}

fn lines(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|number| format!("{}\n", task(number))).collect()
}

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// What a user sees of each task.
async fn seen(rig: &Rig) -> Vec<Value> {
    assert_eq!(rig.summary(&day([])).await.gaps.problems, []);
    let details = rig.details().await.into_iter();
    let fields = |task: dlqx_model::TaskDetail| {
        let (row, record) = (task.row, task.record);
        json!([row.id, row.dead_at, row.event, row.workspace_id, row.pattern, record.payload, task.errors])
    };
    details.map(fields).collect()
}

#[tokio::test]
async fn every_way_of_storing_records_reads_like_the_clean_file() {
    let clean = lines(0..3);
    let expected = seen(&Rig::holding(clean.clone()).await).await;
    assert_eq!((expected.len(), &expected[0][0], &expected[0][3]), (3, &json!("2"), &json!("ws_é")));
    let all: Vec<_> = (0..3).map(task).collect();
    let forms: [(&str, Vec<u8>); 12] = [
        ("no separator", clean.replace('\n', "").into()),
        ("CRLF and blank lines", clean.replace('\n', "\r\n\r\n").into()),
        ("array", serde_json::to_vec(&all).unwrap()),
        ("pretty array", serde_json::to_vec_pretty(&all).unwrap()),
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        ("UTF-16", format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("gzip", gzip(&clean)),
        ("gzip members", [gzip(&lines(0..1)), gzip(&lines(1..3))].concat()),
        ("zstd", zstd::encode_all(clean.as_bytes(), 1).unwrap()),
        ("key styles", clean.replace("dead_at", "deadAt").replace("workspace_id", "WorkspaceId").into()),
        (
            "numeric ids",
            regex::Regex::new(r#""id":"(\d)""#).unwrap().replace_all(&clean, r#""id":$1"#).as_bytes().into(),
        ),
        (
            "stack lines",
            clean.replace(r#""Boom: it broke\n"#, r#"["Boom: it broke",""#).replace(r#"1:1)""#, r#"1:1)"]"#).into(),
        ),
    ];
    for (form, bytes) in forms {
        assert_eq!(seen(&Rig::holding(bytes).await).await, expected, "{form}");
    }
}

#[tokio::test]
async fn markers_and_hidden_files_are_not_data() {
    let rig = Rig::holding(lines(0..2)).await;
    for (name, text) in
        [("_SUCCESS", "ok"), (".part.crc", "x"), ("_temporary/0/part", "{"), ("empty", ""), ("blank", "\n")]
    {
        rig.put(name, text).await;
    }
    assert_eq!(seen(&rig).await.len(), 2);
}

#[tokio::test]
async fn other_field_names_are_mapped_by_pointer_and_the_error_says_how() {
    let record = r#"{"job":{"name":"mail.send","args":[1, 2.50]},"failed":1796119200,"errors":[{"text":"no"}]}"#;
    let problem = Rig::holding(record).await.summary(&day([])).await.gaps.problems.remove(0);
    assert!(problem.cause.contains("job, failed, errors") && problem.cause.contains("fields = {"), "{problem:?}");

    let pointers =
        [("dead_at", "/failed"), ("event", "/job/name"), ("payload", "/job/args"), ("error_message", "/errors/0/text")];
    let rig = Rig::with(&pointers, 1 << 20);
    rig.put("part", record).await;
    let task = rig.details().await.remove(0);
    assert_eq!((&*task.row.event, &*task.record.error_message), ("mail.send", "no"));
    assert_eq!(
        (task.record.payload.unwrap(), task.row.dead_at.to_rfc3339()),
        ("[1, 2.50]".into(), "2026-12-01T10:00:00+00:00".into())
    );
}

#[tokio::test]
async fn one_bad_record_among_ten_thousand_is_counted_and_can_be_looked_at() {
    for (bad, cause, excerpt) in [
        (&br#"{"id":"x","payl"#[..], "not valid JSON", r#"{"id":"x","payl"#),
        (b"{\"id\":\"\xff\",\"dead_at\":\"2026-12-01T10:00:00Z\"}", "UTF-8", r#"{"id":"\xff","#),
        (br#"{"payload":{"ratio":-Infinity}}"#, "NaN or Infinity", "ratio"),
        (br#"{"dead_at":"yesterday"}"#, "not a time", "yesterday"),
    ] {
        let rig = Rig::holding([lines(0..5000).as_bytes(), bad, b"\n", lines(5000..9999).as_bytes()].concat()).await;
        let summary = rig.summary(&day([])).await;
        let problem = &summary.gaps.problems[0];
        assert_eq!((summary.total, summary.unreadable, problem.place()), (9999, 1, "a: part, line 5001".into()));
        assert!(problem.cause.contains(cause) && problem.excerpt.as_ref().unwrap().contains(excerpt), "{problem:?}");
    }
}

#[tokio::test]
async fn a_cut_object_yields_its_good_records_and_is_named() {
    let whole = gzip(&lines(0..5000));
    let rig = Rig::holding(&whole[..whole.len() / 2]).await;
    let summary = rig.summary(&day([])).await;
    assert!((2000..3000).contains(&summary.total), "{}", summary.total);
    assert_eq!((summary.gaps.objects, summary.gaps.problems[0].kind), (1, ProblemKind::Object));
}

#[tokio::test]
async fn identical_records_without_ids_are_separate_tasks_with_stable_ids() {
    let record = r#"{"dead_at":"2026-12-01T10:00:00Z"}"#;
    let ids = async |copies| {
        let deaths = Rig::holding(record.repeat(copies)).await.all(&day([])).await;
        deaths.iter().rev().map(|death| (death.id.clone(), death.key())).collect::<Vec<_>>()
    };
    let (two, three) = (ids(2).await, ids(3).await);
    assert!(two[0].0 != two[1].0 && two[0].1 != two[1].1);
    assert_eq!(two, three[..2]);
}
