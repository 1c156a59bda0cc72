//! One jq program for every payload of a replay.

use std::{collections::BTreeSet, fs, process::Stdio};

use serde_json::{Value, json};

use crate::support::{
    Process, Site, cell, receiver::Receiver, run, server::query, sorted, task, task_with, task_with_payload, team::Team,
};

fn editable(receiver: &Receiver) -> Site {
    let site = Site::new("");
    site.configure(&(cell("a", "url = 'dead'", &receiver.destination()) + "allow_edit = true"));
    site
}

#[test]
fn changed_and_unchanged_tasks_are_sent_and_failed_ones_stay_open() {
    let receiver = Receiver::accepting();
    let site = editable(&receiver);
    let payload = |currency: &str| format!(r#"{{"id": 9007199254740993, "currency": {currency}, "p":1.10}}"#);
    site.add(
        "part",
        [r#""chf""#, r#""EUR""#, "7"].into_iter().enumerate().map(|(n, json)| task_with_payload(n, &payload(json))),
    );
    let program = ".currency |= ascii_upcase";
    let ran = run(site.replay(&["--transform", program]));
    for said in ["1 changed, 1 unchanged, 1 failed", r#"payload.currency: [-"chf"-]{+"CHF"+}"#, "failed  t-2: "] {
        assert!(ran.succeeded && ran.err.contains(said), "{said}: {}", ran.err);
    }
    let bodies = BTreeSet::from_iter(receiver.received().into_iter().map(|request| request.body));
    assert_eq!(Vec::from_iter(bodies), [payload(r#""CHF""#), payload(r#""EUR""#)]);
    assert_eq!(sorted(&site.tasks(), "status"), ["open", "replayed", "replayed"]);
    assert!(run(site.dlqx(&["history", "--config", "dlqx.toml", "--replay", "R-1"])).text().contains(program));
}

#[tokio::test]
async fn a_resumed_replay_sends_the_bytes_that_were_frozen() {
    let receiver = Receiver::holding_after(150);
    let site = editable(&receiver);
    site.add("part", (0..250).map(task));
    let process = Process(site.replay(&["--transform", ".at = now"]).stderr(Stdio::null()).spawn().unwrap());
    receiver.wait_for(151).await;
    drop(process);
    receiver.release();
    let killed_at = chrono::Utc::now().timestamp_micros() as f64 / 1e6;
    run(site.steer("--resume", "R-1")).text();
    let received = receiver.received();
    let different = BTreeSet::from_iter(received.iter().map(|request| (request.task_id(), &request.body)));
    assert!(received.len() > 250 && different.len() == 250);
    for (id, body) in different {
        let body: Value = serde_json::from_slice(body).unwrap();
        assert!(id == format!("t-{}", body["n"]) && body["at"].as_f64().unwrap() < killed_at, "{id}: {body}");
    }
}

#[test]
fn a_program_that_loops_swells_or_looks_around_is_stopped_and_nothing_is_sent() {
    let receiver = Receiver::accepting();
    let site = editable(&receiver);
    site.add("part", (0..3).map(task));
    let at_the_second = |program: &str| format!("if .n == 1 then {program} else . end");
    let mut cases = vec![
        (at_the_second("until(false; .)"), "at the task t-1: it ran for over 10 s"),
        (at_the_second("def f: [f]; f"), "at the task t-1: it recursed too deeply"),
        (at_the_second(r#".x = "a" * 100000"#), "at the task t-1: it swelled a payload"),
        (".key = env.AWS_SECRET_ACCESS_KEY".to_owned(), "cannot read the environment"),
        (r#"import "dlqx" as $file; ."#.to_owned(), "cannot read files"),
        (".n = ".to_owned(), "at its end"),
    ];
    cases.extend(cfg!(target_os = "linux").then(|| (r#".x = "a" * 2000000000"#.to_owned(), "over 512 MiB of memory")));
    for (program, cause) in cases {
        run(site.replay(&["--transform", &program])).fails_with(&[cause]);
    }
    assert!(receiver.received().is_empty());
}

#[tokio::test]
async fn a_transform_takes_an_admin_and_allow_edit_and_shows_a_viewer_only_its_counts() {
    let team = Team::new("[masking]\nfields = ['card']");
    team.site.add(
        "part",
        [json!("4111"), json!(4222)].map(|card| task_with(1, json!({"id": card, "payload": {"card": card}}))),
    );
    let request = json!({"query": query(json!({})), "transform": r#".card += "9""#});
    let refused = team.serve().with_token(team.issuer.token("admin")).try_post("plans", request.clone()).await;
    assert!(refused.0 == 403 && refused.1.to_string().contains("allow_edit"));

    let config = fs::read_to_string(team.site.path("dlqx.toml")).unwrap();
    team.site.configure(&config.replace("replay_through", "allow_edit = true\nreplay_through"));
    let server = team.serve();
    let [viewer, operator, admin] =
        ["viewer", "operator", "admin"].map(|group| server.with_token(team.issuer.token(group)));
    assert_eq!(operator.try_post("plans", request.clone()).await.0, 403);
    let plan = admin.post("plans", request).await;
    assert!(plan["transformed"]["failures"][0]["cause"].as_str().unwrap().contains("4222"));
    assert_eq!(operator.try_post("replays", json!({"plan_id": plan["plan_id"], "reason": "x"})).await.0, 403);
    admin.ended(&admin.confirm(&plan).await).await;

    let history = viewer.get("replays").await;
    assert_eq!(history[0]["plan"]["transformed"], json!({"changed": 1, "unchanged": 0, "failed": 1, "failures": []}));
    let seen = json!([history, viewer.get("replays/R-1/events").await]).to_string();
    assert!(!seen.contains("card"), "{seen}");
    let audit = admin.get("audit").await.to_string();
    assert!(audit.contains(".card +=") && audit.contains("task.revealed"), "{audit}");
}
