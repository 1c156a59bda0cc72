use std::{fs, io::Write};

use serde_json::json;

use super::{HOUR, cell};
use crate::{
    brokers::doctor::assert_fails,
    support::{Site, run, task, task_with, trino, unique_name},
};

/// Over the site's folder.
async fn with_table(site: &Site, keys: &str) -> String {
    let source = trino::source(&unique_name(), "dead") + keys;
    site.configure(&cell("prod", "a", &source, ""));
    trino::create_table(site, "prod").await;
    source
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn it_notices_a_projection_that_matches_nothing() {
    let site = Site::new("");
    site.add("2026/12/01/10/part", (0..3).map(task));
    let source = with_table(&site, "").await;
    assert_fails(&site, &[("table", "cannot see 1 recent object, such as 2026/12/01/10/part")]);
    site.configure(&cell("prod", "a", &(source + ", layout = 'firehose'"), ""));
    assert_fails(&site, &[("table", "Its projection matches nothing")]);
    with_table(&site, ", layout = 'firehose'").await;
    assert_fails(&site, &[]);
    assert_eq!(run(site.on_day(&["tasks", "--json"])).json_lines().len(), 3);

    site.configure(&cell(
        "prod",
        "a",
        &trino::source("missing", "dead").replace("kind", "layout = 'firehose', kind"),
        "",
    ));
    assert_fails(&site, &[("table", "TABLE_NOT_FOUND")]);
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn it_notices_files_that_sql_would_miscount() {
    let site = Site::new("");
    site.add(&format!("{HOUR}/good.jsonl"), (0..3).map(task));
    with_table(&site, "").await;
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    writeln!(gzip, "{}", task(0)).unwrap();
    let path = site.path(&format!("dead/{HOUR}/bad"));
    for (bytes, cause) in [
        (gzip.finish().unwrap(), "holds 1 task, but SQL counts 0"),
        (format!("{:#}", task(0)).into(), "one plain JSON record a line"),
        (
            String::from_iter((0..900).map(|number| task(number).to_string())).into(),
            "holds 900 tasks, but SQL counts 0",
        ),
        (format!("{}\n{}", task(0), task(1)).replace("workspace_id", "workspace-id").into(), "another workspace"),
        (task_with(0, json!({"dead_at": "2026-12-01T18:00:00Z"})).to_string().into(), "must be in UTC"),
    ] {
        fs::write(&path, bytes).unwrap();
        assert_fails(&site, &[("table", cause)]);
    }
}

#[tokio::test]
#[ignore = "needs Trino"]
async fn trino_is_held_to_the_limit_too() {
    let site = Site::new("");
    site.add(&format!("{HOUR}/part"), (0..100).map(task));
    with_table(&site, ", max_scan_gb = 0.000001").await;
    run(site.on_day(&["summary"])).fails_with(&["over its limit of 1.0 KB"]);
}

#[test]
fn a_mistake_in_the_source_is_named() {
    let athena = "kind = 'athena', database = 'dlq', workgroup = 'w', location = 's3://b/dead'";
    for (source, cause) in [
        (trino::source("x\"; DROP", "dead"), "cannot be a table"),
        (trino::source("x", "dead").replace("hive.dlq.", ""), "catalog.schema.table"),
        (trino::source("x", "dead") + ", workgroup = 'w'", "workgroup"),
        (athena.replace("s3://b/", ""), "reads only S3"),
        (format!("{athena}, max_scan_gb = 0"), "above zero"),
        (format!("{athena}, records = '/Messages'"), "takes no `records`"),
        (format!("{athena}, payload_encoding = 'text'"), "takes no `records` or `payload_encoding`"),
        (format!("{athena}, fields = {{ id = ['/a', '/b'] }}"), "or a list"),
        ("kind = 'archive', url = 'dead'".to_owned(), "has no table"),
    ] {
        run(Site::reading(&source, "").dlqx(&["ddl", "--config", "dlqx.toml", "--env", "prod", "--cell", "a"]))
            .fails_with(&[cause]);
    }
}
