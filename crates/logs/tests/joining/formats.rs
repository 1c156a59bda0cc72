use dlqx_patterns::{ErrorText, Rules, application_frame};

use super::{ID, at, error_in, search, task};

const TRACEBACK: &str = r#"Traceback (most recent call last):\n  File \"/app/pay.py\", line 3, in charge\n    rates[code]\nKeyError: 'CHF'"#;
const JAVA: &str = r"java.lang.IllegalStateException: closed\n\tat com.shop.Pay.charge(Pay.java:3)\n";
const NODE: &str = r"TypeError: no rate\n    at charge (/app/pay.js:3:9)";
const DOTNET: &str = r"System.TimeoutException: slow\r\n   at Shop.Pay.Charge() in /app/Pay.cs:line 3";

#[track_caller]
fn assert_reads(log: &str, error_type: &str, message: &str, function: &str) {
    let error = error_in(log).unwrap_or_else(|| panic!("no error in {log}"));
    let chain = Rules::default().parse(ErrorText {
        error_type: &error.error_type,
        message: &error.message,
        stack: &error.stack,
    });
    let frame = application_frame(&chain).map_or("", |frame| &frame.function);
    assert_eq!((&*error.error_type, &*error.message, frame), (error_type, message, function), "{log}");
    assert_eq!(error.origin.at.map(|at| at.timestamp()), Some(at("10:00:00").timestamp()), "{log}");
}

fn unescaped(text: &str) -> String {
    serde_json::from_str(&format!("\"{text}\"")).unwrap()
}

#[test]
fn json_from_python() {
    let logging = format!(
        r#"{{"asctime": "2026-12-01 10:00:00,123", "levelname": "ERROR", "message": "ID failed", "exc_info": "{TRACEBACK}"}}"#
    );
    let structlog = format!(
        r#"{{"job": "ID", "event": "failed", "level": "error", "timestamp": "2026-12-01T10:00:00.5Z", "exception": "{TRACEBACK}"}}"#
    );
    for line in [logging, structlog] {
        assert_reads(&line, "KeyError", "'CHF'", "charge");
    }
}

#[test]
fn json_from_pino_and_ecs() {
    let pino = format!(
        r#"{{"level":50,"time":1796119200123,"id":"ID","err":{{"type":"TypeError","message":"no rate","stack":"{NODE}"}},"msg":"failed"}}"#
    );
    let nested = format!(
        r#"{{"@timestamp":"2026-12-01T11:00:00+01:00","log":{{"level":"error"}},"labels":{{"job":"ID"}},"error":{{"type":"TypeError","message":"no rate","stack_trace":"{NODE}"}}}}"#
    );
    let dotted = format!(
        r#"{{"@timestamp":"2026-12-01T10:00:00Z","log.level":"ERROR","message":"ID","error.type":"TypeError","error.message":"no rate","error.stack_trace":"{NODE}"}}"#
    );
    for line in [pino, nested, dotted] {
        assert_reads(&line, "TypeError", "no rate", "charge");
    }
}

#[test]
fn json_from_logback() {
    let logstash = format!(
        r#"{{"@timestamp":"2026-12-01T10:00:00.1Z","message":"ID failed","level":"ERROR","level_value":40000,"stack_trace":"{JAVA}"}}"#
    );
    let steps = r#"[{"className":"com.shop.Pay","methodName":"charge","fileName":"Pay.java","lineNumber":3}]"#;
    let own = format!(
        r#"{{"timestamp":1796119200000,"level":"WARN","mdc":{{"job":"ID"}},"message":"failed","throwable":{{"className":"java.lang.IllegalStateException","message":"closed","stepArray":{steps}}}}}"#
    );
    for line in [logstash, own] {
        assert_reads(&line, "java.lang.IllegalStateException", "closed", "com.shop.Pay.charge");
    }
}

#[test]
fn json_from_serilog() {
    let compact = format!(
        r#"{{"@t":"2026-12-01T10:00:00.1234567Z","@mt":"{{Job}} failed","@l":"Error","@x":"{DOTNET}","Job":"ID"}}"#
    );
    let full = format!(
        r#"{{"Timestamp":"2026-12-01T12:00:00.1+02:00","Level":"Error","MessageTemplate":"failed","Exception":"{DOTNET}","Properties":{{"Job":"ID"}}}}"#
    );
    for line in [compact, full] {
        assert_reads(&line, "System.TimeoutException", "slow", "Shop.Pay.Charge");
    }
}

#[test]
fn json_from_opentelemetry_is_taken_a_record_at_a_time() {
    let pair = |key: &str, value: &str| format!(r#"{{"key":"{key}","value":{{"stringValue":"{value}"}}}}"#);
    let record = |id, error_type| {
        let pairs = [
            pair("messaging.message.id", id),
            pair("exception.type", error_type),
            pair("exception.message", "no rate"),
            pair("exception.stacktrace", NODE),
        ];
        format!(
            r#"{{"timeUnixNano":"1796119200000000000","severityNumber":17,"body":{{"stringValue":"failed"}},"attributes":[{}]}}"#,
            pairs.join(",")
        )
    };
    let records = [record("ID", "TypeError"), record("another", "RangeError")].join(",");
    assert_reads(
        &format!(r#"{{"resourceLogs":[{{"scopeLogs":[{{"logRecords":[{records}]}}]}}]}}"#),
        "TypeError",
        "no rate",
        "charge",
    );
}

#[test]
fn text_with_a_stack_below_its_heading() {
    let next = "2026-12-01 10:00:01 INFO next\n";
    let spring =
        format!("2026-12-01T10:00:00.123Z ERROR 1 --- [pool-1] c.s.Pay : ID failed\n\n{}{next}", unescaped(JAVA));
    assert_reads(&spring, "java.lang.IllegalStateException", "closed", "com.shop.Pay.charge");
    assert_reads(
        &format!("2026-12-01 10:00:00 [error] job=ID {}\n{next}", unescaped(NODE)),
        "TypeError",
        "no rate",
        "charge",
    );
    assert_reads("time=2026-12-01T10:00:00Z level=error ID: KeyError('CHF')\n", "KeyError", "'CHF'", "");
}

#[test]
fn a_log_gives_the_same_however_it_was_saved() {
    let clean = format!(
        "[2026-12-01 10:00:00,123: ERROR/MainProcess] Task pay[{ID}] raised unexpected: KeyError('CHF')\n{}\n",
        unescaped(TRACEBACK)
    );
    let prefixed =
        |prefix: &str| clean.lines().map(|line| format!("{prefix}{line}\n")).collect::<String>().into_bytes();
    let utf16 = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let mut gzipped = Vec::new();
    let mut writer = niffler::get_writer(Box::new(&mut gzipped), niffler::Format::Gzip, niffler::Level::One).unwrap();
    writer.write_all(clean.as_bytes()).unwrap();
    drop(writer);
    let saved = [
        format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(),
        clean.trim_end().into(),
        format!("\x1b[31m{}", clean.replace(ID, &format!("\x1b[1m{ID}\x1b[0m"))).into_bytes(),
        prefixed("worker-1  | "),
        prefixed("2026-12-01T10:00:00.123456789Z stderr F "),
        [clean.as_bytes(), b"[2026-12-01 10:00:01,000: INFO/MainProcess] caf\xe9\n"].concat(),
        utf16,
        gzipped,
    ];
    let errors = |log: &[u8]| search(&[task(&[ID])], &[], log).errors;
    assert_reads(&clean.replace(ID, "ID"), "KeyError", "'CHF'", "charge");
    for log in saved {
        assert_eq!(errors(&log), errors(clean.as_bytes()), "{}", String::from_utf8_lossy(&log));
    }
}

#[test]
fn a_record_is_whole_wherever_a_window_ends() {
    let record = |number: usize| {
        format!(
            "2026-12-01 10:00:00 ERROR task-{number:06} failed\n{}\n",
            unescaped(TRACEBACK).replace("charge", &"c".repeat(900))
        )
    };
    let tasks: Vec<_> = (0..2500).map(|number| task(&[&format!("task-{number:06}")])).collect();
    let errors = search(&tasks, &[], (0..2500).map(record).collect::<String>()).errors;
    assert_eq!(errors.len(), 2500);
    for (number, error) in errors {
        assert_eq!((&*error.error_type, error.origin.place), ("KeyError", format!("log, line {}", number * 5 + 1)));
    }
}

#[test]
fn a_json_array_is_named_as_such() {
    let record = format!(r#"{{"level": "error", "task": "{}", "msg": "failed"}}"#, super::ID);
    let problems = |log: String| super::search(&[super::task(&[super::ID])], &[], log).problems;
    assert!(problems(format!("[\n  {record}\n]"))[0].contains("log is one JSON document"));
    assert!(problems(record).is_empty());
}
