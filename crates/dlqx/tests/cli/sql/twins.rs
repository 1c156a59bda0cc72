//! One archive under both engines: the scan engine in the environment `scan`, and SQL in `prod`.

use std::process::Command;

use serde_json::{Value, json};

use super::cell;
use crate::{
    reading::upload,
    support::{
        Site,
        receiver::Receiver,
        run,
        server::{Server, query},
        trino, unique_name,
    },
};

pub struct Twins {
    pub server: Server,
    pub receiver: Receiver,
    _site: Site,
}

impl Twins {
    /// Of the site's folder. `settings` go before the cells, and `keys` into both sources.
    pub async fn of(site: Site, settings: &str, keys: &str) -> Self {
        let receiver = Receiver::accepting();
        let table = unique_name();
        let real_athena = std::env::var("DLQX_TEST_ATHENA").ok().map(|setting| RealAthena::new(&setting, &table));
        let (location, source) = match &real_athena {
            Some(athena) => (site.path("dead").display().to_string(), athena.source()),
            None => {
                let location = upload(&site.path("dead")).await;
                (location.clone(), trino::source(&table, &location))
            }
        };
        let destination = format!("destination = {{ {} }}", receiver.destination());
        let scan = cell("scan", "a", &format!("kind = 'archive', url = '{location}'{keys}"), &destination);
        site.configure(&format!(
            "[triage]\nwatch = false\n{settings}\n{scan}{}",
            cell("prod", "a", &(source + keys), &destination)
        ));
        let mut serve = site.dlqx(&["serve", "--config", "dlqx.toml"]);
        serve.env("DLQX_LOG", "dlqx=error");
        match real_athena {
            Some(athena) => athena.set_up(&site, &mut serve),
            None => trino::create_table(&site, "prod").await,
        }
        Self { server: Server::start(serve), receiver, _site: site }
    }

    /// Asks both, with the query that `body` wraps, and returns what they agree on.
    pub async fn agree(&self, route: &str, more: &Value, body: impl Fn(Value) -> Value) -> Value {
        let [scan, sql] = self.both(route, more, body).await.map(comparable);
        assert_same(&scan, &sql, &format!("{route} {more}"));
        scan
    }

    pub async fn both(&self, route: &str, more: &Value, body: impl Fn(Value) -> Value) -> [Value; 2] {
        let ask = |environment| self.server.post(route, body(query_in(environment, more)));
        <[Value; 2]>::from(tokio::join!(ask("scan"), ask("prod")))
    }

    /// Returns the total.
    pub async fn agree_on_counts(&self, more: Value) -> u64 {
        self.agree("counts", &more, |query| query).await["total"].as_u64().unwrap()
    }

    /// Pages through at most four pages of both, and compares the detail of each page's last task.
    pub async fn agree_on_pages(&self, more: Value, limit: usize) -> Vec<Value> {
        let list = async |environment: &str| {
            let mut tasks = Vec::new();
            let mut details = Vec::new();
            let mut after = Value::Null;
            for _ in 0..4 {
                let mut page = self
                    .server
                    .post("tasks", json!({"query": query_in(environment, &more), "limit": limit, "after": after}))
                    .await;
                tasks.extend(page["tasks"].as_array().unwrap().clone());
                if let Some(last) = tasks.last() {
                    details.push(
                        self.server.post("task", json!({"environment": environment, "locator": last["locator"]})).await,
                    );
                }
                after = page["next"].take();
                if after.is_null() {
                    break;
                }
            }
            // The engines order the deaths of one instant in one object differently.
            tasks.sort_by_key(|task| (task["dead_at"].to_string(), task["id"].to_string()));
            (comparable(tasks.into()), comparable(details.into()))
        };
        let ((scan, scan_details), (sql, sql_details)) = tokio::join!(list("scan"), list("prod"));
        assert_same(&scan, &sql, &format!("tasks {more}"));
        let times = |details: &Value| {
            Vec::from_iter(details.as_array().unwrap().iter().map(|one| one["row"]["dead_at"].clone()))
        };
        assert_eq!(times(&scan_details), times(&sql_details));
        for (scan, sql) in scan_details.as_array().unwrap().iter().zip(sql_details.as_array().unwrap()) {
            if scan["row"]["id"] == sql["row"]["id"] {
                assert_same(scan, sql, "detail");
            }
        }
        scan.as_array().unwrap().clone()
    }
}

/// With a time that lets later questions reuse a scan, as the page does.
pub fn query_in(environment: &str, more: &Value) -> Value {
    let mut query = query(json!({"environment": environment, "listed_since": "2026-01-01T00:00:00Z"}));
    query.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    query
}

/// Without what is the engine's own, or the moment's.
fn comparable(mut value: Value) -> Value {
    match &mut value {
        Value::Object(fields) => {
            let own =
                ["scan", "locator", "line", "next", "plan_id", "frozen_at", "query", "replays", "checks", "watch"];
            for key in own.iter() {
                fields.remove(*key);
            }
            for field in fields.values_mut() {
                *field = comparable(field.take());
            }
            if let Some(all) = fields.get_mut("problems").and_then(Value::as_array_mut) {
                all.sort_by_key(Value::to_string);
            }
        }
        Value::Array(items) => {
            for item in items.iter_mut() {
                *item = comparable(item.take());
            }
        }
        _ => {}
    }
    value
}

#[track_caller]
fn assert_same(scan: &Value, sql: &Value, place: &str) {
    match (scan, sql) {
        (Value::Object(own), Value::Object(other)) if own.len() == other.len() => {
            for (key, value) in own.iter().rev() {
                assert_same(value, &sql[key], &format!("{place}/{key}"));
            }
        }
        (Value::Array(own), Value::Array(other)) if own.len() == other.len() => {
            for (at, (own, other)) in own.iter().zip(other).enumerate() {
                assert_same(own, other, &format!("{place}/{at}"));
            }
        }
        _ => assert_eq!(scan, sql, "the scan engine, left, and SQL differ at {place}"),
    }
}

/// From `DLQX_TEST_ATHENA=PROFILE,DATABASE,WORKGROUP,s3://BUCKET/PREFIX`. It is set up with the AWS CLI.
struct RealAthena {
    profile: String,
    database: String,
    workgroup: String,
    location: String,
    table: String,
}

impl RealAthena {
    fn new(setting: &str, table: &str) -> Self {
        let [profile, database, workgroup, prefix] =
            Vec::from_iter(setting.split(',').map(String::from)).try_into().unwrap();
        Self { profile, database, workgroup, location: format!("{prefix}/{table}"), table: table.to_owned() }
    }

    fn source(&self) -> String {
        let Self { profile, database, workgroup, location, table } = self;
        format!(
            "kind = 'athena', profile = '{profile}', database = '{database}', workgroup = '{workgroup}', \
             location = '{location}', table = '{table}', first_day = '2026-11-25'"
        )
    }

    fn set_up(&self, site: &Site, serve: &mut Command) {
        let aws = |arguments: &[&str]| {
            let mut command = Command::new("aws");
            command.args(arguments).args(["--profile", &self.profile, "--output", "text"]);
            run(command).text().trim().to_owned()
        };
        aws(&["s3", "sync", site.path("dead").to_str().unwrap(), &self.location]);
        let id = aws(&[
            "athena",
            "start-query-execution",
            "--work-group",
            &self.workgroup,
            "--query-string",
            &trino::ddl(site, "prod"),
        ]);
        let state =
            ["athena", "get-query-execution", "--query-execution-id", &id, "--query", "QueryExecution.Status.State"];
        while matches!(&*aws(&state), "QUEUED" | "RUNNING") {}
        serve.env_remove("AWS_ENDPOINT_URL").env("HOME", std::env::var_os("HOME").unwrap());
    }
}
