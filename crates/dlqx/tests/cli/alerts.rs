use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use chrono::{TimeDelta, Utc};
use serde_json::{Value, json};

use crate::support::{
    Site, cell, eventually,
    receiver::Receiver,
    recent, run,
    server::{Server, query},
    task,
};

fn site_with(webhooks: &str) -> Site {
    let site = Site::new("");
    site.configure(&format!("{}[triage]\nlook_every = '100ms'\n{webhooks}", cell("a", "url = 'dead'", "")));
    site.add("known", [recent("Known", 3000), recent("Known", 20)]);
    site
}

fn webhook(receiver: &Receiver, more: &str) -> String {
    format!("[[webhooks]]\nurl = '{}/hook'\n{more}\n", receiver.url)
}

fn lately() -> Value {
    query(json!({"from": Utc::now() - TimeDelta::days(1), "to": Utc::now()}))
}

async fn watching(site: &Site) -> Server {
    let server = Server::of(site);
    eventually(async || server.post("counts", lately()).await["watching_since"].is_string().then_some(())).await;
    server
}

async fn bodies(receiver: &Receiver, count: usize) -> Vec<Value> {
    receiver.wait_for(count).await;
    receiver.received().iter().map(|request| serde_json::from_slice(&request.body).unwrap()).collect()
}

fn kinds(bodies: &[Value]) -> Vec<&str> {
    bodies.iter().map(|body| body["kind"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn each_alert_fires_once_also_across_restarts() {
    let hook = Receiver::accepting();
    let site = site_with(&webhook(&hook, ""));
    let server = watching(&site).await;
    site.add("new", [recent("Novel", 0)]);
    let new = bodies(&hook, 1).await.remove(0);
    assert!(new["text"].as_str().unwrap().starts_with("Novel timed out"), "{new}");
    let link = new["url"].as_str().unwrap();
    assert!(
        link.starts_with(&format!("{}tasks?env=prod&cells=a&", server.url))
            && link.ends_with(new["pattern"].as_str().unwrap())
    );

    server.post("triage/entries", json!({"query": lately(), "pattern": new["pattern"], "action": "resolve"})).await;
    site.add("back", [recent("Novel", 0)]);
    hook.wait_for(2).await;
    site.add("flood", (0..80).map(|_| recent("Known", 0)));
    hook.wait_for(3).await;
    stop(server);

    // All three go on while it is down, and a fourth thing happens.
    site.add("more", (0..80).flat_map(|_| [recent("Known", 0), recent("Novel", 0)]).chain([recent("Later", 0)]));
    let server = Server::of(&site);
    hook.wait_for(4).await;
    site.add("last", [recent("Last", 0)]);
    let all = bodies(&hook, 5).await;
    assert_eq!(kinds(&all), ["new_pattern", "regression", "spike", "new_pattern", "new_pattern"]);
    assert!(all[4]["text"].as_str().unwrap().starts_with("Last"));
    assert_eq!(server.get("alerts?after=3").await["alerts"].as_array().unwrap().len(), 2);
}

/// With SIGTERM, as a deployment does.
fn stop(server: Server) {
    let mut process = server.process.lock().unwrap();
    assert!(std::process::Command::new("kill").arg(process.0.id().to_string()).status().unwrap().success());
    process.0.wait().unwrap();
}

#[tokio::test]
async fn a_muted_pattern_makes_no_spike_and_a_flood_of_patterns_is_summed_up() {
    let hook = Receiver::accepting();
    let site = site_with(&webhook(&hook, ""));
    let server = watching(&site).await;
    let pattern = server.post("counts", lately()).await["patterns"][0]["id"].clone();
    let until = Utc::now() + TimeDelta::hours(1);
    server
        .post("triage/entries", json!({"query": lately(), "pattern": pattern, "action": "mute", "until": until}))
        .await;
    // A look that began before the mute has ended once this one has.
    server.post("triage", lately()).await;
    site.add(
        "flood",
        (0..200).map(|_| recent("Known", 0)).chain((0..30).map(|number| recent(&format!("E{number}"), 1))),
    );
    hook.wait_for(6).await;
    site.add("last", [recent("Last", 0)]);
    let all = bodies(&hook, 7).await;
    assert_eq!((kinds(&all), &all[5]["title"]), (vec!["new_pattern"; 7], &json!("25 more new patterns in a of prod")));
}

#[tokio::test]
async fn slack_gets_no_markup_from_a_task_and_is_tried_again() {
    let attempts = AtomicUsize::new(0);
    let slack =
        Receiver::answering(move |_| (if attempts.fetch_add(1, SeqCst) == 0 { 503 } else { 200 }, String::new()));
    let site = site_with(&webhook(&slack, "format = 'slack'"));
    let _server = watching(&site).await;
    site.add("new", [recent("<!channel> & *co*", 0)]);
    let both = bodies(&slack, 2).await;
    assert_eq!((&both[0], &both[0]["text"]), (&both[1], &json!("New pattern in a of prod")));
    let text = &both[0]["blocks"][1]["text"];
    assert!(
        text["type"] == "plain_text" && text["text"].as_str().unwrap().starts_with("&lt;!channel&gt; &amp; *co*"),
        "{text}"
    );
}

#[tokio::test]
async fn a_halt_on_the_command_line_is_told_by_the_server_to_whoever_asked_for_halts() {
    let hook = Receiver::accepting();
    let site = Site::new("");
    let worker = site.worker(|_| Some(json!({})));
    let source = "url = 'dead', delivery_lag = '0s'";
    site.configure(&(cell("a", source, &worker.destination()) + &webhook(&hook, "on = ['replay_halted']")));
    site.add("part", (0..30).map(task));
    stop(watching(&site).await);
    site.add("new", [recent("Novel", 0)]);
    run(site.dlqx(&["triage", "--config", "dlqx.toml", "--env", "prod", "--cell", "a"])).text();
    run(site.replay(&["--canary", "10", "--watch", "1s"])).fails_with(&["R-1"]);

    let _server = Server::of(&site);
    let halt = bodies(&hook, 1).await.remove(0);
    assert_eq!(halt["title"], "Replay R-1 halted in prod, with 10 of 30 sent");
    assert!(halt["url"].as_str().unwrap().ends_with("/history?reason=R-1"));
}

#[tokio::test]
async fn a_pattern_that_was_known_or_muted_under_its_p1_id_is_no_news() {
    let hook = Receiver::accepting();
    let site = site_with(&webhook(&hook, ""));
    site.add("timeouts", [recent("TimeoutError", 3000)]);
    let in_cell = ["triage", "--json", "--config", "dlqx.toml", "--env", "prod", "--cell", "a"];
    run(site.dlqx(&[&in_cell[..], &["--pattern", "p1-9747c5c1ee94", "--mute", "1h"]].concat())).json();
    assert_eq!(run(site.dlqx(&in_cell)).json()["error_type"], "Known");
    run(site.dlqx(&[&in_cell[..], &["--pattern", "p1-9747c5c1ee94", "--reopen"]].concat())).json();
    site.execute_in_journal("DELETE FROM triage_entries").await;
    site.execute_in_journal("UPDATE sightings SET pattern = 'p1-9747c5c1ee94' WHERE first_seen = last_seen").await;

    site.add("later", [recent("TimeoutError", 0), recent("Novel", 0)]);
    let server = watching(&site).await;
    assert!(bodies(&hook, 1).await[0]["text"].as_str().unwrap().contains("Novel"));
    assert_eq!(server.get("alerts").await.to_string().matches("new_pattern").count(), 1);
}
