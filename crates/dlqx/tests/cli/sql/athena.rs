//! The Athena client, against moto and against a stand-in that runs its statements on Trino.

use std::{
    fs,
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use super::{HOUR, cell, twins::query_in};
use crate::{
    reading::upload,
    support::{
        HOSTILE, Process, Site, athena::Athena, eventually, run, server::Server, task, task_with, trino, unique_name,
    },
};

use crate::cold_storage::{MOTO, with_boto};

/// 120 tasks in as many events, and an unreadable object on another day. Returns the source for a workgroup.
async fn site_on(athena: &Athena) -> (Site, impl Fn(&str) -> String) {
    let site = Site::new("");
    let table = unique_name();
    site.add(&format!("{HOUR}/part"), (0..120).map(|number| task_with(number, json!({"event": format!("e{number}")}))));
    site.add("dt=2026-12-03/hour=10/corrupt.gz", ["not gzip"]);
    let location = upload(&site.path("dead")).await;
    site.configure(&cell("prod", "a", &trino::source(&table, &location), ""));
    trino::create_table(&site, "prod").await;
    (site, move |workgroup: &str| athena.source(&table, &location, workgroup))
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Trino"]
async fn it_pages_through_throttling_and_a_passing_failure() {
    let athena = Athena::start().await;
    let (site, source) = site_on(&athena).await;
    site.configure(&cell("prod", "a", &source("throttled"), ""));
    let summary = run(site.on_day(&["summary", "--json"])).json();
    assert_eq!((&summary["total"], &summary["patterns"][0]["events"]), (&json!(120), &json!(120)));
    // The failed attempt's gigabyte is billed, and so is the least of ten megabytes.
    let usage = &summary["scan"]["sql"];
    assert!(usage["cost_so_far_usd"].as_f64().is_some_and(|usd| (0.005..0.0051).contains(&usd)), "{usage}");
    assert_eq!(athena.queries().len(), 3);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Trino"]
async fn narrowing_reuses_the_first_scan_and_text_travels_only_as_a_parameter() {
    let athena = Athena::start().await;
    let (site, source) = site_on(&athena).await;
    site.configure(&cell("prod", "a", &source("usual"), ""));
    let server = Server::of(&site);
    let scans = async |more: Value| {
        let summary = server.post("counts", query_in("prod", &more)).await;
        (summary["scan"]["sql"]["statements"].as_u64().unwrap(), summary["total"].as_u64().unwrap(), summary)
    };
    let (statements, _, first) = scans(json!({})).await;
    assert_eq!((statements, &first["scan"]["sql"]["cost_usd"]), (1, &json!(0.00005)));
    let died = json!([{"by": "died", "from": "2026-12-01T10:00:00.1Z", "to": "2026-12-01T10:10:00Z"}]);
    for (more, expected) in [
        (json!({"pattern": first["patterns"][0]["id"]}), (0, 120)),
        (json!({"event_prefix": "e11"}), (0, 11)),
        (json!({"event_prefix": HOSTILE}), (0, 0)),
        (json!({"narrow": died}), (1, 20)),
        (json!({"narrow": died, "event_prefix": "e11"}), (0, 10)),
        (json!({"text": HOSTILE, "workspace_id": "'é".repeat(900)}), (1, 0)),
        (json!({"listed_since": null}), (1, 120)),
    ] {
        let (statements, total, _) = scans(more.clone()).await;
        assert_eq!((statements, total), expected, "{more}");
    }
    let page = server.post("tasks", json!({"query": query_in("prod", &json!({})), "limit": 100})).await;
    server.post("task", json!({"environment": "prod", "locator": page["tasks"][99]["locator"]})).await;

    // Nothing else was asked: neither by a watch, nor for the detail.
    let queries = athena.queries();
    assert_eq!(queries.len(), 5);
    assert!(
        queries.iter().all(|query| query.text.contains("WHERE dt BETWEEN '2026-1") && !query.text.contains("DROP"))
    );
    assert!(queries[2].parameters.contains(&format!("'{}'", HOSTILE.replace('\'', "''"))));
    assert!(
        [1, 4]
            .iter()
            .all(|at| queries[*at].text.contains(r#""hour" >= '09') AND (dt < '2026-12-01' OR "hour" <= '11')"#))
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Trino"]
async fn a_failing_region_is_named_and_hides_no_other() {
    let athena = Athena::start().await;
    let (site, source) = site_on(&athena).await;
    let faults = [
        ("cut-off", "", "Bytes scanned limit was exceeded"),
        ("denied", "", "need athena:StartQueryExecution"),
        ("full", "", "at its quota"),
        ("greedy", ", max_scan_gb = 5", "over its limit of 5.0 GB"),
        ("stuck", ", timeout = '2s'", "raise `timeout`"),
    ];
    let cells = faults.iter().map(|(name, keys, _)| cell("prod", name, &(source(name) + keys), ""));
    site.configure(&String::from_iter(cells.chain([cell("prod", "a", &source("usual"), "")])));
    let summary = run(site.on_day(&["summary", "--json", "--cell", "cut-off,denied,full,greedy,stuck"])).json();
    assert_eq!((&summary["total"], &summary["gaps"]["cells"]), (&json!(120), &json!(5)));
    for ((name, _, cause), problem) in faults.iter().zip(summary["gaps"]["problems"].as_array().unwrap()) {
        assert!(problem["cell"] == *name && problem["cause"].as_str().unwrap().contains(cause), "{problem}");
    }
    assert!(athena.queries().iter().filter(|query| query.is_stopped).count() >= 2);
    run(site.ever(&["summary"])).fails_with(&["is FAILED", "corrupt.gz"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Trino"]
async fn a_query_that_nobody_waits_for_is_stopped() {
    let athena = Athena::start().await;
    let (site, source) = site_on(&athena).await;
    site.configure(&(cell("prod", "a", &source("stuck"), "") + &cell("prod", "b", &source("usual"), "")));
    let stopped = async |queries: usize| {
        eventually(async || {
            (athena.queries().iter().filter(|query| query.is_stopped).count() == queries).then_some(())
        })
        .await;
    };
    let server = Server::of(&site);
    let answered = eventually(async || (server.get("scans/s").await["cells_answered"] == json!(["b"])).then_some(()));
    tokio::select! {
        _ = server.post("counts", query_in("prod", &json!({"cells": ["a", "b"], "scan_id": "s"}))) => panic!("it cannot end"),
        () = answered => {}
    }
    stopped(1).await;

    let process = Process(site.on_day(&["summary"]).stderr(Stdio::null()).spawn().unwrap());
    eventually(async || (athena.queries().len() == 3).then_some(())).await;
    Command::new("kill").args(["-INT", &process.0.id().to_string()]).status().unwrap();
    stopped(2).await;
}

#[tokio::test]
#[ignore = "needs moto"]
async fn it_reads_motos_answer_in_its_own_region_and_under_its_own_role() {
    // moto keeps each account's results apart, so only the assumed role can get these.
    let site = Site::new("");
    let account = (100_000_000_000 + rand::random::<u32>() as u64).to_string();
    let region = "eu-north-1";
    let line = task(0).to_string();
    let group =
        ["group", "", "7", &line, "1", "2", "1796119200000000", r#"{"2993532":7}"#, r#"{"":3,"ws_1":4}"#, "", "", ""];
    let cells = group.map(|text| if text.is_empty() { json!({}) } else { json!({"VarCharValue": text}) });
    let rows = json!([{"Data": [{"VarCharValue": "form"}]}, {"Data": cells}]);
    let results = json!({"account_id": account, "region": region, "results": [{"rows": rows, "column_info": []}]});
    reqwest::Client::new()
        .post(format!("{MOTO}/moto-api/static/athena/query-results"))
        .json(&results)
        .send()
        .await
        .unwrap();

    let source = format!(
        "kind = 'athena', database = 'dlq', workgroup = 'primary', location = 's3://dead/{{cell}}', results = 's3://results', \
         region = '{region}', profile = 'sqs', role_arn = 'arn:aws:iam::{account}:role/reader'"
    );
    fs::write(
        site.path(".aws/config"),
        "[profile sqs]\naws_access_key_id = testkey\naws_secret_access_key = testsecret",
    )
    .unwrap();
    site.configure(&cell("prod", "a", &source, "").replace("name = 'a'", "names = ['a', 'Cell-2']"));
    let mut counts = site.dlqx(&["summary", "--json", "--config", "dlqx.toml", "--env", "prod", "--cell", "a"]);
    counts.args(["--from", "2026-11-30T15:00:00Z", "--to", "2026-12-02T00:00:00Z"]).env("AWS_ENDPOINT_URL", MOTO);
    let summary = run(counts).json();
    assert_eq!((&summary["total"], &summary["workspaces"]), (&json!(7), &json!(1)));
    assert!(summary["gaps"]["notices"][0].as_str().unwrap().contains("Cannot tell whether objects in Glacier"));

    let ddl = run(site.dlqx(&["ddl", "--config", "dlqx.toml", "--env", "prod", "--cell", "Cell-2"])).text();
    assert!(
        ddl.contains("`dlq`.`dead_tasks_cell_2`") && ddl.contains("'s3://dead/Cell-2/dt=${dt}/hour=${hour}/'"),
        "{ddl}"
    );
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Trino"]
async fn an_object_in_glacier_that_athena_passes_over_is_a_gap() {
    let athena = Athena::start().await;
    let (site, source) = site_on(&athena).await;
    // Trino counts what MinIO holds, and the listing comes from moto, which has storage classes.
    let source = source("plain");
    let bucket = source.split("s3://").nth(1).unwrap().split('/').next().unwrap();
    let put =
        |key: &str, class| format!("s3.put_object(Bucket=b, Key='dead/{key}', Body='x', StorageClass='{class}')\n");
    let objects = [
        put(&format!("{HOUR}/cold"), "GLACIER"),
        put(&format!("{HOUR}/part"), "GLACIER_IR"),
        put("dt=2026-11-01/hour=10/cold", "GLACIER"),
    ];
    with_boto(bucket, &objects.concat());
    site.configure(&cell("prod", "a", &format!("{source}, endpoint = '{MOTO}'"), ""));
    let summary = run(site.on_day(&["summary", "--json"])).json();
    assert_eq!(json!([summary["total"], summary["gaps"]["objects"]]), json!([120, 1]));
    assert!(summary["gaps"]["problems"][0]["cause"].as_str().unwrap().contains("Athena passes over"));
}
