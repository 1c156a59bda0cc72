use std::fs;

use serde_json::{Value, json};

use crate::support::{
    AWKWARD_PAYLOAD, Site, cell, receiver::Receiver, run, server::query, task, task_with, task_with_payload, team::Team,
};

const EDIT: [&str; 4] = ["--task", "t-1", "--payload", "new.json"];

#[test]
fn an_edit_is_off_by_default_and_then_sends_exactly_the_text_given() {
    let receiver = Receiver::accepting();
    let site = Site::new(&receiver.destination());
    site.add("part", [task_with_payload(1, AWKWARD_PAYLOAD), task(2).to_string()]);
    let edited = AWKWARD_PAYLOAD.replace("\"n\":2", "\"n\":3");
    fs::write(site.path("new.json"), format!("\u{feff}{edited}\r\n")).unwrap();
    run(site.replay(&EDIT)).fails_with(&["allow_edit"]);

    site.configure(&(cell("a", "url = 'dead'", &receiver.destination()) + "allow_edit = true"));
    run(site.replay(&EDIT[2..])).fails_with(&["exactly one"]);
    run(site.replay(&["--task", "t-7"])).fails_with(&["has the id t-7"]);
    assert!(run(site.replay(&EDIT)).err.contains("payload.n: [-2-]{+3+}"));
    assert_eq!(Vec::from_iter(receiver.received().into_iter().map(|request| request.body)), [edited]);
    assert!(run(site.dlqx(&["history", "--config", "dlqx.toml", "--replay", "R-1"])).text().contains("payload.edited"));

    fs::write(site.path("new.json"), "{\"n\": 3,}").unwrap();
    run(site.replay(&EDIT)).fails_with(&["not JSON", "column"]);
}

#[test]
fn a_whole_record_changes_only_in_its_payload_which_keeps_its_form() {
    let receiver = Receiver::accepting();
    let site = Site::new("");
    site.configure(
        &(cell("a", "url = 'dead'", &format!("{}, body = 'record'", receiver.destination())) + "allow_edit = true"),
    );
    let record = |payload| {
        format!(r#"{{ "id":"t-1", "x": 1.10, "payload" : "{payload}",  "dead_at": "2026-12-01T10:00:00Z" }}"#)
    };
    site.add("part", [record(r#"{\"n\":1}"#)]);
    fs::write(site.path("new.json"), r#"{"n":2}"#).unwrap();
    run(site.replay(&EDIT)).text();
    assert_eq!(receiver.received()[0].body, record(r#"{\"n\":2}"#));
}

#[tokio::test]
async fn an_edit_takes_an_admin_and_shows_a_viewer_nothing_that_is_masked() {
    let team = Team::new("[masking]\nfields = ['card']");
    let config = fs::read_to_string(team.site.path("dlqx.toml")).unwrap();
    team.site.configure(&config.replace("replay_through", "allow_edit = true\nreplay_through"));
    team.site.add("part", [task_with(1, json!({"payload": {"card": "4111", "n": 1}}))]);
    let server = team.serve();
    let [viewer, operator, admin] =
        ["viewer", "operator", "admin"].map(|group| server.with_token(team.issuer.token(group)));
    let request = json!({"query": query(json!({})), "payload": r#"{"card":"4111","n":2}"#});
    assert_eq!(operator.try_post("plans", request.clone()).await.0, 403);
    let plan = admin.post("plans", request).await;
    assert_eq!(operator.try_post("replays", json!({"plan_id": plan["plan_id"], "reason": "x"})).await.0, 403);

    admin.ended(&admin.confirm(&plan).await).await;
    let seen = Value::from(vec![viewer.get("replays").await, viewer.get("replays/R-1/events").await]).to_string();
    assert!(seen.contains("payload.edited") && !seen.contains("card"), "{seen}");
    assert!(admin.get("audit").await.to_string().contains("[-1-]{+2+}"));
    let reveal = admin.get("audit?limit=1").await[0].clone();
    assert_eq!((&reveal["action"], &reveal["detail"]), (&json!("task.revealed"), &json!(r#"{"edits_of":["R-1"]}"#)));
}
