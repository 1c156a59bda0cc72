use std::{collections::HashMap, process::Stdio};

use serde_json::json;

use crate::support::{
    Process, Site, cell,
    receiver::{Receiver, ids},
    run,
    server::{Server, outcome, query},
    task,
};

/// 250 tasks, whose replay was killed with its second window of 100 half sent.
async fn killed() -> (Site, Receiver) {
    let receiver = Receiver::holding_after(150);
    let site = Site::new(&receiver.destination());
    site.add("part", (0..250).map(task));
    let process = Process(site.replay(&[]).stderr(Stdio::null()).spawn().unwrap());
    receiver.wait_for(151).await;
    run(resume(&site)).fails_with(&["still running"]);
    drop(process);
    receiver.release();
    assert_eq!(outcome(&site.history()[0]), ("interrupted", [100, 0, 100, 0]));
    (site, receiver)
}

fn resume(site: &Site) -> std::process::Command {
    site.dlqx(&["replay", "--config", "dlqx.toml", "--resume", "R-1", "--json"])
}

/// Every task arrived; those that arrived twice carried one key both times. Returns those.
fn duplicates(receiver: &Receiver) -> Vec<String> {
    let mut keys: HashMap<String, Vec<String>> = HashMap::new();
    for request in receiver.received() {
        keys.entry(request.task_id().into()).or_default().push(request.header("idempotency-key").into());
    }
    assert!(ids(0..250).iter().all(|id| keys[id].iter().all(|key| *key == keys[id][0])));
    keys.into_iter().filter(|(_, keys)| keys.len() > 1).map(|(id, _)| id).collect()
}

#[tokio::test]
async fn a_killed_replay_resumes_loses_nothing_and_names_its_doubtful_tasks() {
    let (site, receiver) = killed().await;
    let resumed = run(resume(&site));
    let twice = duplicates(&receiver);
    let named = resumed.err.lines().find_map(|line| line.split_once(" in a: Sent, possibly twice")).unwrap().0;
    assert!(twice.len() >= 50 && twice.iter().all(|id| named.split(", ").any(|name| name == id)));
    let replay = resumed.json();
    assert_eq!((outcome(&replay), &replay["possibly_duplicated"]), (("done", [250, 0, 0, 0]), &json!(100)));
}

#[tokio::test]
async fn a_server_resumes_it_on_start() {
    let (site, receiver) = killed().await;
    assert_eq!(outcome(&Server::of(&site).ended(&json!({"id": "R-1"})).await), ("done", [250, 0, 0, 0]));
    assert!(duplicates(&receiver).len() <= 100);
}

#[tokio::test]
async fn it_is_never_resumed_to_another_destination_and_cancelling_keeps_the_doubt() {
    let ((site, _), elsewhere) = (killed().await, Receiver::accepting());
    site.configure(&cell("a", "url = 'dead'", &elsewhere.destination()));
    run(resume(&site)).fails_with(&["destination of a has changed"]);

    let server = Server::of(&site);
    let cancelled = run(site.dlqx(&["replay", "--config", "dlqx.toml", "--cancel", "R-1", "--json"])).json();
    assert_eq!(outcome(&cancelled), ("cancelled", [100, 0, 100, 50]));
    assert_eq!((&server.preview(query(json!({}))).await["to_send"], elsewhere.received().len()), (&json!(150), 0));
}
