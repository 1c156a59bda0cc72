//! What is particular to Redis, BullMQ and Sidekiq.

use std::process::Stdio;

use chrono::Utc;
use serde_json::{Value, json};

use super::{
    conformance::compare_retries,
    shop::{Framework, Shop, node},
};
use crate::support::{
    Process, Site, eventually,
    redis::{self, Redis, ask, ask_on, connect, free_port},
    run,
    server::{Server, query},
    services, sorted,
};

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn a_flows_child_in_a_paused_queue_is_retried_as_bullmq_does_after_a_caution() {
    for framework in [Framework::BullMq5, Framework::BullMq6] {
        let shop = Shop::new(framework);
        shop.tell(&["send-flow"]);
        shop.work_until_dead(1).await;
        shop.tell(&["pause"]);
        run(shop.replay(&[])).fails_with(&["1 job: part of a flow", "--accept framework"]);
        compare_retries(&shop, &[1]);
    }
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn a_canary_waits_while_no_worker_runs_its_jobs() {
    for framework in [Framework::BullMq6, Framework::Sidekiq] {
        let shop = Shop::with_dead(framework, 3).await;
        let _runner = undecided_canary(&shop, "0s").await;
        assert_eq!(shop.dead(), 1);
    }
}

/// Of two jobs.
async fn undecided_canary(shop: &Shop, watch: &str) -> Process {
    let runner = Process(shop.replay(&["--canary", "2", "--watch", watch]).stderr(Stdio::null()).spawn().unwrap());
    let is_undecided = || shop.run("history", &["--json"]).text().contains("2 of its jobs still wait");
    eventually(async || is_undecided().then_some(())).await;
    runner
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn sidekiq_jobs_that_fail_into_their_retries_do_not_pass_a_canary() {
    let shop = Shop::new(Framework::Sidekiq);
    for order in 0..3 {
        let killed = json!({
            "jid": format!("j-{order}"), "class": "Charge", "args": [{"order": order}], "queue": "billing", "retry": 20,
            "retry_count": 10, "error_class": "Oops",
        });
        ask::<()>(&shop.url, &["ZADD", "dead", "1796119200", &killed.to_string()]);
    }
    let _worker = shop.work();
    eventually(async || ask::<bool>(&shop.url, &["EXISTS", "processes"]).then_some(())).await;
    let _runner = undecided_canary(&shop, "5s").await;
    assert_eq!([shop.dead(), ask(&shop.url, &["ZCARD", "retry"])], [1, 2]);
}

#[test]
#[ignore = "needs the job frameworks"]
fn a_queue_under_a_nested_prefix_is_found_and_a_url_is_not_narrowed_silently() {
    let shop = Shop::new(Framework::BullMq6);
    for prefix in ["bull", "bull:billing"] {
        let mut send = shop.worker(&["send", "1"]);
        send.env("PREFIX", prefix);
        run(send).text();
    }
    assert_eq!(sorted(&shop.run("queues", &["--json"]).json_lines(), "name"), ["billing", "bull-billing-billing"]);
    run(shop.site.dlqx(&["summary", &format!("{}?queue=billing", shop.url)])).fails_with(&["choose with --cell"]);
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn a_login_that_may_only_read_investigates_over_tls_under_any_prefix_and_loses_no_job() {
    let folder = services("certificates");
    let [authority, certificate, key] =
        ["ca.pem", "localhost.pem", "localhost.key"].map(|name| format!("{folder}/{name}"));
    let port = free_port().to_string();
    let tls =
        ["--tls-port", &port, "--tls-cert-file", &certificate, "--tls-key-file", &key, "--tls-auth-clients", "no"];
    let server = Redis::start(&tls);
    let mut shop = Shop { framework: Framework::BullMq6, url: server.url(5), site: Site::new(""), redis: None };
    let worker = |arguments| {
        let mut worker = shop.worker(arguments);
        worker.env("PREFIX", "{shop}:eu");
        worker
    };
    run(worker(&["send", "3"])).text();
    let working = Process(worker(&["work"]).spawn().unwrap());
    eventually(async || (ask::<u64>(&shop.url, &["ZCARD", "{shop}:eu:billing:failed"]) == 3).then_some(())).await;
    drop(working);
    let untouched = shop.dump();

    ask::<()>(&shop.url, &["ACL", "SETUSER", "oncall", "on", ">s3cret", "~*", "+@read", "+select", "-keys"]);
    shop.url = format!("rediss://oncall:s3cret@localhost:{port}/5");
    shop.run("queues", &[]).fails_with(&["cannot be reached", "certificate"]);
    let trusting = |mut command: std::process::Command| {
        command.env("SSL_CERT_FILE", &authority);
        run(command)
    };
    assert_eq!(trusting(shop.dlqx("queues", &["--json"])).json()["name"], "{shop}-eu-billing");
    assert_eq!(trusting(shop.dlqx("summary", &["--json"])).json()["total"], 3);
    // The second may take a job out of its set, but may not put it into a list.
    for rights in [&["+ping"][..], &["+eval", "+@sortedset", "+@hash"]] {
        ask::<()>(&server.url(5), &[&["ACL", "SETUSER", "oncall"], rights].concat());
        trusting(shop.replay(&[])).fails_with(&["A retry needs +eval and +@write"]);
        let refused = trusting(shop.replay(&["--text", "order 1", "--accept", "destination"]));
        let refused: Value = serde_json::from_str(&refused.out).unwrap();
        assert_eq!((&refused["failed"], redis::dump(&server.url(5))), (&json!(1), untouched.clone()), "{refused}");
    }

    let section =
        format!("[[discover]]\nenvironment = 'prod'\nurl = '{}'\ntls = {{ ca_file = '{authority}' }}\n", shop.url);
    shop.site.configure(&section);
    assert_eq!(run(shop.site.dlqx(&["summary", "--config", "dlqx.toml", "--json"])).json()["total"], 3);
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn a_generated_configuration_masks_what_was_kept_of_a_retried_job() {
    let shop = Shop::with_dead(Framework::BullMq5, 2).await;
    let generated = shop.run("init", &["--env", "prod"]).text();
    shop.site.configure(&format!("{generated}[masking]\npaths = ['/account']\n"));
    let configured = |arguments: &[&str]| run(shop.site.dlqx(&[arguments, &["--config", "dlqx.toml"]].concat()));
    let replay = ["replay", "--yes", "--reason", "fixed", "--accept", "still-failing,permanent,strategy"];
    configured(&replay).text();
    let tasks = configured(&["tasks", "--json"]).text();
    assert_eq!((shop.dead(), tasks.matches("••••").count(), tasks.contains(shop.account())), (0, 2, false), "{tasks}");
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn bull_and_an_unknown_bullmq_are_read_and_never_written_to() {
    let bull = Shop::new(Framework::BullMq6);
    let mut worker = node("bull.js");
    worker.env("STORE", &bull.url);
    run(worker).text();
    let future = Shop::with_dead(Framework::BullMq6, 1).await;
    ask::<()>(&future.url, &["HSET", "bull:billing:meta", "version", "bullmq:7.0.0"]);
    for shop in [bull, future] {
        let untouched = shop.dump();
        assert_eq!(shop.task_of(0)["error_type"], "RangeError");
        run(shop.replay(&[])).fails_with(&["only BullMQ 5 and 6 are retried"]);
        run(shop.replay(&["--accept", "destination"])).fails_with(&[]);
        assert_eq!(shop.dump(), untouched);
    }
}

#[test]
#[ignore = "needs the job frameworks"]
fn jobs_of_sidekiq_7_and_8_keep_their_bytes_and_their_unit_of_time() {
    let shop = Shop::new(Framework::Sidekiq);
    let now = Utc::now().timestamp();
    let job = |jid: &str, time: String, more: &str| {
        format!(
            r#"{{"retry":2,"queue":"mail","class":"Sidekiq::ActiveJob::Wrapper","wrapped":"MailJob","args":[{{"n":184467440737095516151,"p":1.10}}],"jid":"{jid}","created_at":{time},"enqueued_at":{time},"error_message":"no","error_class":"Net::OpenTimeout","failed_at":{time},"retry_count":2,"retried_at":{time}{more}}}"#
        )
    };
    let jobs = [job("seven", "1796119200.25".into(), r#","bid":"b-1""#), job("eight", "1796119200250".into(), "")];
    for (member, age) in jobs.iter().map(String::as_str).chain(["{\"jid\": cut off"]).zip([30, 20, 10]) {
        ask::<()>(&shop.url, &["ZADD", "app:dead", &(now - age).to_string(), member]);
    }
    let listed = shop.run("tasks", &["--json"]);
    assert!(listed.err.contains("is not a job: it is not a JSON object"), "{}", listed.err);
    let tasks = listed.json_lines();
    assert_eq!([sorted(&tasks, "event"), sorted(&tasks, "attempts")], [["MailJob"; 2], ["3"; 2]]);

    run(shop.replay(&[])).fails_with(&["1 job: part of a batch"]);
    assert_eq!(run(shop.replay(&["--accept", "framework"])).json()["sent"], 2);
    let pushed: Vec<String> = ask(&shop.url, &["LRANGE", "app:queue:mail", "0", "-1"]);
    let time = regex::Regex::new(r#""enqueued_at":([\d.]+)"#).unwrap();
    for (pushed, (stored, unit)) in pushed.iter().rev().zip(jobs.iter().zip([1.0, 1000.0])) {
        assert!(
            (0.0..600.0).contains(&(time.captures(pushed).unwrap()[1].parse::<f64>().unwrap() / unit - now as f64)),
            "{pushed}"
        );
        assert_eq!(
            time.replace(pushed, ""),
            time.replace(&stored.replace(r#""retry_count":2"#, r#""retry_count":1"#), "")
        );
    }
    assert_eq!((pushed.len(), ask::<u64>(&shop.url, &["ZCARD", "app:dead"])), (2, 1));
}

#[tokio::test]
#[ignore = "needs the job frameworks"]
async fn a_refresh_fetches_only_what_changed_and_a_job_without_a_hash_costs_only_itself() {
    let shop = Shop::with_dead(Framework::BullMq6, 1500).await;
    let server = Server::start(shop.dlqx("open", &["--no-browser"]));
    let ever = query(
        json!({"environment": "local", "cells": ["billing"], "from": "2020-01-01T00:00:00Z", "to": "2100-01-01T00:00:00Z"}),
    );
    assert_eq!(server.post("summary", ever.clone()).await["total"], 1500);

    shop.tell(&["send", "2"]);
    shop.work_until_dead(1502).await;
    let connection = &mut connect(&shop.url);
    ask_on::<()>(connection, &["ZREM", "bull:billing:failed", "700", "701", "702"]);
    ask_on::<()>(connection, &["ZADD", "bull:billing:failed", "1796119200000", "lost"]);
    ask_on::<()>(connection, &["CONFIG", "RESETSTAT"]);
    let summary = server.post("summary", ever).await;
    assert_eq!((&summary["total"], &summary["gaps"]["records"]), (&json!(1499), &json!(1)));
    assert!(
        summary["gaps"].to_string().contains("The failed job lost cannot be read: its hash is missing"),
        "{summary}"
    );
    let statistics: String = ask_on(connection, &["INFO", "commandstats"]);
    let fetches = regex::Regex::new(r"cmdstat_hmget:calls=(\d+)").unwrap();
    assert!(fetches.captures(&statistics).unwrap()[1].parse::<u64>().unwrap() <= 3, "{statistics}");
}

#[test]
#[ignore = "needs the job frameworks"]
fn jobs_that_died_in_one_millisecond_are_all_found() {
    let shop = Shop::new(Framework::Sidekiq);
    let connection = &mut connect(&shop.url);
    for number in 0..700 {
        let job = json!({"jid": format!("j-{number}"), "class": "Mail", "args": [], "queue": "mail"}).to_string();
        ask_on::<()>(connection, &["ZADD", "dead", &(1_796_119_200 + number / 650).to_string(), &job]);
    }
    assert_eq!(shop.patterns(), [700]);
}

#[test]
#[ignore = "needs the job frameworks"]
fn each_mistake_names_its_cause_and_shows_no_password() {
    let guarded = Redis::start(&["--requirepass", "right"]);
    let cluster = Redis::start(&["--cluster-enabled", "yes", "--cluster-port", &free_port().to_string()]);
    let mistakes = [
        (format!("redis://:s3cret@127.0.0.1:{}", guarded.port), "refuses the login"),
        (guarded.url(0), "refuses the login"),
        (format!("redis://:right@127.0.0.1:{}/2", guarded.port), "Check the database number"),
        (format!("redis://:s3cret@127.0.0.1:{}", free_port()), "cannot be reached"),
        (cluster.url(0), "Cluster and Sentinel are not supported"),
        (format!("redis+sentinel://:s3cret@127.0.0.1:{}/main", free_port()), "Cluster and Sentinel are not supported"),
    ];
    for (url, cause) in mistakes {
        let ran = run(Site::new("").dlqx(&["summary", &url]));
        assert!(!ran.err.contains("s3cret"), "{}", ran.err);
        ran.fails_with(&[cause]);
    }
}
