use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use dlqx_model::ProblemKind;
use serde_json::{Value, json};

use crate::support::{Rig, day};

pub fn task(number: u32) -> Value {
    json!({
        "id": number.to_string(), "event": "mail.send", "workspace_id": "ws_é", "payload": 7, "error_type": "Boom",
        "error_message": "it broke", "stack": "Boom: it broke\n    at send (/app/mail.js:1:1)",
        "dead_at": format!("2026-12-01T10:00:{:02}Z", number % 60),
    })
}

pub fn lines(numbers: std::ops::Range<u32>) -> String {
    numbers.map(|number| format!("{}\n", task(number))).collect()
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

/// With CRLF, as spreadsheets write it.
fn table(tasks: &[Value], delimiter: u8) -> Vec<u8> {
    let mut writer =
        csv::WriterBuilder::new().delimiter(delimiter).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    writer.write_record(tasks[0].as_object().unwrap().keys()).unwrap();
    for task in tasks {
        let cells =
            task.as_object().unwrap().values().map(|value| value.as_str().map_or(value.to_string(), Into::into));
        writer.write_record(cells).unwrap();
    }
    writer.into_inner().unwrap()
}

/// What a user sees of each task.
async fn seen(rig: &Rig) -> Vec<Value> {
    assert_eq!(rig.summary(&day([])).await.gaps.problems, []);
    let details = rig.details().await.into_iter();
    let fields = |task: dlqx_model::TaskDetail| {
        let row = task.row;
        let record = task.record;
        // A table's cell is text, whatever it holds.
        let payload = record.payload.unwrap().replace('"', "");
        json!([row.id, row.dead_at, row.event, row.workspace_id, row.pattern, payload, task.errors])
    };
    details.map(fields).collect()
}

#[tokio::test]
async fn every_way_of_storing_records_reads_like_the_clean_file() {
    let clean = lines(0..3);
    let expected = seen(&Rig::holding(clean.clone()).await).await;
    assert_eq!((expected.len(), &expected[0][0], &expected[0][3]), (3, &json!("2"), &json!("ws_é")));
    let all: Vec<_> = (0..3).map(task).collect();
    let changed = |change: &dyn Fn(&mut serde_json::Map<String, Value>)| {
        let mut all = all.clone();
        for task in all.iter_mut() {
            change(task.as_object_mut().unwrap());
        }
        serde_json::to_vec(&all).unwrap()
    };
    let nested = |keys: [&'static str; 3]| {
        changed(&|task| {
            let values = ["error_type", "error_message", "stack"].map(|key| task.remove(key).unwrap());
            task.insert("error".into(), Value::from_iter(keys.into_iter().zip(values)));
        })
    };
    let timed = |format: &str| {
        changed(&|task| {
            let time = chrono::DateTime::parse_from_rfc3339(task["dead_at"].as_str().unwrap()).unwrap();
            let time = if format.contains("%:z") { time.with_timezone(&"-05:30".parse().unwrap()) } else { time };
            let text = time.format(format).to_string();
            task["dead_at"] = text.parse::<u64>().map_or(text.clone().into(), Value::from);
        })
    };
    let forms: [(&str, Vec<u8>); _] = [
        ("pretty records", String::from_iter(all.iter().map(|task| format!("{task:#}\n"))).into()),
        ("nested error", nested(["type", "message", "stack"])),
        ("nested error in another style", nested(["Name", "Message", "StackTrace"])),
        (
            "null fields",
            changed(&|task| {
                task.extend(["actor", "attempts", "enqueued_at", "error"].map(|key| (key.into(), Value::Null)))
            }),
        ),
        ("time with an offset", timed("%FT%T%:z")),
        ("time with a space and no zone", timed("%F %T")),
        ("epoch seconds", timed("%s")),
        ("epoch milliseconds", timed("%s%3f")),
        ("wrapper", serde_json::to_vec_pretty(&json!({"count": 3, "page": {"jobs": all}, "next": null})).unwrap()),
        ("CSV", table(&all, b',')),
        ("CSV with semicolons and a byte-order mark", [b"\xef\xbb\xbf".to_vec(), table(&all, b';')].concat()),
        ("CSV below a title", [b"sep=,\nDead tasks,,,\nExported by,ops\n\n".to_vec(), table(&all, b',')].concat()),
        ("gzipped TSV", gzip(str::from_utf8(&table(&all, b'\t')).unwrap())),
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
    let start = r#"fields = { dead_at = "/failed", event = "/job/name", payload = "/job/args" }"#;
    let problem = Rig::holding(record).await.summary(&day([])).await.gaps.problems.remove(0);
    assert!(problem.cause.contains("job, failed, errors") && problem.cause.ends_with(start), "{problem:?}");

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
        (br#"{"dead_at":"01/02/2026 10:00"}"#, "could be swapped", "01/02"),
        (br#"{"name":"no time at all"}"#, "None of its values is a time", "no time"),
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
    let two = ids(2).await;
    let three = ids(3).await;
    assert!(two[0].0 != two[1].0 && two[0].1 != two[1].1);
    assert_eq!(two, three[..2]);
}

#[tokio::test]
async fn a_payload_that_is_a_string_of_json_stands_for_that_json() {
    let rig = Rig::holding(r#"{"dead_at":1796119200,"payload":"{\"n\": 1.10}"}"#).await;
    assert_eq!(rig.details().await[0].record.payload.as_deref(), Some(r#"{"n": 1.10}"#));
}

async fn only_task(record: Value) -> Value {
    let task = Rig::holding(record.to_string()).await.details().await.remove(0);
    let row = task.row;
    let error = &task.errors[0];
    json!([
        row.id,
        row.event,
        row.dead_at,
        task.record.payload,
        error.error_type,
        error.message,
        error.frames[0].function
    ])
}

#[tokio::test]
async fn lambdas_failure_records_need_no_mapping() {
    let python = json!([
        "  File \"/var/task/app.py\", line 3, in handler\n    charge()\n",
        "  File \"/var/task/app.py\", line 9, in charge\n"
    ]);
    let node =
        json!(["KeyError: no card", "    at charge (/var/task/app.js:9:1)", "    at handler (/var/task/app.js:3:1)"]);
    for (key, lines) in [("stackTrace", python), ("trace", node)] {
        let record = json!({
            "version": "1.0", "timestamp": "2026-12-01T10:00:00.5Z", "requestPayload": {"order": 7},
            "requestContext": {"requestId": "r-1", "functionArn": "arn:aws:lambda:eu-west-1:123456789012:function:billing:$LATEST"},
            "responsePayload": {"errorType": "KeyError", "errorMessage": "no card", key: lines},
        });
        let expected =
            json!(["r-1", "billing", "2026-12-01T10:00:00.500Z", r#"{"order":7}"#, "KeyError", "no card", "charge"]);
        assert_eq!(only_task(record).await, expected);
    }
}

#[tokio::test]
async fn sidekiqs_dead_jobs_need_no_mapping() {
    let lines = json!(["/app/jobs/mail_job.rb:9:in `deliver'", "/app/jobs/mail_job.rb:3:in `perform'"]);
    let mut deflated = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::default());
    deflated.write_all(lines.to_string().as_bytes()).unwrap();
    let deflated = json!(BASE64_STANDARD.encode(deflated.finish().unwrap()));
    let expected = json!(["b4a5", "MailJob", "2026-12-01T10:00:00Z", "[7]", "KeyError", "J", "deliver"]);
    for more in [
        json!({"class": "MailJob", "error_backtrace": lines, "failed_at": 1_796_119_200.0}),
        json!({"class": "Sidekiq::ActiveJob::Wrapper", "wrapped": "MailJob", "error_backtrace": deflated,
               "failed_at": 1_796_000_000_000_u64, "retried_at": 1_796_119_200_000_u64}),
    ] {
        // The message also occurs in the base64.
        let mut job =
            json!({"jid": "b4a5", "queue": "mail", "args": [7], "error_class": "KeyError", "error_message": "J"});
        job.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        assert_eq!(only_task(job.clone()).await, expected);
        let pattern = Rig::holding(job.to_string()).await.summary(&day([])).await.patterns.remove(0);
        assert_eq!(pattern.frame.unwrap().function, "deliver");
    }
}
