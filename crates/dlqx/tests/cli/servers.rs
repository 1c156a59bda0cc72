//! Two servers on one PostgreSQL journal.

use std::process::Command;

use chrono::{TimeDelta, Utc};
use serde_json::json;

use crate::{
    crashes::assert_accounted_for,
    support::{
        Site, cell, eventually, postgres,
        receiver::Receiver,
        recent, run,
        server::{Server, outcome, query},
        task,
    },
};

fn signal(server: &Server, name: &str) {
    let id = server.process.lock().unwrap().0.id().to_string();
    assert!(Command::new("kill").args([name, &id]).status().unwrap().success());
}

/// The first server owns a replay of 400 tasks, whose second window is half sent.
async fn under_way() -> (Site, Receiver, [Server; 2]) {
    let receiver = Receiver::holding_after(150);
    let site = Site::with_journal(&receiver.destination(), Some(postgres::empty_journal()));
    site.add("part", (0..400).map(task));
    let servers = [Server::of(&site), Server::of(&site)];
    servers[0].confirm(&servers[1].preview(query(json!({}))).await).await;
    receiver.wait_for(151).await;
    assert_eq!(servers[1].get("replays/R-1").await["state"], "running");
    (site, receiver, servers)
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_replay_of_a_killed_server_is_taken_over() {
    let (site, receiver, [owner, other]) = under_way().await;
    drop(owner);
    receiver.release();
    assert_eq!(outcome(&other.ended(&json!({"id": "R-1"})).await), ("done", [400, 0, 0, 0]));
    assert!((50..=100).contains(&assert_accounted_for(&site, &receiver.received(), 400)));
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn the_replay_of_a_frozen_server_is_taken_over_and_it_changes_nothing_when_it_wakes() {
    let (site, receiver, [owner, other]) = under_way().await;
    signal(&owner, "-STOP");
    receiver.release();
    let ended = other.ended(&json!({"id": "R-1"})).await;
    signal(&owner, "-CONT");
    assert_eq!(owner.get("replays/R-1").await["ended_at"], ended["ended_at"]);
    // Shutting down waits for its runner.
    signal(&owner, "-TERM");
    owner.process.lock().unwrap().0.wait().unwrap();
    assert!(assert_accounted_for(&site, &receiver.received(), 400) <= 100);
    let audit = other.get("audit").await.to_string();
    assert_eq!([audit.matches("replay.taken_over").count(), audit.matches("replay.ended").count()], [1, 1]);
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn each_alert_fires_once_though_both_watch() {
    let hook = Receiver::accepting();
    let site = Site::with_journal("", Some(postgres::empty_journal()));
    site.configure(&format!(
        "{}[triage]\nlook_every = '20ms'\n[[webhooks]]\nurl = '{}'",
        cell("a", "url = 'dead'", ""),
        hook.url
    ));
    site.add("known", [recent("Known", 3000), recent("Known", 20)]);
    let servers = [Server::of(&site), Server::of(&site)];
    let lately = query(json!({"from": Utc::now() - TimeDelta::days(1), "to": Utc::now()}));
    eventually(async || servers[1].post("counts", lately.clone()).await["watching_since"].is_string().then_some(()))
        .await;

    site.add("flood", (0..80).map(|_| recent("Known", 0)));
    hook.wait_for(1).await;
    for (number, name) in ["One", "Two", "Three", "Four", "Last"].into_iter().enumerate() {
        site.add(name, [recent(name, 0)]);
        hook.wait_for(number + 2).await;
    }
    let texts = Vec::from_iter(hook.received().iter().map(|one| String::from_utf8_lossy(&one.body).into_owned()));
    assert!(texts.len() == 6 && texts[0].contains("spike") && texts[5].contains("Last"), "{texts:#?}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_audit_is_append_only_and_a_refused_login_hides_its_password() {
    let url = postgres::empty_journal();
    let receiver = Receiver::accepting();
    let site = Site::with_journal(&receiver.destination(), Some(url.clone()));
    site.add("part", [task(0)]);
    run(site.replay(&[])).text();
    for statement in ["DELETE FROM audit_events", "UPDATE audit_events SET actor = 'x'", "TRUNCATE audit_events"] {
        assert!(postgres::execute(&url, statement.into()).unwrap_err().contains("append-only"));
    }
    let stranger = Site::with_journal("", Some(url.replace("dlqx@", "nobody:hunter2@")));
    let ran = run(stranger.dlqx(&["history", "--config", "dlqx.toml"]));
    assert!(
        !ran.succeeded && ran.err.contains("\"nobody\" does not exist") && !ran.err.contains("hunter2"),
        "{}",
        ran.err
    );
}
