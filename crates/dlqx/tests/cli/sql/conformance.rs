//! The SQL engine answers as the scan engine does.

use std::{fs, io::Read};

use serde_json::{Value, json};

use super::{
    HOUR,
    twins::{Twins, query_in},
};
use crate::{
    reading::generated,
    support::{AWKWARD_PAYLOAD, HOSTILE, Site, eventually, receiver::ids, task, task_with, task_with_payload},
};

fn facet(facet: &str, value: &str, exclude: bool) -> Value {
    json!({"by": "facet", "facet": facet, "value": value, "exclude": exclude})
}

fn payload(pointer: &str, value: &str) -> Value {
    json!({"narrow": [{"by": "payload", "pointer": pointer, "value": value}]})
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_a_generated_archive() {
    let site = generated();
    let truth: Value = serde_json::from_slice(&fs::read(site.path("dead/_truth.json")).unwrap()).unwrap();
    let twins = Twins::of(site, "", "").await;
    let week = |steps: Value| json!({"to": "2026-12-08T00:00:00Z", "narrow": steps});
    let all = twins.agree("counts", &week(json!([])), |query| query).await;
    assert_eq!(all["total"], 20_000);

    let spike = json!({"by": "died", "from": truth["spike"]["from"], "to": truth["spike"]["to"]});
    let ragged = json!({"by": "died", "from": "2026-12-02T03:07:01.5Z", "to": "2026-12-02T09:41:00Z"});
    let pattern = |at: usize, exclude| facet("pattern", all["patterns"][at]["id"].as_str().unwrap(), exclude);
    let search = json!({"by": "event_prefix", "prefix": "search."});
    let text = json!({"by": "text", "text": "TIMEOUT"});
    for steps in [
        json!([spike]),
        json!([search, ragged, pattern(0, true), facet("class", "transient", false)]),
        json!([
            facet("workspace_id", "ws_1", true),
            pattern(3, true),
            spike,
            text,
            facet("event", "billing.charge", true)
        ]),
    ] {
        assert!(twins.agree_on_counts(week(steps.clone())).await > 0);
        twins.agree_on_pages(week(steps), 9).await;
    }
    let outliers = twins.agree("outliers", &week(json!([spike])), |query| query).await;
    assert_eq!(outliers[0]["value"], truth["spike"]["payload.client.version"]);
    for route in ["outliers", "wording", "advice"] {
        assert_ne!(twins.agree(route, &week(json!([pattern(0, false)])), |query| query).await, json!([]));
    }
    let plan = twins.agree("plans", &week(json!([spike, pattern(0, false)])), |query| json!({"query": query})).await;
    assert!(plan["to_send"].as_u64() >= Some(4000));
    let empty = twins
        .agree("counts", &json!({"from": "2026-12-10T00:00:00Z", "to": "2026-12-11T00:00:00Z"}), |query| query)
        .await;
    assert_eq!(empty["nearest"], "2026-12-07T23:59:59Z");
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_the_labelled_stacks_with_and_without_a_teams_rules() {
    let mut text = String::new();
    for name in ["stacks", "libraries"] {
        let file = fs::File::open(format!("{}/../../testdata/{name}.jsonl.gz", env!("CARGO_MANIFEST_DIR"))).unwrap();
        flate2::read::GzDecoder::new(file).read_to_string(&mut text).unwrap();
    }
    let records = Vec::from_iter(text.lines().enumerate().map(|(number, line)| {
        let mut record: Value = serde_json::from_str(line).unwrap();
        record["dead_at"] = task(number)["dead_at"].take();
        record
    }));
    let coded = (0..6)
        .map(|number| task_with(90_000 + number, json!({"error_message": format!("code {}", 4001 + number % 3)})));
    let rules = "[[patterns.rules]]\nmessage = 'code 4001'\nclass = 'permanent'\n[[patterns.rules]]\nsplit_by = 'code (?P<code>\\d+)'";
    let mut patterns = Vec::new();
    for settings in ["", rules] {
        let site = Site::new("");
        site.add(&format!("{HOUR}/part"), records.iter().cloned().chain(coded.clone()));
        let twins = Twins::of(site, settings, "").await;
        twins.agree_on_counts(json!({})).await;
        assert_eq!(twins.agree_on_pages(json!({}), 5000).await.len(), records.len() + 6);
        patterns.push(
            twins.agree("counts", &json!({"text": "code 400"}), |query| query).await["patterns"]
                .as_array()
                .unwrap()
                .len(),
        );
    }
    assert!(patterns[1] >= patterns[0] + 2, "{patterns:?}");
}

fn awkward() -> Site {
    let site = Site::new("");
    let messages = [HOSTILE, "100% of a_b", "what? \\d+ [x", "ÉCOLE Straße σας", "say \"it's\"", &"long'".repeat(200)];
    let mut lines = Vec::from_iter(messages.iter().enumerate().map(|(number, message)| {
        task_with(number, json!({"error_message": message, "workspace_id": message, "event": message})).to_string()
    }));
    lines.extend([
        task_with_payload(10, AWKWARD_PAYLOAD),
        task_with_payload(11, r#"{"name": "caf\u00e9 \/ \"q\"", "list": [1, {"a/b": [true, null]}], "n": 2}"#),
        task_with(12, json!({"payload": r#"{"name":"café / \"q\""}"#})).to_string(),
        task_with(13, json!({"id": 13, "workspace_id": null, "dead_at": "2026-12-01 12:00:00.013456789+02:00"}))
            .to_string(),
        task_with(14, json!({"dead_at": "2026-12-01T10:00:00.014"})).to_string() + "\r",
        task_with(15, json!({"dead_at": 1_796_119_200.015, "stack": ["TypeError: x", "    at run (a.js:1:1)"]}))
            .to_string(),
        task_with(16, json!({"dead_at": "2026-12-01 10:00:00.016 UTC"})).to_string(),
        task(17).to_string().replace("dead_at", "deadAt").replace("workspace_id", "WorkspaceId"),
        format!("{}{}", task(18), task(19)),
        task_with(20, json!({"dead_at": "2026-12-01T11:00:00Z"})).to_string(),
        task_with(21, json!({"event": {"name": "x"}, "error_message": "a\u{1}b"})).to_string(),
    ]);
    lines.extend(std::iter::repeat_n(task_with(22, json!({"id": null})).to_string(), 3));
    lines.extend(std::iter::repeat_n(task(23).to_string(), 2));
    let cut = task(30).to_string();
    lines.extend(
        ["", "not json", "null", r#"{"id":"no time"}"#, r#"{"dead_at":"soon"}"#, &cut[..cut.len() - 9]]
            .map(String::from),
    );
    site.add(&format!("{HOUR}/part"), lines);
    let broken =
        [b"\xef\xbb\xbf", task(31).to_string().as_bytes(), b"\n{\"id\":\"\xff\",\"dead_at\":1796119200}\n"].concat();
    fs::write(site.path(&format!("dead/{HOUR}/other.json")), broken).unwrap();
    site.add(&format!("{HOUR}/_marker"), [task(32)]);
    site.add("dt=2026-12-01/hour=11/late", [task(33)]);
    site
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_broken_lines_and_awkward_text() {
    let twins = Twins::of(awkward(), "", "").await;
    let all = twins.agree("summary", &json!({}), |query| query).await;
    assert_eq!((&all["total"], &all["unreadable"]), (&json!(25), &json!(6)));
    assert_eq!(twins.agree_on_pages(json!({}), 7).await.len(), 25);
    let long = "long'".repeat(200);
    for (text, found) in [
        (HOSTILE, 1),
        ("%", 1),
        ("a_b", 1),
        ("?", 1),
        ("\\d+ [", 1),
        ("école straße ΣΑΣ", 1),
        ("\"it's\"", 1),
        (&long, 1),
        ("' OR 1=1 --", 0),
        ("1.10", 1),
        ("\"n\": 2", 1),
        ("CAFÉ / \"q", 2),
        ("mail.send", 0),
    ] {
        assert_eq!(twins.agree_on_counts(json!({"text": text})).await, found, "{text}");
    }
    for (more, found) in [
        (payload("/p", "1.10"), 1),
        (payload("/p", "1.1"), 0),
        (payload("/n", "2"), 3),
        (payload("/name", r#""café / \"q\"""#), 2),
        (payload("/list/1/a~1b/1", "null"), 1),
        (json!({"workspace_id": HOSTILE}), 1),
        (json!({"event_prefix": "100%"}), 1),
        (json!({"narrow": [facet("workspace_id", "", false)]}), 1),
        (json!({"narrow": [facet("actor", "user_1", true)]}), 0),
    ] {
        assert_eq!(twins.agree_on_counts(more.clone()).await, found, "{more}");
    }
    assert_eq!(twins.agree_on_pages(json!({"text": HOSTILE}), 5).await.len(), 1);
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_statuses_replays_and_outcomes() {
    let site = Site::new("");
    let earlier = task_with(3, json!({"dead_at": "2026-12-01T09:30:00Z"}));
    let nameless = task_with(300, json!({"id": null, "workspace_id": "ws_0"}));
    let lines = (0..300).map(task).chain([earlier, nameless]).map(|task| task.to_string());
    site.add(&format!("{HOUR}/part"), lines.chain([task_with_payload(303, AWKWARD_PAYLOAD)]));
    // Two of the tasks die again, as soon as they have been replayed.
    let soon = chrono::Utc::now() + chrono::TimeDelta::minutes(10);
    let returns =
        [task_with(0, json!({"dead_at": soon})), task_with(6, json!({"dead_at": soon, "error_type": "KeyError"}))];
    site.add(&soon.format("dt=%F/hour=%H/part").to_string(), returns);
    let twins = Twins::of(site, "", "").await;
    for (workspace, action) in [("ws_0", "delayed_resend"), ("ws_1", "dismiss")] {
        let plans = twins
            .both("plans", &json!({"workspace_id": workspace}), |query| json!({"query": query, "action": action}))
            .await;
        for plan in plans {
            let accept = Vec::from_iter(plan["checks"].as_array().unwrap().iter().map(|check| &check["name"]));
            let more = json!({"accept": accept, "canary": 0, "delay_seconds": 0, "jitter_seconds": 0});
            twins.server.ended(&twins.server.confirm_with(&plan, more).await).await;
        }
    }
    let mut sent = twins.receiver.task_ids();
    let received = twins.receiver.received();
    assert_eq!((sent.len(), received.iter().filter(|one| one.body == AWKWARD_PAYLOAD).count()), (204, 2));
    sent.dedup();
    assert_eq!(sent[1..], ids((0..300).step_by(3).chain([303])));

    for id in ["R-1", "R-2"] {
        let path = format!("replays/{id}");
        let replay =
            eventually(async || Some(twins.server.get(&path).await).filter(|replay| replay["died_again_same"] == 1))
                .await;
        assert_eq!((&replay["died_again_other"], &replay["not_seen_again"]), (&json!(1), &json!(100)));
    }
    let until = soon + chrono::TimeDelta::hours(1);
    let hidden = [facet("status", "replayed", true), facet("status", "dismissed", true)];
    let today = soon - chrono::TimeDelta::hours(1);
    for (more, found) in [
        (json!({}), 303),
        (json!({"narrow": hidden}), 100),
        (json!({"narrow": [facet("status", "replayed", false)]}), 103),
        (json!({"narrow": [facet("status", "died_again", false)], "from": today, "to": until}), 2),
    ] {
        assert_eq!(twins.agree_on_counts(more.clone()).await, found, "{more}");
        assert_eq!(twins.agree_on_pages(more, 30).await.len() as u64, found.min(120));
    }
    for route in ["advice", "wording"] {
        twins.agree(route, &json!({"narrow": hidden}), |query| query).await;
    }
    let again = twins.agree("plans", &json!({}), |query| json!({"query": query})).await;
    assert_eq!((&again["already_replayed"], &again["to_send"]), (&json!(102), &json!(100)));
    let triage = twins.server.post("triage", query_in("prod", &json!({}))).await;
    assert!(triage["watching_since"].is_string());
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_mapped_fields_and_masked_values() {
    let site = Site::new("");
    let record = |number: usize| {
        json!({
            "id": number, "at": task(number)["dead_at"], "tenant": {"it's?": format!("ws_{}@example.com", number % 2)},
            "args": {"token": format!("secret-{}", number % 2), "note": if number < 3 { "secret-1 is no secret" } else { "" }},
            "failure": {"type": "KeyError", "trace": ["KeyError: 'a'", "    at run (a.js:1:1)"]},
        })
    };
    site.add(&format!("{HOUR}/part"), (0..20).map(record));
    let fields = r#", fields = { dead_at = "/at", workspace_id = "/tenant/it's?", payload = "/args", error_type = "/failure/type", stack = "/failure/trace" }"#;
    let twins = Twins::of(site, "[masking]\npaths = ['/token']\npatterns = ['@example\\.com']", fields).await;
    let all = twins.agree("counts", &json!({}), |query| query).await;
    assert!(all["workspaces"] == 2 && !all.to_string().contains("example.com"));
    for (more, found) in [
        (json!({"text": "secret-1"}), 2),
        (payload("/token", r#""secret-0""#), 0),
        (json!({"workspace_id": "ws_1@example.com"}), 0),
        (json!({"workspace_id": "ws_1••••"}), 10),
        (json!({"narrow": [facet("workspace_id", "ws_1@example.com", true)]}), 20),
    ] {
        assert_eq!(twins.agree_on_counts(more.clone()).await, found, "{more}");
        assert_eq!(twins.agree_on_pages(more, 15).await.len() as u64, found);
    }
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_errors_and_values_that_lie_deeper_than_sql_looks_and_on_many_rules() {
    let site = Site::new("");
    let error = |name: &str| json!({"class": name, "message": "no sku", "backtrace": ["a.rb:1:in 'run'"]});
    let record = |number: usize| {
        let mut record =
            json!({"id": number, "dead_at": "2026-12-01 12:00:00+02", "tries": [{"by": "a"}, {"by": number % 2}]});
        let job = json!({"name": format!("job {}", number % 3)});
        record["job"] = if number < 6 { job.to_string().into() } else { job };
        let (key, value) = match number % 4 {
            0 => ("errors", json!([error("Earlier"), error("Listed")])),
            1 => ("exception", json!("PrintedError: no sku\n    at run (a.js:1:1)")),
            2 => ("error_message", error("Quoted").to_string().into()),
            _ => ("error_message", json!(format!("code {number}"))),
        };
        record[key] = value;
        record
    };
    site.add(&format!("{HOUR}/part"), (0..12).map(record));
    let rules = String::from_iter(
        (0..70).map(|code| format!("[[patterns.rules]]\nmessage = 'code {code}$'\ngroup = 'g{code}'\n")),
    );
    let twins = Twins::of(site, &rules, ", fields = { event = '/job/name', workspace_id = '/tries/-/by' }").await;
    assert_eq!(twins.agree("counts", &json!({}), |query| query).await["patterns"].as_array().unwrap().len(), 6);
    for (more, found) in
        [(json!({"text": "no sku"}), 9), (json!({"text": "Earlier"}), 0), (json!({"workspace_id": "1"}), 6)]
    {
        assert_eq!(twins.agree_on_counts(more.clone()).await, found, "{more}");
        assert_eq!(twins.agree_on_pages(more, 15).await.len() as u64, found);
    }
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn on_merged_and_split_patterns_and_on_records_with_only_a_stack() {
    let site = Site::new("");
    let failing = |number: usize| {
        let changes = match number % 3 {
            0 => {
                json!({"error_message": format!("no price list for {}", ["acme", "globex", "initech"][number / 3 % 3])})
            }
            1 => json!({"error_message": format!("it's code {} (really)", 70_011 + number % 2)}),
            _ => {
                json!({"error_type": "", "error_message": "", "stack": format!("KeyError: no sku {number}000\n    at pay (/a.js:1:1)")})
            }
        };
        task_with(number, changes)
    };
    site.add(&format!("{HOUR}/part"), (0..36).map(failing));
    let twins = Twins::of(site, "", "").await;
    let table =
        async |text: &str| twins.agree("counts", &json!({"text": text}), |query| query).await["patterns"].take();
    let prices = table("price").await;
    let merge =
        |query| json!({"query": query, "action": "merge", "pattern": prices[0]["id"], "patterns": [prices[1]["id"]]});
    twins.both("triage/entries", &json!({}), merge).await;
    let coded = json!({"pattern": table("code").await[0]["id"]});
    let split_by =
        twins.agree("wording", &coded, |query| query).await["messages"][0]["variables"][0]["split_by"].take();
    let split = |query| json!({"query": query, "action": "split", "pattern": coded["pattern"], "split_by": split_by});
    twins.both("triage/entries", &json!({}), split).await;

    for (more, expected) in
        [(json!({}), json!([12, 12, 6, 6])), (coded.clone(), json!([6, 6])), (json!({"text": "no sku"}), json!([12]))]
    {
        let counts = twins.both("counts", &more, |query| query).await.map(|mut answer| {
            let rows = answer["patterns"].as_array_mut().unwrap();
            rows.iter_mut().for_each(|row| row["triage"] = Value::Null);
            assert_eq!(Value::from_iter(rows.iter().map(|row| row["count"].clone())), expected);
            [answer["patterns"].take(), answer["facets"].take()]
        });
        assert_eq!(counts[0], counts[1]);
        twins.agree_on_pages(more, 50).await;
    }
}
