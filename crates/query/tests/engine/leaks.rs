//! The ways in which a record repeats or disguises a value that is to be hidden.

use std::io::Write;

use base64::{Engine, prelude::BASE64_STANDARD};
use dlqx_model::Narrowing;
use dlqx_records::MasksConfig;
use flate2::write::ZlibEncoder;
use serde_json::{Value, json};

use crate::support::{Rig, day};

fn masks(paths: &[&str], fields: &[&str], patterns: &[&str]) -> MasksConfig {
    let list = |items: &[&str]| items.iter().map(|item| item.to_string()).collect();
    MasksConfig { paths: list(paths), fields: list(fields), patterns: list(patterns) }
}

async fn holding(masks: MasksConfig, record: Value) -> Rig {
    let rig = Rig::build(&[], masks, 64 << 20);
    rig.put("part", record.to_string()).await;
    rig
}

fn task(fields: Value) -> Value {
    let mut task = json!({"id": "t-1", "dead_at": 1_796_119_200, "error_type": "Oops", "error_message": "failed"});
    task.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    task
}

/// Under one rule of each kind.
async fn masked(record: Value) -> Rig {
    holding(masks(&["/user/name"], &["password"], &[r"\w+@\w+\.test"]), record).await
}

async fn assert_hidden(rig: &Rig, secret: &str) {
    let shown = json!([rig.summary(&day([])).await, rig.details().await]).to_string();
    assert!(shown.contains("••••") && !shown.contains(secret), "{secret} in {shown}");
    assert_eq!(rig.summary(&day([Narrowing::Text { text: secret.into() }])).await.total, 0, "{secret}");
}

#[tokio::test]
async fn a_hidden_value_is_hidden_in_every_spelling_that_an_error_gives_it() {
    let spellings = [
        r#"M\u00fcller \"Zed\" O'Neil \ud83d\ude00"#,
        r#"M\\u00FCller \\\"Zed\\\" O'Neil \\ud83d\\ude00"#,
        r#"M\xfcller "Zed" O\'Neil \U0001f600"#,
        r#"M\xc3\xbcller "Zed" O\'Neil \xf0\x9f\x98\x80"#,
        r#"M\303\274ller \"Zed\" O'Neil \u{1F600}"#,
        "M%C3%BCller+%22Zed%22%20O%27Neil+%F0%9F%98%80",
        "M%25C3%25BCller%2B%2522Zed%2522%2BO%2527Neil%2B%25F0%259F%2598%2580",
        "M&#252;ller &quot;Zed&quot; O&#x27;Neil 😀",
        r#"müller "zed" o''neil 😀"#,
    ];
    for spelling in spellings {
        let payload = json!({"user": {"name": "Müller \"Zed\" O'Neil 😀"}});
        let rig =
            masked(task(json!({"payload": payload, "error_message": format!("no user <{spelling}> here")}))).await;
        assert_eq!(rig.details().await[0].record.error_message, "no user <••••> here", "{spelling}");
    }
}

#[tokio::test]
async fn a_pattern_finds_its_value_through_escapes() {
    let rig = masked(task(json!({"error_message": "GET /users?mail=ada%40example.test gave 404"}))).await;
    assert_eq!(rig.details().await[0].record.error_message, "GET /users?mail=•••• gave 404");
}

#[tokio::test]
async fn a_payload_with_a_structure_that_cannot_be_parsed_is_hidden_with_its_echoes() {
    let payloads = [
        r#"{"password": "hunter2", "ratio": NaN}"#,
        r#"{"user": {"name": "hunter2"}, "no"#,
        "{'password': 'hunter2'}",
        "action=login&password=hunter2",
        "user%5Bname%5D=hunter2",
        "<login><password>hunter2</password></login>",
        r#"{"password": {"new": "hunter2"}, "ratio": NaN}"#,
        r#""{\"user\": {\"name\": \"hunter2\"}}""#,
        "\u{feff}{\"user\": {\"name\": \"hunter2\"}}",
        "('login', {'user': {'name': 'hunter2'}})",
        "---\nuser:\n  name: hunter2\n",
    ];
    for payload in payloads {
        let rig = masked(task(json!({"payload": payload, "error_message": "hunter2 is wrong"}))).await;
        assert_hidden(&rig, "hunter2").await;
    }
    let plain = masked(task(json!({"payload": "[urgent] call back"}))).await;
    assert_eq!(plain.details().await[0].record.payload.as_deref(), Some(r#""[urgent] call back""#));
}

#[tokio::test]
async fn a_value_under_its_key_is_hidden_inside_an_errors_text() {
    let messages = [
        (r#"bad input {"Password": "hun\"ter2", "n": 1}"#, r#"bad input {"Password": "••••", "n": 1}"#),
        (r#"body "{\"password\":\"hunter2\"}""#, r#"body "{\"password\":\"••••\"}""#),
        ("Login(user=7, password=hunter two, n=1)", "Login(user=7, password=••••, n=1)"),
        (r#"{:password=>["a", "b]"], :n=>1}"#, "{:password=>••••, :n=>1}"),
        ("Key (password)=(hunter2) exists", "Key (password)=•••• exists"),
        ("name: Al, group name: ops", "name: ••••, group name: ops"),
        ("connect password=ab,hunter2;db=1", "connect password=••••;db=1"),
        ("bad [('password', 'hunter2'), ('n', '1')]", "bad [('password', '••••'), ('n', '1')]"),
        (r#"bad {"name":"password","value":"hunter2"}"#, r#"bad {"name":"password","value":"••••"}"#),
        ("['mysql', '--password', 'hunter2'] failed", "['mysql', '--password', '••••'] failed"),
        ("bad {\"password\":\n  \"hunter2\"}", "bad {\"password\":\n  \"••••\"}"),
        ("\x1b[36mpassword\x1b[0m=hunter2", "\x1b[36mpassword\x1b[0m=••••"),
        ("passwords: 3 tried", "passwords: 3 tried"),
    ];
    for (message, shown) in messages {
        let rig = masked(task(json!({"payload": {"user": {"name": "Al"}}, "error_message": message}))).await;
        assert_eq!(rig.details().await[0].record.error_message, shown);
    }
}

#[tokio::test]
async fn a_header_is_hidden_whatever_its_type() {
    let text = |name: &str| json!({"name": name, "type": "string", "value": "hunter2"});
    let cut_trace = BASE64_STANDARD.encode(b"mail to ada@example.test \xc3");
    let headers = json!([
        {"name": "password", "type": "array", "items": [text("")]},
        {"name": "Password", "type": "table", "items": [{"name": "old", "type": "table", "items": [text("inner")]}]},
        {"name": "trace", "type": "string", "base64": cut_trace},
    ]);
    let rig = masked(task(json!({"message": {"broker": "rabbitmq", "body": null, "headers": headers}}))).await;
    assert_hidden(&rig, "hunter2").await;
    assert_hidden(&rig, &cut_trace).await;
    assert_eq!(rig.details().await[0].record.message().unwrap().headers[0].items().len(), 1);
}

#[tokio::test]
async fn text_in_base64_is_looked_into() {
    for body in [r#"{"password":"hunter2"}"#, "{\n  \"password\": \"hunter2\"\n}", "user=a&password=hunter2"] {
        let body = BASE64_STANDARD.encode(body);
        let (first, rest) = body.split_at(8);
        for written in [body.clone(), format!("{first}\n{rest}\n")] {
            assert_hidden(&masked(task(json!({"payload": {"body": written}}))).await, rest).await;
        }
    }
}

#[tokio::test]
async fn a_value_is_hidden_in_a_flat_list_of_headers_as_a_key_and_without_its_spaces() {
    let records = [
        json!({"payload": {"rawHeaders": ["Host", "a", "Password", "hunter2"]}}),
        json!({"payload": {"password": "hunter2"}, "details": {"hunter2": "is weak"}}),
        json!({"payload": {"password": "hunter2\n"}, "error_message": "hunter2 is wrong"}),
    ];
    for record in records {
        assert_hidden(&masked(task(record)).await, "hunter2").await;
    }
    let cookies = task(json!({"error_message": "401 with Cookie: theme=dark; session=hunter2"}));
    assert_hidden(&holding(masks(&[], &["cookie"], &[]), cookies).await, "hunter2").await;
}

#[tokio::test]
async fn sidekiqs_backtrace_is_masked_once_it_is_inflated() {
    let mut zlib = ZlibEncoder::new(Vec::new(), Default::default());
    zlib.write_all(br#"["app/jobs/login.rb:3:in `hunter2'", "app/jobs/login.rb:9:in `perform'"]"#).unwrap();
    let job = json!({
        "jid": "j-1", "class": "Login", "args": [{"password": "hunter2"}], "failed_at": 1_796_119_200,
        "error_class": "Oops", "error_backtrace": BASE64_STANDARD.encode(zlib.finish().unwrap()),
    });
    let rig = masked(job).await;
    assert_hidden(&rig, "hunter2").await;
    assert_eq!(rig.details().await[0].record.stack, "app/jobs/login.rb:3:in `••••'\napp/jobs/login.rb:9:in `perform'");
}

#[tokio::test]
async fn no_rule_makes_a_lambda_record_unreadable() {
    let record = json!({
        "timestamp": "2026-12-01T10:00:00Z", "requestPayload": {"n": 1},
        "requestContext": {"requestId": "r-1", "functionArn": "arn:aws:lambda:eu-west-1:1:function:billing"},
        "responsePayload": {"errorType": "Oops", "errorMessage": "failed"},
    });
    for masks in [masks(&[], &["requestContext"], &[]), masks(&[], &[], &["functionArn|billing"])] {
        let rig = holding(masks, record.clone()).await;
        assert_eq!(rig.summary(&day([])).await.total, 1);
        assert_hidden(&rig, "billing").await;
    }
}

#[tokio::test]
async fn twenty_thousand_values_in_one_record_are_all_hidden() {
    let users: Vec<_> = (0..20_000)
        .map(|number| json!({"password": format!("pw-{number}"), "note": format!("was pw-{number}")}))
        .collect();
    assert_hidden(&masked(task(json!({"payload": users}))).await, "pw-").await;
}
