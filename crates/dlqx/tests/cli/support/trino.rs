use serde_json::Value;

use super::{Site, run};

pub const TRINO: &str = "http://127.0.0.1:18080";

/// The rows, and the bytes that were scanned.
pub async fn execute(statement: String) -> Result<(Vec<Value>, u64), String> {
    let client = reqwest::Client::new();
    let mut rows = Vec::new();
    let mut request = client.post(format!("{TRINO}/v1/statement")).header("x-trino-catalog", "hive").body(statement);
    loop {
        let reply: Value = request.header("x-trino-user", "tests").send().await.unwrap().json().await.unwrap();
        rows.extend(reply["data"].as_array().into_iter().flatten().cloned());
        match (reply["error"]["message"].as_str(), reply["nextUri"].as_str()) {
            (Some(message), _) => return Err(message.to_owned()),
            (_, Some(url)) => request = client.get(url),
            _ => return Ok((rows, reply["stats"]["physicalInputBytes"].as_u64().unwrap())),
        }
    }
}

pub fn source(table: &str, location: &str) -> String {
    format!(
        "kind = 'trino', url = '{TRINO}', table = 'hive.dlq.{table}', location = '{location}', first_day = '2026-11-25'"
    )
}

pub fn ddl(site: &Site, environment: &str) -> String {
    run(site.dlqx(&["ddl", "--config", "dlqx.toml", "--env", environment, "--cell", "a"])).text()
}

/// As `dlqx ddl` says, for the cell `a`.
pub async fn create_table(site: &Site, environment: &str) {
    execute(ddl(site, environment)).await.unwrap();
}
