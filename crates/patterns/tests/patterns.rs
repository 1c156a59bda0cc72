use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader};

use dlqx_model::Class;
use dlqx_patterns::{ErrorText, PatternKey, application_frame, parse_errors, scrub, template};
use proptest::prelude::*;

fn key(error_type: &str, message: &str, stack: &str) -> PatternKey {
    PatternKey::of(ErrorText { error_type, message, stack })
}

/// Each labelled stack's cause, class and key.
fn labelled() -> Vec<(&'static str, &'static str, PatternKey)> {
    let rows =
        include_str!("../../../testdata/stacks.labels.csv").lines().map(|row| row.split(',').collect::<Vec<_>>());
    let labels: HashMap<_, _> = rows.map(|row| (row[0], (row[1], row[2]))).collect();
    let stacks = flate2::read::GzDecoder::new(&include_bytes!("../../../testdata/stacks.jsonl.gz")[..]);
    let keyed = BufReader::new(stacks).lines().map(|line| {
        let task: serde_json::Value = serde_json::from_str(&line.unwrap()).unwrap();
        let field = |name: &str| task[name].as_str().unwrap();
        let (cause, class) = labels[field("id")];
        (cause, class, key(field("error_type"), field("error_message"), field("stack")))
    });
    keyed.collect()
}

#[test]
fn each_labelled_cause_is_exactly_one_pattern() {
    let pairs: HashSet<_> = labelled().into_iter().map(|(cause, _, key)| (cause, key.id)).collect();
    for (cause, id) in &pairs {
        let clashes: Vec<_> = pairs.iter().filter(|other| (other.0 == *cause) != (other.1 == *id)).collect();
        assert!(clashes.is_empty(), "{cause} is split or merged: {clashes:?}");
    }
    assert_eq!(pairs.len(), 27);
}

#[test]
fn most_labelled_errors_get_their_class_and_none_the_opposite() {
    let classed: Vec<_> = labelled().into_iter().filter(|(_, class, _)| *class != "unknown").collect();
    for (cause, class, key) in &classed {
        assert!(key.class.key() == *class || key.class == Class::Unknown, "{cause} is {:?}", key.class);
    }
    let right = classed.iter().filter(|(_, class, key)| key.class.key() == *class).count();
    assert!(right * 10 >= classed.len() * 9, "{right} of {}", classed.len());
}

#[test]
fn one_wrapper_with_different_causes_is_separate_patterns() {
    let wrapped = |cause: &str| {
        let stack = format!("Failed: export\n\tat com.acme.Jobs.run(Jobs.java:5)\nCaused by: {cause}\n\t... 2 more");
        key("Failed", "export", &stack).id
    };
    assert_ne!(wrapped("java.net.ConnectException: refused"), wrapped("java.io.EOFException: short"));
}

#[test]
fn ids_line_numbers_and_recursion_depth_make_no_new_pattern() {
    let failing = |id: &str, line: u32, depth: usize| {
        let message = format!("Block {id} has no parent");
        let walk = format!("    at walk (/srv/{line}/tree.js:{line}:3)\n").repeat(depth);
        key("Error", &message, &format!("Error: {message}\n{walk}    at render (/srv/page.js:9:1)")).id
    };
    assert_eq!(failing("b-17", 12, 1), failing("4d765f58-ffca-4a8c-9d9b-48956b1c0f94", 3405, 7));
}

#[test]
fn without_frames_wording_and_status_decide() {
    let of = |message: &str| key("", message, "").id;
    assert_eq!(of("user 17 is over quota by 3.5 GB"), of("user 20417 is over quota by 12 GB"));
    assert_ne!(of("user 17 is over quota"), of("user 17 is suspended"));
    assert_ne!(of("upstream answered 503"), of("upstream answered 502"));
}

#[test]
fn each_runtime_yields_its_application_frame() {
    let stacks = [
        ("E: x\n    at f (/a/node_modules/pg/c.js:1:2)\n    at async save (/a/src/db.js:7:9) {", "save", "src/db.js:7"),
        (
            "  File \"/a/jobs/m.py\", line 3, in send\n    x()\n  File \"/usr/lib/python3.11/ssl.py\", line 1, in read\nE: x",
            "send",
            "jobs/m.py:3",
        ),
        ("E\n\tat java.base/java.util.List.of(List.java:1)\n\tat com.acme.A.b(A.java:4)", "com.acme.A.b", "A.java:4"),
        (
            "E: x\n   at System.Int32.Parse(String s)\n   at Shop.Cart.Add(Int32 n) in /s/Shop/Cart.cs:line 8",
            "Shop.Cart.Add",
            "Shop/Cart.cs:8",
        ),
        ("/g/gems/pg-1.5.4/lib/pg.rb:3:in `exec'\n/a/jobs/mail.rb:12:in `perform'", "perform", "jobs/mail.rb:12"),
        (
            "   0: core::panicking::panic\n   1: app::rank::h0123456789abcdef\n      at ./src/rank.rs:7:4",
            "app::rank",
            "src/rank.rs:7",
        ),
        (
            "runtime.gopanic()\n\t/usr/local/go/src/runtime/panic.go:1 +0x1\nmain.(*Job).Run(0xc0)\n\t/a/job.go:21 +0x1d",
            "main.(*Job).Run",
            "a/job.go:21",
        ),
    ];
    for (stack, function, location) in stacks {
        let chain = parse_errors(ErrorText { error_type: "", message: "", stack });
        let frame = application_frame(&chain).unwrap_or_else(|| panic!("no frame in {stack}"));
        assert_eq!((frame.function.as_str(), frame.short_location()), (function, location));
    }
}

proptest! {
    #[test]
    fn scrubbing_a_message_first_never_changes_the_scrubbed_stack(
        before in "[a-g0-9 -]{0,6}", message in "[a-g0-9 é-]{0,12}", after in "[a-g0-9 -]{0,6}",
    ) {
        let (plain, early) = (format!("{before}{message}{after}"), format!("{before}{}{after}", scrub(&message)));
        prop_assert_eq!(scrub(&plain), scrub(&early));
    }

    #[test]
    fn any_text_yields_a_chain_and_a_bounded_template(text in "(at |Caused by: |  File \"|[0-9]: |\n|\\PC{0,9}){0,30}") {
        let error = ErrorText { error_type: "", message: &text, stack: &text };
        prop_assert!(!parse_errors(error).is_empty());
        prop_assert!(template(&text).chars().count() <= 201);
        prop_assert_eq!(PatternKey::of(error), key("", &scrub(&text), &scrub(&text)));
    }
}
