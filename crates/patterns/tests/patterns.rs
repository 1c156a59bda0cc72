use dlqx_model::Class;
use dlqx_patterns::{ErrorText, PatternKey, Rules, application_frame, scrub, template};
use proptest::{prelude::*, test_runner::RngSeed};

fn key(error_type: &str, message: &str, stack: &str) -> PatternKey {
    Rules::default().explain(ErrorText { error_type, message, stack }).key
}

fn count(messages: impl IntoIterator<Item = impl AsRef<str>>) -> usize {
    std::collections::HashSet::<_>::from_iter(messages.into_iter().map(|message| key("", message.as_ref(), "").id))
        .len()
}

#[test]
fn a_number_is_a_status_only_where_the_words_around_it_say_so() {
    for wording in [
        "order # not found",
        "Invoice #: Not Found",
        "query returned # rows",
        "order_id=# not found",
        "job INV-# gone",
        "customer id: # not found",
        "got # items, and wanted 3",
        "batch # service unavailable in this region",
    ] {
        assert_eq!(count((1..1000).map(|number| wording.replace('#', &number.to_string()))), 1, "{wording}");
    }
    for wording in [
        "GET /a returned 503",
        "503 Server Error: for url",
        "resulted in a `503 Service Unavailable` response",
        r#"{"statusCode":503,"message":"x"}"#,
        "Response code 503 (x)",
        "upload failed with 503: x",
    ] {
        assert_eq!(key("", wording, "").class, Class::Transient, "{wording}");
    }
    assert_eq!(key("", "order 503 not found", "").class, Class::Permanent);
    assert_eq!(key("", "load order 7: invalid connection", "").class, Class::Transient);
    assert_eq!(key("", "invalid connection string", "").class, Class::Permanent);
}

#[test]
fn one_stray_spelling_of_a_value_makes_no_new_pattern() {
    for spellings in [
        &[
            "connect to db:5432 failed",
            "connect to db.internal:80 failed",
            "connect to 10.0.0.1:5432 failed",
            "connect to pg-main.svc failed",
        ][..],
        &["getaddrinfo ENOTFOUND redis", "getaddrinfo ENOTFOUND a.b.example.com", "getaddrinfo ENOTFOUND cache-2"],
        &["no answer from cache:6379", "no answer from api.example.com:443"],
        &[
            "gave up after 3 days",
            "gave up after 1m30s",
            "gave up after 250ms",
            "gave up after 1 week",
            "gave up after 2d",
        ],
        &["over the limit: 3.5MB/s", "over the limit: 12 TiB", "over the limit: 1.2k", "over the limit: 9 EUR"],
        &[
            "upstream billing.svc is down",
            "upstream db:80 is down",
            "upstream store.de is down",
            "upstream [::1]:80 is down",
        ],
        &["gave up in a minute (queue: mail)", "gave up in 5 minutes"],
        &["3 entries were rejected", "1 entry was rejected"],
        &["sent 900 bytes and stopped", "sent 1200 bytes (1.2 KB) and stopped", "sent 7 bytes and stopped [attempt 2]"],
        &["card declined", "card declined (request id: req_8f2)", "card declined (tenant=acme, region=west)"],
        &["missing columns: sku", "missing columns: sku, price"],
        &["SKU CAP-NAVY is sold out", "SKU 1182 is sold out", "SKU kettle is sold out"],
        &["sync orders of acme: timeout", "sync orders of big globex: timeout"],
    ] {
        assert_eq!(count(spellings), 1, "{spellings:?}");
    }
}

#[test]
fn causes_that_are_worded_alike_stay_apart() {
    for causes in [
        ["customer record not found", "customer address not found"],
        ["charge failed (timeout)", "charge failed (fraud)"],
        ["ffmpeg: exit status 1", "ffmpeg: exit status 137"],
        [r#"push failed: error="token is gone""#, r#"push failed: error="payload is too big""#],
        [r#"{"code":"a_b","message":"card 1 was declined"}"#, r#"{"code":"a_b","message":"card 1 has expired"}"#],
        [r#"API said {'error': {'code': 'no_funds'}}"#, r#"API said {'error': {'code': 'lost_card'}}"#],
        [r#"{"wait":3}"#, ""],
        ["1 validation error for Row\nsku\n  Field required", "1 validation error for Row\nprice\n  Field required"],
    ] {
        assert_eq!(count(causes), 2, "{causes:?}");
    }
    assert_eq!(count([1, 22_222].map(|id| format!(r#"{{"id":{id},"error":"no order {id}","user":"u{id}"}}"#))), 1);
}

#[test]
fn a_missing_key_tells_causes_apart_only_if_the_code_names_it() {
    let missing = |name: &str, line: &str| {
        key("", "", &format!("  File \"/a.py\", line 1, in f\n    {line}\nKeyError: '{name}'"))
    };
    assert_eq!(missing("fr", "rates[region]"), missing("de", "rates[region]"));
    assert_ne!(missing("sku", "row['sku']"), missing("price", "row['price']"));
}

#[test]
fn php_and_elixir_give_their_causes_and_a_printed_error_reads_alike_as_a_message() {
    let php = "PDOException: no table in /app/Db.php:9\nStack trace:\n#0 /app/Db.php(9): PDO->query('a (b)')\n\
               #1 /app/Pay.php(4): App\\Db->load()\n#2 {main}\n\nNext App\\Failed: not paid in /app/Pay.php:6\nStack trace:\n#0 {main}";
    let elixir = "** (exit) exited in: GenServer.call(Rates, :get, 5000)\n    ** (EXIT) time out\n    \
                  (elixir 1.14.0) lib/gen_server.ex:1038: GenServer.call/3\n    (shop 0.1.0) lib/shop/pay.ex:9: Shop.Pay.run/1";
    for (printed, types, function) in
        [(php, ["App\\Failed", "PDOException"], "App\\Db->load"), (elixir, ["exit", "EXIT"], "Shop.Pay.run/1")]
    {
        let chain = Rules::default().parse(ErrorText { error_type: "", message: "", stack: printed });
        assert_eq!(Vec::from_iter(chain.iter().map(|link| &link.error_type)), types);
        assert_eq!(application_frame(&chain).unwrap().function, function);
        assert_eq!(key("", printed, ""), key("", "", printed));
    }
}

#[test]
fn a_class_names_its_evidence_and_a_quoted_word_decides_nothing() {
    let class = |error_type, message| {
        let explained = Rules::default().explain(ErrorText { error_type, message, stack: "" });
        (explained.key.class, explained.class_evidence)
    };
    assert_eq!(class("Error", "upstream answered 503"), (Class::Transient, "HTTP status 503".into()));
    assert_eq!(class("Error", "could not render \"Timeout tips\"").0, Class::Unknown);
    assert_eq!(class("Error", "invalid timeout").0, Class::Unknown);
    assert_eq!(class("ValidationError", "timeout must be a number").0, Class::Permanent);
}

#[test]
fn a_teams_rules_group_split_class_and_name_its_frames() {
    let rules: Rules = toml::from_str(
        r#"application = ["/srv/jobs/"]
           rules = [
             { message = "(?i)acme", group = "Acme is down", class = "transient" },
             { error_type = "^GatewayError$", split_by = 'code (\d+)' },
           ]"#,
    )
    .unwrap();
    let explain = |error_type, message| rules.explain(ErrorText { error_type, message, stack: "" });
    assert_eq!(explain("A", "Acme is invalid").key, explain("B", "no answer from acme").key);
    assert_eq!(explain("A", "Acme is invalid").class_evidence, "Rule 1 of the configuration");
    assert_ne!(explain("GatewayError", "code 70011").key, explain("GatewayError", "code 70012").key);
    assert_eq!(explain("Other", "code 70011").key, explain("Other", "code 70012").key);

    let stack = "E: x\n    at retry (/srv/common/retry.js:1:1)\n    at charge (/srv/jobs/billing.js:2:1)";
    let chain = rules.parse(ErrorText { error_type: "", message: "", stack });
    assert_eq!(application_frame(&chain).unwrap().function, "charge");
    for (rule, fault) in [
        ("{ message = 'x' }", "does nothing"),
        ("{ group = 'g' }", "every error"),
        ("{ message = '(', group = 'g' }", "unclosed"),
    ] {
        assert!(
            toml::from_str::<Rules>(&format!("rules = [{rule}]")).unwrap_err().to_string().contains(fault),
            "{rule}"
        );
    }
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
        let chain = Rules::default().parse(ErrorText { error_type: "", message: "", stack });
        let frame = application_frame(&chain).unwrap_or_else(|| panic!("no frame in {stack}"));
        assert_eq!((frame.function.as_str(), frame.short_location()), (function, location));
    }
}

#[test]
fn colours_and_no_break_spaces_change_neither_pattern_nor_class() {
    for message in [
        "Request\u{a0}failed with status\u{202f}code\u{a0}429",
        "\u{1b}[1;31mRequest failed with status code 429\u{1b}[0m",
    ] {
        assert_eq!(key("AxiosError", message, ""), key("AxiosError", "Request failed with status code 429", ""));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(8), ..ProptestConfig::default() })]

    #[test]
    fn scrubbing_a_message_first_never_changes_the_scrubbed_stack(
        before in "[a-g0-9 -]{0,6}", message in "[a-g0-9 é-]{0,12}", after in "[a-g0-9 -]{0,6}",
    ) {
        let plain = format!("{before}{message}{after}");
        let early = format!("{before}{}{after}", scrub(&message));
        prop_assert_eq!(scrub(&plain), scrub(&early));
    }

    #[test]
    fn the_scrub_is_the_expression_that_sql_uses(text in "[a-gA-G0-9 é٣-]{0,24}") {
        // The `regex` crate has no look-ahead.
        let expression = fancy_regex::Regex::new(dlqx_patterns::SCRUB_EXPRESSION).unwrap();
        prop_assert_eq!(scrub(&text), expression.replace_all(&text, dlqx_patterns::SCRUB_REPLACEMENT).into_owned());
    }

    #[test]
    fn the_frames_that_were_printed_are_the_frames_that_are_read(
        functions in prop::collection::vec("[a-z][a-zA-Z_]{0,9}", 1..12), runtime in 0..4usize, ending in "\r?\n",
    ) {
        let frame = |name: &String| [
            format!("    at {name} (/app/a.js:1:2)"),
            format!("\tat {name}(A.java:1)"),
            format!("/app/a.rb:1:in `{name}'"),
            format!("  File \"/app/a.py\", line 1, in {name}"),
        ][runtime].clone();
        let mut lines = Vec::from_iter(["Boom: no".to_owned()].into_iter().chain(functions.iter().map(frame)));
        if runtime == 3 {
            lines.reverse();
        }
        let chain = Rules::default().parse(ErrorText { error_type: "", message: "", stack: &lines.join(&ending) });
        prop_assert_eq!((chain.len(), &*chain[0].error_type), (1, "Boom"));
        prop_assert_eq!(Vec::from_iter(chain[0].frames.iter().map(|frame| frame.function.clone())), functions);
    }

    #[test]
    fn any_text_yields_a_chain_and_a_bounded_template(text in "(at |Caused by: |  File \"|[0-9]: |\n|\\PC{0,9}){0,30}") {
        let error = ErrorText { error_type: "", message: &text, stack: &text };
        prop_assert!(!Rules::default().parse(error).is_empty());
        prop_assert!(template(&text).chars().count() <= 201);
        prop_assert_eq!(key("", &text, &text), key("", &scrub(&text), &scrub(&text)));
    }
}
