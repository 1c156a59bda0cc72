//! What holds for every framework.

use std::process::Stdio;

use chrono::{DateTime, NaiveDateTime, Utc};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::shop::{Framework, Shop};
use crate::support::{
    Process, eventually, run,
    server::{Server, query},
    sorted,
};

macro_rules! for_each_framework {
    ($($module:ident: $framework:ident,)*) => {$(
        mod $module {
            use super::Framework::$framework;

            #[tokio::test]
            #[ignore = "needs the job frameworks"]
            async fn from_the_url_to_the_outcome() {
                super::from_the_url_to_the_outcome($framework).await;
            }

            #[tokio::test]
            #[ignore = "needs the job frameworks"]
            async fn our_retry_is_its_own() {
                super::our_retry_is_its_own($framework).await;
            }

            #[tokio::test]
            #[ignore = "needs the job frameworks"]
            async fn only_the_previewed_death_is_retried() {
                super::only_the_previewed_death_is_retried($framework).await;
            }

            #[tokio::test]
            #[ignore = "needs the job frameworks"]
            async fn a_transform_mends_the_arguments() {
                super::a_transform_mends_the_arguments($framework).await;
            }

            #[tokio::test]
            #[ignore = "needs the job frameworks"]
            async fn twenty_kills_run_each_job_once() {
                super::twenty_kills_run_each_job_once($framework).await;
            }
        }
    )*};
}

for_each_framework! {
    bullmq_5: BullMq5,
    bullmq_6: BullMq6,
    sidekiq: Sidekiq,
    river: River,
    oban: Oban,
    pg_boss: PgBoss,
}

async fn from_the_url_to_the_outcome(framework: Framework) {
    let shop = Shop::with_dead(framework, 12).await;
    let untouched = shop.dump();
    let queue = shop.run("queues", &["--json"]).json();
    assert_eq!((&queue["depth"], &queue["origins"]), (&json!(12), &json!(["billing"])), "{queue}");
    assert!(queue["oldest"].is_string() && queue["retention"].to_string().contains("kept"), "{queue}");
    assert_eq!(shop.patterns(), [8, 4]);

    let task = shop.task_of(3);
    let attempts = if framework == Framework::Sidekiq { 1 } else { 2 };
    assert_eq!((&task["attempts"], &task["task_group"]), (&json!(attempts), &json!("billing")), "{task}");
    assert!(task["payload"].to_string().contains(shop.account()), "{task}");
    assert!(task["stack"].as_str().unwrap().contains('\n') && task["error_type"] != "", "{task}");
    let keeps_each_error = !matches!(framework, Framework::Sidekiq | Framework::PgBoss);
    assert_eq!(task["earlier_attempts"][0]["error"].to_string().contains("no exponent"), keeps_each_error, "{task}");
    shop.run("dismiss", &["--task", &shop.id_of(0), "--yes", "--reason", "a test order", "--accept", "strategy"])
        .text();
    assert_eq!(shop.dump(), untouched);

    let _worker = shop.work();
    let halted = run(shop.replay(&["--text", "exponent", "--canary", "1", "--watch", "1h"]));
    let halted: Value = serde_json::from_str(&halted.fails_with(&["R-2 is halted"])).unwrap();
    assert_eq!((&halted["sent"], &halted["died_again_same"]), (&json!(1), &json!(1)), "{halted}");

    shop.fix_the_gateway();
    let shows_success = framework != Framework::Sidekiq;
    let watch = if shows_success { "1h" } else { "2s" };
    let replay = run(shop.replay(&["--text", "timed out", "--canary", "3", "--watch", watch])).json();
    assert_eq!(replay["note"].to_string().contains("3 of 3 succeeded"), shows_success, "{replay}");
    eventually(async || (shop.charged() == [1, 2, 4, 5, 7, 8, 10, 11]).then_some(())).await;
    let outcome = if shows_success { "8 of 8 sent, 8 succeeded" } else { "8 of 8 sent, 8 not seen again" };
    eventually(async || shop.run("history", &[]).text().contains(outcome).then_some(())).await;

    // The deaths that were retried are gone from the store, and still counted and shown.
    assert_eq!((shop.dead(), shop.patterns()), (4, vec![8, 5]));
    let retried = shop.task_of(1);
    assert!(retried["status"] == "replayed" && retried["payload"].to_string().contains(shop.account()), "{retried}");
    assert_eq!(shop.run("tasks", &["--json", "--status", "died-again"]).json_lines().len(), 1);
}

async fn our_retry_is_its_own(framework: Framework) {
    compare_retries(&Shop::with_dead(framework, 5).await, &[1, 2, 4]);
}

/// Retries these orders through us, and in a twin of the store through the framework.
pub fn compare_retries(ours: &Shop, orders: &[u64]) {
    let theirs = ours.twin();
    let before = ours.dump();
    for order in orders {
        let id = ours.id_of(*order);
        theirs.tell(&["retry", &id]);
        assert_eq!(run(ours.replay(&["--task", &id, "--accept", "framework"])).json()["sent"], 1);
    }
    let [ours, theirs] = [ours, &theirs].map(|shop| with_new_times_rounded(&shop.dump(), &before));
    assert_eq!(ours, theirs);
    assert_ne!(ours, before.to_string());
}

/// Each time that `before` lacks becomes the number of days from now.
fn with_new_times_rounded(dump: &Value, before: &Value) -> String {
    let before = before.to_string();
    let time = Regex::new(r"(\d{4}-\d\d-\d\dT[\d:.]+)|(\d{10})\.\d+").unwrap();
    let rounded = |found: &Captures| {
        let at = match found.get(1) {
            _ if before.contains(&found[0]) => return found[0].to_owned(),
            Some(text) => text.as_str().parse::<NaiveDateTime>().unwrap().and_utc(),
            None => DateTime::from_timestamp_secs(found[2].parse().unwrap()).unwrap(),
        };
        format!("in {} days", ((at - Utc::now()).num_hours() + 12) / 24)
    };
    time.replace_all(&dump.to_string(), rounded).into_owned()
}

async fn only_the_previewed_death_is_retried(framework: Framework) {
    let shop = Shop::with_dead(framework, 5).await;
    let [dies_again, is_running] = [1, 2].map(|order| shop.id_of(order));
    let server = Server::start(shop.dlqx("open", &["--no-browser"]));
    let cells = server.get("setup").await["environments"][0]["cells"].clone();
    let ever =
        json!({"environment": "local", "cells": cells, "from": "2020-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"});
    let plan = server.preview(query(ever)).await;
    assert_eq!(plan["to_send"], 5);

    shop.tell(&["retry", &dies_again]);
    shop.work_until_dead(5).await;
    shop.tell(&["retry", &is_running]);
    let replay = server.confirm_with(&plan, json!({"accept": ["still-failing", "permanent", "strategy"]})).await;
    let replay = server.ended(&replay).await;
    assert_eq!((&replay["sent"], &replay["skipped"], shop.dead()), (&json!(3), &json!(2), 1), "{replay}");
    let skipped = server.get("replays/R-1/tasks?outcome=skipped").await;
    let mut expected = [dies_again, is_running];
    expected.sort();
    assert_eq!(sorted(skipped.as_array().unwrap(), "task_id"), expected);
}

async fn twenty_kills_run_each_job_once(framework: Framework) {
    let shop = Shop::with_dead(framework, 90).await;
    let resume = || shop.dlqx("replay", &["--resume", "R-1", "--json"]);
    for life in 0..20 {
        let mut command = if life == 0 { shop.replay(&["--text", "timed out", "--rate", "5"]) } else { resume() };
        let dead = shop.dead();
        let _runner = Process(command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        // As soon as a job has moved, which is before the journal knows.
        eventually(async || (shop.dead() < dead).then_some(())).await;
    }
    let replay = run(resume()).json();
    assert_eq!((&replay["sent"], &replay["possibly_duplicated"]), (&json!(60), &json!(0)), "{replay}");

    shop.fix_the_gateway();
    let _worker = shop.work();
    eventually(async || (shop.charged().len() >= 60).then_some(())).await;
    assert_eq!((shop.dead(), shop.patterns()), (30, vec![60, 30]));
    assert_eq!(shop.charged(), Vec::from_iter((0..90).filter(|order| order % 3 != 0)));
}

async fn a_transform_mends_the_arguments(framework: Framework) {
    let shop = Shop::with_dead(framework, 4).await;
    shop.site.configure(&(shop.run("init", &[]).text() + "allow_edit = true\n"));
    let configured =
        |arguments: &[&str]| run(shop.site.dlqx(&[arguments, &["--config", "dlqx.toml", "--json"]].concat()));
    let replay =
        ["replay", "--yes", "--reason", "fixed", "--accept", "still-failing,permanent,strategy", "--transform"];
    let other_shape = if framework == Framework::Sidekiq { ".[0]" } else { "[.]" };
    assert_eq!(configured(&[&replay[..], &[other_shape]].concat()).json()["transformed"]["failed"], 4);

    let order = if framework == Framework::Sidekiq { ".[0].order" } else { ".order" };
    let program = format!("{order} |= if . % 3 == 0 then . + 100 else . end");
    let done = configured(&[&replay[..], &[&program]].concat()).json();
    assert_eq!((&done["sent"], &done["plan"]["transformed"]["changed"]), (&json!(4), &json!(2)), "{done}");
    shop.fix_the_gateway();
    let _worker = shop.work();
    eventually(async || (shop.charged() == [1, 2, 100, 103]).then_some(())).await;
    let kept = configured(&["count", "--by", &format!("payload{}", order.replace(".[", "["))]).json_lines();
    assert_eq!(sorted(&kept, "value"), ["0", "1", "2", "3"]);
}
