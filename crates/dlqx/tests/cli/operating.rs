use std::{fs, path::Path};

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::{
    Site, cell, eventually,
    receiver::{Receiver, ids},
    server::{Server, outcome, query},
    task,
    team::Team,
};

/// After a deliberate change, run this with `UPDATE_SNAPSHOTS=1`.
#[tokio::test]
async fn the_openapi_document_is_the_one_in_the_docs() {
    let served = Server::of(&Site::new("")).get("openapi.json").await;
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs/openapi.json");
    if std::env::var_os("UPDATE_SNAPSHOTS").is_some() {
        fs::write(&path, format!("{served:#}\n")).unwrap();
    }
    assert!(
        served == serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap(),
        "the API differs from docs/openapi.json"
    );
    for reference in served.to_string().split("\"$ref\":\"#").skip(1) {
        assert!(served.pointer(reference.split('"').next().unwrap()).is_some(), "{reference}");
    }
}

#[tokio::test]
async fn assets_are_hashed_compressed_and_cached_and_nobody_may_frame_the_page() {
    let site = Site::new("");
    let server = Server::of(&site);
    let index = server.request(Method::GET, "tasks").send().await.unwrap();
    let policy = index.headers()["content-security-policy"].to_str().unwrap().to_owned();
    assert!(policy.ends_with("frame-ancestors 'none'") && !policy.contains("unsafe-inline"), "{policy}");
    assert_eq!(index.headers()["cache-control"], "no-cache");

    let html = index.text().await.unwrap();
    let hash = html.split("assets/").nth(1).unwrap().split('/').next().unwrap();
    let mut sizes = Vec::new();
    for (offer, encoding) in [("identity", None), ("gzip, br;q=0", Some("gzip")), ("gzip, deflate, br", Some("br"))] {
        let request =
            server.request(Method::GET, &format!("assets/{hash}/ui_bg.wasm")).header("accept-encoding", offer);
        let wasm = request.send().await.unwrap();
        let header = |name| wasm.headers().get(name).map(|value| value.to_str().unwrap());
        assert_eq!((header("content-encoding"), header("content-type")), (encoding, Some("application/wasm")));
        assert!(header("cache-control").unwrap().contains("immutable"));
        sizes.push(wasm.content_length().unwrap());
    }
    assert!(sizes[1].max(sizes[2]) < sizes[0] / 2, "{sizes:?}");
}

#[tokio::test]
async fn the_public_url_is_the_only_other_host_and_origin_and_probes_need_neither() {
    let site = Site::new("");
    site.configure(&format!(
        "[server]\npublic_url = 'https://dlq.example.test/tools/dlq'\n{}",
        cell("a", "url = 'dead'", "")
    ));
    let server = Server::of(&site);
    assert!(server.url.ends_with("/tools/dlq/"));
    let status = async |path, host, origin| {
        server.request(Method::GET, path).header("host", host).header("origin", origin).send().await.unwrap().status()
    };
    assert_eq!(status("api/v1/setup", "dlq.example.test", "https://dlq.example.test").await, 200);
    assert_eq!(status("../../api/v1/setup", "127.0.0.1", "https://dlq.example.test").await, 200);
    assert_eq!(status("api/v1/setup", "dlq.example.test", "http://dlq.example.test").await, 403);
    assert_eq!(status("api/v1/setup", "other.example.test", "https://dlq.example.test").await, 403);
    assert_eq!(status("../../healthz", "10.1.2.3:7350", "null").await, 200);
}

#[tokio::test]
async fn each_limit_refuses_with_its_figure() {
    let silent_s3 = Receiver::holding_after(0);
    let site = Site::new("");
    let slow = cell("slow", &format!("url = 's3://b', endpoint = '{}'", silent_s3.url), "");
    site.configure(&format!(
        "[server]\nmax_request_mb = 1\nmax_range = '2d'\nmax_scans = 1\n{}{slow}",
        cell("a", "url = 'dead'", "")
    ));
    let server = Server::of(&site);
    let refusal = async |more| {
        let (status, error) = server.try_post("summary", query(more)).await;
        format!("{status} {}", error["message"])
    };
    assert!(
        refusal(json!({"text": "x".repeat(1 << 20)}))
            .await
            .starts_with("413 \"The request is over this server's limit of 1 MiB")
    );
    assert!(
        refusal(json!({"to": "2026-12-03T00:00:01Z"}))
            .await
            .starts_with("400 \"The time range is longer than this server's limit of 2 d")
    );
    let while_busy = async {
        silent_s3.wait_for(1).await;
        refusal(json!({})).await
    };
    tokio::select! {
        answer = refusal(json!({"cells": ["slow"]})) => panic!("{answer}"),
        answer = while_busy => assert!(answer.starts_with("429 \"The server is at its limit of 1 scans"), "{answer}"),
    }
    // The slow scan's client has hung up, which frees its slot.
    eventually(async || refusal(json!({})).await.starts_with("200").then_some(())).await;
}

#[tokio::test]
async fn logs_and_metrics_count_requests_and_hold_no_payload_search_or_token() {
    let team = Team::new("");
    team.site.add("part", [crate::support::task_with(1, json!({"payload": {"note": "needle-in-payload"}}))]);
    let mut command = team.site.dlqx(&["serve", "--config", "dlqx.toml"]);
    command.stderr(fs::File::create(team.site.path("log")).unwrap());
    let server = Server::start(command);
    let token = team.issuer.token("operator");
    let operator = server.with_token(token.clone());
    operator.ended(&operator.confirm(&operator.preview(query(json!({"text": "needle"}))).await).await).await;
    server.try_post("summary", Value::Null).await;

    let metrics = server.request(Method::GET, "metrics").send().await.unwrap().text().await.unwrap();
    for line in [
        r#"dlqx_http_requests_total{route="/api/v1/plans",status="200"} 1"#,
        r#"route="/api/v1/summary",status="401"} 1"#,
        "dlqx_scans_running 0",
    ] {
        assert!(metrics.contains(line), "{line} in {metrics}");
    }
    let log = fs::read_to_string(team.site.path("log")).unwrap();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(
        lines.iter().any(|line| line["action"] == "replay.confirmed" && line["actor"] == "operator@example.test"),
        "{log}"
    );
    assert!(lines.iter().any(|line| line["route"] == "/api/v1/replays/{id}" && line["status"] == 200), "{log}");
    assert!(
        !(log + &metrics).contains("needle") && !fs::read_to_string(team.site.path("log")).unwrap().contains(&token)
    );
}

#[cfg(unix)]
#[tokio::test]
async fn sigterm_lets_the_window_settle_so_that_the_next_start_repeats_nothing() {
    let receiver = Receiver::holding_after(150);
    let site = Site::new(&receiver.destination());
    site.add("part", (0..350).map(task));
    let server = Server::of(&site);
    let replay = server.confirm(&server.preview(query(json!({}))).await).await;
    receiver.wait_for(151).await;
    let pid = server.process.lock().unwrap().0.id().to_string();
    assert!(std::process::Command::new("kill").args(["-TERM", &pid]).status().unwrap().success());
    eventually(async || server.request(Method::GET, "healthz").send().await.err()).await;
    receiver.release();
    assert!(server.process.lock().unwrap().0.wait().unwrap().success());
    assert_eq!(outcome(&site.history()[0]), ("interrupted", [receiver.received().len() as u64, 0, 0, 0]));

    assert_eq!(Server::of(&site).ended(&replay).await["possibly_duplicated"], 0);
    assert_eq!(receiver.task_ids(), ids(0..350));
}
