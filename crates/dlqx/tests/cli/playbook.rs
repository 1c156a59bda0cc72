use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering::SeqCst},
};

use serde_json::{Value, json};

use crate::support::{
    Site, cell, invalid,
    receiver::{Receiver, ids},
    run,
    server::{outcome, query},
    task, task_with,
    team::Team,
};

fn site_on(lane: &str) -> (Site, Receiver) {
    let receiver = Receiver::accepting();
    let site = Site::new(&format!("{}, {lane}", receiver.destination()));
    site.add("part", (0..3).map(task));
    (site, receiver)
}

fn dismiss(site: &Site, more: &[&str]) -> std::process::Command {
    site.on_day(&[&["dismiss", "--yes", "--json", "--reason", "obsolete"], more].concat())
}

#[test]
fn a_no_needs_an_override_and_a_caution_its_own_acknowledgement_and_both_are_journalled() {
    let (site, receiver) = site_on("channel = 'stream', purpose = 'shared'");
    site.add("invalid", [task_with(9, invalid())]);
    run(site.replay(&[])).fails_with(&["get every task twice", "needs --override REASON --accept permanent"]);
    run(site.replay(&["--accept", "strategy,permanent"])).fails_with(&["--override REASON"]);
    run(site.replay(&["--override", "the other group is off"])).fails_with(&["--accept permanent"]);
    assert!(receiver.received().is_empty());

    let replay = run(site.replay(&["--override", "the other group is off", "--accept", "permanent,messages"])).json();
    assert_eq!(
        (&replay["accepted"], &replay["override_reason"]),
        (&json!(["permanent"]), &json!("the other group is off"))
    );
    let events = run(site.dlqx(&["history", "--config", "dlqx.toml", "--replay", "R-1"])).text();
    assert!(events.contains("caution.accepted") && events.contains("playbook.overridden"), "{events}");
    assert!(run(site.on_day(&["advise"])).text().contains("Resending to a shared topic: 3 tasks"));
}

#[test]
fn a_lossy_destination_turns_a_no_into_a_caution() {
    run(dismiss(&site_on("purpose = 'read'").0, &["--accept", "strategy"]))
        .fails_with(&["projection wrong", "--override"]);
    let (site, _receiver) = site_on("purpose = 'read', lossy = true");
    run(dismiss(&site, &[])).fails_with(&["--accept strategy"]);
    assert_eq!(run(dismiss(&site, &["--accept", "strategy"])).json()["state"], "dismissed");
}

#[tokio::test]
async fn the_server_itself_refuses_and_only_an_admin_overrides() {
    let team = Team::new("");
    let config = std::fs::read_to_string(team.site.path("dlqx.toml")).unwrap();
    team.site.configure(&config.replace("/tasks'", "/tasks', purpose = 'shared'"));
    team.site.add("invalid", [task_with(9, invalid())]);
    let server = team.serve();
    let [operator, admin] = ["operator", "admin"].map(|group| server.with_token(team.issuer.token(group)));
    let plan = operator.preview(query(json!({}))).await;
    let request = |accept: Value, why: Value| json!({"plan_id": plan["plan_id"], "reason": "x", "accept": accept, "override_reason": why});
    assert_eq!(admin.try_post("replays", request(json!(["permanent", "strategy"]), Value::Null)).await.0, 409);
    assert_eq!(admin.try_post("replays", request(json!([]), json!("alone on it"))).await.0, 409);
    assert_eq!(operator.try_post("replays", request(json!(["permanent"]), json!("alone on it"))).await.0, 403);
    assert!(team.receiver.received().is_empty());
    assert_eq!(
        admin.ended(&admin.post("replays", request(json!(["permanent"]), json!("alone on it"))).await).await["sent"],
        6
    );
}

#[test]
fn events_go_by_their_longest_prefix_or_all_to_the_error_channel() {
    let [usual, mail, digest, errors] = [(); 4].map(|()| Receiver::accepting());
    let route =
        |prefix, to: &Receiver| format!("{{ event_prefix = '{prefix}', destination = {{ {} }} }}", to.destination());
    let site = Site::new(&usual.destination());
    site.add(
        "part",
        [(0, "search"), (1, "mail.send"), (2, "mail.digest")].map(|(n, event)| task_with(n, json!({"event": event}))),
    );
    run(site.replay(&["--error-channel"])).fails_with(&["a has no error channel"]);

    let config = cell("a", "url = 'dead'", &usual.destination())
        + &format!("routes = [{}, {}]\n", route("mail.", &mail), route("mail.digest", &digest));
    site.configure(&format!("{config}error_channel = {{ {}, purpose = 'shared' }}", errors.destination()));
    run(site.replay(&["--error-channel"])).fails_with(&["--override"]);
    site.configure(&format!("{config}error_channel = {{ {} }}", errors.destination()));
    run(site.replay(&[])).text();
    assert_eq!(run(site.replay(&["--error-channel", "--include-replayed"])).json()["action"], "error_channel");
    assert_eq!(
        [usual, mail, digest, errors].map(|receiver| receiver.task_ids()),
        [ids([0]), ids([1]), ids([2]), ids(0..3)]
    );
}

#[test]
fn on_a_read_channel_a_key_keeps_its_order_and_a_failure_holds_back_its_rest() {
    let is_broken = Arc::new(AtomicBool::new(true));
    let flag = is_broken.clone();
    let receiver = Receiver::answering(move |request| {
        (if request.task_id() == "t-4" && flag.load(SeqCst) { 422 } else { 200 }, String::new())
    });
    let site = Site::new(&format!("{}, purpose = 'read'", receiver.destination()));
    // They died in the reverse of the order in which they were enqueued, of two different errors.
    site.add(
        "part",
        (0..12).map(|n| {
            let error = if n < 9 { "TimeoutError" } else { "LockTimeoutError" };
            task_with(
                n,
                json!({"enqueued_at": 1_796_100_000_000 + n, "dead_at": 1_796_119_200_000 - n, "error_type": error}),
            )
        }),
    );
    let of = |workspace: &str| {
        let received =
            receiver.received().into_iter().filter(|request| request.header("dlqx-workspace-id") == workspace);
        received.map(|request| request.task_id().to_owned()).collect::<Vec<_>>().join(" ")
    };
    run(site.replay(&["--accept", "strategy"])).fails_with(&["t-4 in a: Send failed"]);
    assert_eq!([of("ws_0"), of("ws_1")], ["t-0 t-3 t-6 t-9", "t-1 t-4"]);
    assert_eq!(outcome(&site.history()[0]), ("done", [9, 1, 0, 2]));

    is_broken.store(false, SeqCst);
    assert_eq!(outcome(&run(site.steer("--retry", "R-1")).json()), ("done", [12, 0, 0, 0]));
    assert_eq!(of("ws_1"), "t-1 t-4 t-4 t-7 t-10");
}

#[test]
fn advice_names_the_offsets_to_rewind_to_and_a_retry_policy_that_is_one_for_all() {
    let (site, _receiver) = site_on("channel = 'stream', purpose = 'read'");
    let at = |n, partition, offset| {
        let mut task = task_with(n, invalid());
        task.as_object_mut().unwrap().extend([
            ("partition".into(), partition),
            ("offset".into(), offset),
            ("attempts".into(), json!(9)),
        ]);
        task
    };
    site.add(
        "invalid",
        [
            at(10, json!(0), json!(700)),
            at(11, json!(0), json!("41")),
            at(12, json!(3), json!(9)),
            at(13, json!(3), json!(12)),
        ],
    );
    let advice = run(site.on_day(&["advise", "--json"])).json_lines();
    let places: Vec<_> =
        advice[0]["rewind"].as_array().unwrap().iter().map(|place| (&place["partition"], &place["offset"])).collect();
    assert_eq!(places, [(&json!("0"), &json!(41)), (&json!("3"), &json!(9))]);
    assert_eq!((&advice[0]["recommended"], advice[0]["strategies"].as_array().unwrap().len()), (&json!("release"), 7));
    assert!(advice[0]["findings"][0].as_str().unwrap().starts_with("One retry policy for every error: 4 tasks"));
    assert_eq!(
        (&advice[1]["rewind"][0]["offset"], &advice[1]["rewind"][0]["time"]),
        (&Value::Null, &json!("2026-12-01T10:00:00Z"))
    );
    let summary = run(site.on_day(&["summary", "--json"])).json();
    assert_eq!(summary["patterns"][0]["advice"], advice[0]["summary"]);
}

#[test]
fn a_dismissal_needs_no_destination_deletes_nothing_and_can_be_taken_back() {
    let site = Site::new("");
    site.add("part", (0..6).map(task));
    let stored = std::fs::read(site.path("dead/part")).unwrap();
    let count = |status| run(site.on_day(&["summary", "--json", "--status", status])).json()["total"].clone();
    assert_eq!(run(dismiss(&site, &["--accept", "strategy", "--workspace", "ws_1"])).json()["planned"], 2);
    assert_eq!([count("open"), count("dismissed")], [4, 2]);
    assert_eq!(run(dismiss(&site, &["--dry-run"])).json()["already_dismissed"], 2);

    assert_eq!(
        run(site.dlqx(&["dismiss", "--config", "dlqx.toml", "--restore", "R-1", "--json"])).json()["state"],
        "restored"
    );
    assert_eq!([count("open"), count("dismissed")], [6, 0]);
    assert_eq!(std::fs::read(site.path("dead/part")).unwrap(), stored);
}
