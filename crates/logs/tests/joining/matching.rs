use dlqx_cell::source::Sought;

use super::{ID, at, error_in, search, task};

fn line(time: &str, text: &str) -> String {
    format!("2026-12-01T{time}Z ERROR {text}\n")
}

/// Each with the index of its task, and whether it is ambiguous.
fn messages(tasks: &[Sought], id_fields: &[&str], log: &str) -> Vec<(usize, String, bool)> {
    let errors = search(tasks, id_fields, log).errors;
    errors.into_iter().map(|(index, error)| (index, error.message, error.origin.is_ambiguous)).collect()
}

#[test]
fn the_latest_failure_before_the_first_sight_counts_in_whatever_order_they_lie() {
    let log = [line("10:20:00", "ID latest"), line("10:00:00", "ID first"), line("10:30:01", "ID a later death")];
    let log = log.concat() + "2026-12-01T10:25:00Z INFO ID received, no error\n";
    assert_eq!(error_in(&log).unwrap().message, format!("{ID} latest"));
}

#[test]
fn a_return_does_not_take_the_error_of_the_death_before() {
    let back = Sought { not_before: Some(at("10:10:00.500")), ..task(&[ID]) };
    let deaths = [Sought { not_after: at("10:05:00"), ..task(&[ID]) }, back];
    let first = line("10:00:00", &format!("{ID} AError: first"));
    assert_eq!(messages(&deaths, &[], &first), [(0, "first".into(), false)]);
    let both = first + &line("10:10:00", &format!("{ID} AError: second"));
    assert_eq!(messages(&deaths, &[], &both), [(0, "first".into(), false), (1, "second".into(), false)]);
}

#[test]
fn a_bare_line_right_after_the_exception_does_not_replace_it() {
    let log = line("10:00:00.100", "ID KeyError: 'CHF'") + &line("10:00:03", "giving up on ID");
    assert_eq!(error_in(&log).unwrap().error_type, "KeyError");
}

#[test]
fn a_record_with_only_the_correlation_id_yields_to_one_with_the_tasks_own() {
    let tasks = [Sought { indirect_ids: vec!["checkout-7781".into()], ..task(&[ID, "checkout-7781"]) }];
    let sibling = line("10:05:00", "checkout-7781 SmtpError: sibling");
    assert_eq!(messages(&tasks, &[], &sibling), [(0, "sibling".into(), false)]);
    let both = line("10:00:00", &format!("{ID} CardError: own")) + &sibling;
    assert_eq!(messages(&tasks, &[], &both), [(0, "own".into(), false)]);
}

#[test]
fn a_record_that_tells_of_no_failure_takes_no_other_records_stack() {
    let nest =
        "INFO:root:started\n[Nest] 1 LOG handled ID\n[Nest] 1 ERROR other\nTypeError: other\n    at f (/a.js:1:2)\n";
    assert_eq!(error_in(nest), None);
    assert_eq!(error_in(r#"{"level":"info","msg":"received ID","error":"none","stack":"prod-eu"}"#), None);
}

#[test]
fn only_a_whole_token_is_an_id() {
    for text in ["xID", "ID0", "ID-child", "re_ID"] {
        assert_eq!(error_in(&line("10:00:00", text)), None, "{text}");
    }
    for text in ["pay[ID]", "id=ID.", "/jobs/ID?x", r"before\nID"] {
        assert!(error_in(&line("10:00:00", text)).is_some(), "{text}");
    }
}

#[test]
fn a_short_or_shared_id_counts_only_in_a_named_field() {
    let tasks = [task(&["42", "checkout-7781"]), task(&["43", "checkout-7781"])];
    let log = line("10:00:00", "AError: after 42 ms in checkout-7781");
    assert_eq!(messages(&tasks, &["job"], &log), []);
    let log = line("10:00:00", "job=43 subjob=42 AError: text");
    assert_eq!(
        (messages(&tasks, &[], &log), messages(&tasks, &["job"], &log)),
        (vec![], vec![(1, "text".into(), false)])
    );
    let log = r#"{"time":1796119200000,"level":50,"job":"checkout-7781","msg":"both"}"#;
    assert_eq!(messages(&tasks, &["job"], log), [(0, "both".into(), true), (1, "both".into(), true)]);
}

#[test]
fn a_record_that_names_several_tasks_is_ambiguous_and_yields_to_a_tasks_own() {
    let tasks = [task(&["task-0001"]), task(&["task-0002"])];
    let log = line("10:00:00.1", "task-0001 AError: own") + &line("10:00:00.2", "task-0001 task-0002 BError: batch");
    assert_eq!(messages(&tasks, &[], &log), [(0, "own".into(), false), (1, "batch".into(), true)]);
}

#[test]
fn without_headings_a_record_ends_with_its_stack() {
    let failure = |id, error| {
        format!("failed {id}\nTraceback (most recent call last):\n  File \"a.py\", line 1, in run\n{error}\n")
    };
    let log = failure("task-0001", "KeyError: one") + &failure("task-0002", "ValueError: two");
    let tasks = [task(&["task-0001"]), task(&["task-0002"])];
    assert_eq!(messages(&tasks, &[], &log), [(0, "one".into(), false), (1, "two".into(), false)]);
}
