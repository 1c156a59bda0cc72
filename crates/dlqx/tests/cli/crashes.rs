use std::{
    collections::{HashMap, HashSet},
    process::{Command, Stdio},
    sync::{
        Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use rand::{RngExt, SeedableRng, rngs::SmallRng};

use serde_json::json;

use crate::support::{
    Process, Site, cell,
    receiver::{Received, Receiver, ids},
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

fn resume(site: &Site) -> Command {
    site.steer("--resume", "R-1")
}

/// Every task arrived, each duplicate under its first key and named as one, and the history says the same.
pub fn assert_accounted_for(site: &Site, received: &[Received], tasks: usize) -> usize {
    let mut keys: HashMap<&str, Vec<&str>> = HashMap::new();
    for request in received.iter() {
        keys.entry(request.task_id()).or_default().push(request.header("idempotency-key"));
    }
    assert!(keys.len() == tasks && ids(0..tasks).iter().all(|id| keys[&**id].iter().all(|key| *key == keys[&**id][0])));

    let listing = ["history", "--config", "dlqx.toml", "--replay", "R-1", "--outcome", "possibly-duplicated", "--json"];
    let named = run(site.dlqx(&listing)).json_lines();
    let named: HashSet<_> = named.iter().map(|task| task["task_id"].as_str().unwrap()).collect();
    keys.retain(|_, keys| keys.len() > 1);
    assert!(keys.keys().all(|id| named.contains(id)));
    let replay = site.history().remove(0);
    assert_eq!(
        (outcome(&replay), &replay["possibly_duplicated"]),
        (("done", [tasks as u64, 0, 0, 0]), &json!(named.len()))
    );
    keys.len()
}

#[tokio::test]
async fn a_killed_replay_resumes_loses_nothing_and_names_its_doubtful_tasks() {
    let (site, receiver) = killed().await;
    assert!(run(resume(&site)).err.contains("t-149, t-150"));
    assert!(assert_accounted_for(&site, &receiver.received(), 250) >= 50);
    assert_eq!(site.history()[0]["possibly_duplicated"], 100);
}

#[tokio::test]
async fn a_server_resumes_it_on_start() {
    let (site, receiver) = killed().await;
    assert_eq!(outcome(&Server::of(&site).ended(&json!({"id": "R-1"})).await), ("done", [250, 0, 0, 0]));
    assert!(assert_accounted_for(&site, &receiver.received(), 250) <= 100);
}

#[tokio::test]
async fn it_is_never_resumed_to_another_destination_and_cancelling_keeps_the_doubt() {
    let (site, _) = killed().await;
    let elsewhere = Receiver::accepting();
    site.configure(&cell("a", "url = 'dead'", &elsewhere.destination()));
    run(resume(&site)).fails_with(&["destination of a has changed"]);

    let server = Server::of(&site);
    let cancelled = run(site.dlqx(&["replay", "--config", "dlqx.toml", "--cancel", "R-1", "--json"])).json();
    assert_eq!(outcome(&cancelled), ("cancelled", [100, 0, 100, 50]));
    assert_eq!((&server.preview(query(json!({}))).await["to_send"], elsewhere.received().len()), (&json!(150), 0));
}

fn site_with(tasks: usize, destination: &str) -> Site {
    let site = Site::new(destination);
    site.add("part", (0..tasks).map(task));
    site
}

#[tokio::test]
async fn twenty_kills_of_a_large_replay_lose_nothing_and_hide_no_duplicate() {
    let receiver = Receiver::accepting();
    let site = site_with(20_000, &receiver.destination());
    let mut random = SmallRng::seed_from_u64(4);
    for kill in 0..20 {
        let mut command = if kill == 0 { site.replay(&[]) } else { resume(&site) };
        let process = Process(command.stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
        let point = (kill * 900 + random.random_range(1..900)).max(receiver.received().len() + 1);
        receiver.wait_for(point).await;
        drop(process);

        let history = site.history();
        let (state, [sent, _, in_doubt, _]) = outcome(&history[0]);
        let arrived = HashSet::<_>::from_iter(receiver.task_ids()).len() as u64;
        assert!(
            state == "interrupted" && (sent..=sent + in_doubt).contains(&arrived),
            "{sent} + {in_doubt}, {arrived}"
        );
    }
    run(resume(&site)).text();
    assert!((1..=2000).contains(&assert_accounted_for(&site, &receiver.received(), 20_000)));
}

#[tokio::test]
async fn a_destination_that_times_out_halts_the_replay_with_its_tasks_in_doubt() {
    let receiver = Receiver::holding_after(150);
    let site = site_with(500, &format!("{}, timeout = '1s'", receiver.destination()));
    run(site.replay(&[])).fails_with(&["sends failed (", "R-1 is halted"]);
    let history = site.history();
    let (_, [sent, failed, in_doubt, _]) = outcome(&history[0]);
    let arrived = HashSet::<_>::from_iter(receiver.task_ids()).len() as u64;
    assert!(in_doubt > 0 && sent + failed + in_doubt <= 200 && (sent..=sent + in_doubt).contains(&arrived));

    receiver.release();
    run(resume(&site)).text();
    assert!(assert_accounted_for(&site, &receiver.received(), 500) > 0);
}

#[test]
fn a_destination_that_throttles_gets_every_task_once() {
    let requests = AtomicUsize::new(0);
    let taken = std::sync::Arc::new(Mutex::new(Vec::new()));
    let noted = taken.clone();
    let receiver = Receiver::answering(move |request| match requests.fetch_add(1, SeqCst) % 3 {
        0 => (429, String::new()),
        _ => (noted.lock().unwrap().push(request.clone()), (200, String::new())).1,
    });
    let site = site_with(300, &receiver.destination());
    run(site.replay(&[])).text();
    assert_eq!(assert_accounted_for(&site, &taken.lock().unwrap(), 300), 0);
}

#[tokio::test]
async fn a_destination_that_goes_away_halts_the_replay_until_it_is_back() {
    let receiver = Receiver::holding_after(150);
    let site = site_with(500, &receiver.destination());
    let server = Server::of(&site);
    server.confirm(&server.preview(query(json!({}))).await).await;
    receiver.wait_for(151).await;
    receiver.go_away();
    let halted = server.until(|replay| replay["state"] == "halted").await;
    assert!(halted["note"].as_str().unwrap().contains("Cannot connect"), "{halted}");

    let back = Receiver::at(receiver.url.trim_start_matches("http://"), |_| (200, String::new()));
    server.ended(&server.post("replays/R-1/resume", json!(null)).await).await;
    assert_accounted_for(&site, &[receiver.received(), back.received()].concat(), 500);
}

/// A limit on the size of files stands in for a full disk, and binds root too.
#[cfg(unix)]
#[tokio::test]
async fn nothing_is_sent_that_the_journal_could_not_record() {
    let receiver = Receiver::holding_after(0);
    let site = Site::with_journal(&receiver.destination(), None);
    site.add("part", (0..5000).map(task));
    let process = Process(site.replay(&[]).stderr(Stdio::null()).spawn().unwrap());
    receiver.wait_for(1).await;
    drop(process);
    receiver.release();
    // Closing the journal empties its log, which then has room for a few windows.
    site.history();
    let log_blocks = std::fs::metadata(site.path("journal.db-wal")).map_or(0, |file| file.len() / 512);

    let dlqx = resume(&site);
    let mut limited = Command::new("/bin/sh");
    limited.arg("-c").arg(format!(r#"trap '' XFSZ; ulimit -f {}; exec "$@""#, log_blocks + 600)).arg("sh");
    limited.arg(dlqx.get_program()).args(dlqx.get_args()).current_dir(site.path(""));
    run(limited).fails_with(&["The journal failed"]);
    let history = site.history();
    let (state, [sent, _, in_doubt, _]) = outcome(&history[0]);
    let arrived = HashSet::<_>::from_iter(receiver.task_ids()).len() as u64;
    assert!(
        state == "interrupted" && (1..4900).contains(&sent) && arrived <= sent + in_doubt,
        "{sent} + {in_doubt}, {arrived}"
    );

    run(resume(&site)).text();
    assert_accounted_for(&site, &receiver.received(), 5000);
}
