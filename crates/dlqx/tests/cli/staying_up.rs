//! A server goes on with what it can while a part fails, and says which.

use reqwest::Method;
use serde_json::json;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    task::{JoinHandle, JoinSet},
};

use crate::support::{
    Site, cell, eventually, postgres,
    receiver::Receiver,
    recent, run,
    server::{Server, outcome, query},
    task,
};

async fn fetch(server: &Server, path: &str) -> (u16, String) {
    let answer = server.request(Method::GET, path).send().await.unwrap();
    (answer.status().as_u16(), answer.text().await.unwrap())
}

#[tokio::test]
async fn a_cell_that_hangs_is_reported_and_does_not_stop_the_watch_of_the_others() {
    let silent = Receiver::holding_after(0);
    let hook = Receiver::accepting();
    let site = Site::new("");
    let hanging =
        cell("b", &format!("url = 's3://bucket/dead', region = 'us-east-1', endpoint = '{}'", silent.url), "");
    let watch = format!("[triage]\nlook_every = '100ms'\nlook_timeout = '3s'\n[[webhooks]]\nurl = '{}'\n", hook.url);
    site.configure(&(hanging + &cell("a", "url = 'dead'", "") + &watch));
    let server = Server::of(&site);

    eventually(async || (fetch(&server, "readyz").await.0 == 503).then_some(())).await;
    site.add("new", [recent("Novel", 0)]);
    hook.wait_for(1).await;
    let (_, metrics) = fetch(&server, "metrics").await;
    assert!(metrics.contains(r#"dlqx_watch_stalled{environment="prod",cell="b"} 1"#), "{metrics}");
    assert!(metrics.contains(r#"dlqx_watch_stalled{environment="prod",cell="a"} 0"#), "{metrics}");
    assert_eq!(fetch(&server, "healthz").await.0, 200);
}

/// Leads to PostgreSQL until it is aborted.
async fn relay(address: &str) -> (String, JoinHandle<()>) {
    let listener = TcpListener::bind(address).await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    let relaying = tokio::spawn(async move {
        let mut connections = JoinSet::new();
        while let Ok((mut client, _)) = listener.accept().await {
            let mut database = TcpStream::connect(postgres::ADDRESS).await.unwrap();
            connections.spawn(async move { tokio::io::copy_bidirectional(&mut client, &mut database).await });
        }
    });
    (address, relaying)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs PostgreSQL"]
async fn reading_goes_on_without_postgres_and_says_that_statuses_are_stale() {
    let receiver = Receiver::accepting();
    let (address, relaying) = relay("127.0.0.1:0").await;
    let site = Site::with_journal("", Some(postgres::empty_journal().replace(postgres::ADDRESS, &address)));
    let more = format!("[masking]\nfields = ['card']\n[[webhooks]]\nurl = '{}'\n", receiver.url);
    site.configure(&(cell("a", "url = 'dead'", &receiver.destination()) + &more));
    site.add("part", (0..3).map(task));
    run(site.replay(&["--workspace", "ws_0"])).text();
    let running = Server::of(&site);
    let tasks = async |server: &Server| server.post("tasks", json!({"query": query(json!({}))})).await;
    assert_eq!(tasks(&running).await["gaps"]["stale_statuses"], false);

    relaying.abort();
    _ = relaying.await;
    assert_eq!(tasks(&running).await["tasks"][2]["status"], "replayed");
    let started_since = Server::of(&site);
    for server in [&running, &started_since] {
        for route in ["summary", "triage"] {
            let summary = server.post(route, query(json!({}))).await;
            assert_eq!((&summary["total"], &summary["gaps"]["stale_statuses"]), (&json!(3), &json!(true)));
        }
        let locator = tasks(server).await["tasks"][0]["locator"].clone();
        assert_eq!(server.post("task", json!({"environment": "prod", "locator": locator})).await["row"]["id"], "t-2");
    }
    assert!(run(site.on_day(&["summary"])).text().contains("(statuses stale)"));

    let _relaying = relay(&address).await;
    eventually(async || (tasks(&started_since).await["tasks"][2]["status"] == "replayed").then_some(())).await;
}

#[tokio::test]
async fn a_replay_goes_on_after_the_journal_has_failed_briefly_and_halts_if_it_keeps_failing() {
    const REFUSE: &str = "CREATE TRIGGER refuse BEFORE UPDATE ON plan_tasks WHEN new.state = 'sent' \
        BEGIN SELECT RAISE(ABORT, 'disk is full'); END";
    for is_brief in [true, false] {
        let receiver = Receiver::accepting();
        let site = Site::with_journal(&receiver.destination(), None);
        site.add("part", (0..5).map(task));
        let server = Server::of(&site);
        let plan = server.preview(query(json!({}))).await;
        site.execute_in_journal(REFUSE).await;
        server.confirm(&plan).await;
        server.until(|replay| replay["state"] == "interrupted").await;
        if is_brief {
            site.execute_in_journal("DROP TRIGGER refuse").await;
        }
        let stopped = server.until(|replay| replay["state"] == "done" || replay["state"] == "halted").await;
        assert!(stopped["note"].as_str().unwrap().contains("disk is full"), "{stopped}");
        if is_brief {
            assert_eq!((outcome(&stopped), &stopped["possibly_duplicated"]), (("done", [5, 0, 0, 0]), &json!(5)));
        } else {
            assert_eq!(server.get("alerts").await["alerts"][0]["kind"], "replay_halted");
        }
    }
}

#[tokio::test]
async fn a_connection_that_goes_silent_is_closed_wherever_it_stopped() {
    let site = Site::new("");
    let server = Server::of(&site);
    let address = server.url.trim_start_matches("http://").trim_end_matches('/');
    let beginnings = [
        "",
        "GET /healthz HT",
        "GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n",
        "POST /api/v1/counts HTTP/1.1\r\nhost: localhost\r\ncontent-length: 9\r\n\r\n{",
    ];
    let ends = beginnings.map(async |beginning| {
        let mut connection = TcpStream::connect(address).await.unwrap();
        connection.write_all(beginning.as_bytes()).await.unwrap();
        _ = connection.read_to_end(&mut Vec::new()).await;
    });
    tokio::time::timeout(std::time::Duration::from_secs(120), futures::future::join_all(ends)).await.unwrap();
    assert_eq!(fetch(&server, "readyz").await.0, 200);
}
