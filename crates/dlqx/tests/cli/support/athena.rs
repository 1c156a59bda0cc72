//! Athena's API as its documentation gives it, over Trino. The workgroup's name chooses how it misbehaves.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    http::{HeaderMap, StatusCode},
};
use serde_json::{Value, json};

use super::trino;

const PAGE: usize = 40;

#[derive(Clone)]
pub struct Query {
    pub text: String,
    pub parameters: Vec<String>,
    pub is_stopped: bool,
    workgroup: String,
    looks: usize,
    outcome: Option<Result<(Vec<Value>, u64), String>>,
}

#[derive(Default)]
struct State {
    queries: Vec<Query>,
    /// The requests that were throttled once.
    throttled: HashSet<String>,
}

#[derive(Clone)]
pub struct Athena {
    url: String,
    state: Arc<Mutex<State>>,
}

impl Athena {
    /// It needs a runtime with more than one thread.
    pub async fn start() -> Self {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let athena = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let serving = athena.clone();
        let answer = async move |headers: HeaderMap, body: String| {
            let action = headers["x-amz-target"].to_str().unwrap().rsplit('.').next().unwrap();
            match serving.answer(action, serde_json::from_str(&body).unwrap()) {
                Ok(answer) => (StatusCode::OK, answer.to_string()),
                Err(code) => (StatusCode::BAD_REQUEST, json!({"__type": code, "Message": "No."}).to_string()),
            }
        };
        tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
        athena
    }

    pub fn source(&self, table: &str, location: &str, workgroup: &str) -> String {
        let url = &self.url;
        format!(
            "kind = 'athena', database = 'dlq', table = '{table}', location = '{location}', workgroup = '{workgroup}', athena_endpoint = '{url}'"
        )
    }

    pub fn queries(&self) -> Vec<Query> {
        self.state.lock().unwrap().queries.clone()
    }

    fn answer(&self, action: &str, request: Value) -> Result<Value, &'static str> {
        let mut state = self.state.lock().unwrap();
        let number = request["QueryExecutionId"].as_str().map_or(state.queries.len(), |id| id.parse().unwrap());
        let workgroup =
            request["WorkGroup"].as_str().map_or_else(|| state.queries[number].workgroup.clone(), Into::into);
        match &*workgroup {
            "denied" => return Err("AccessDeniedException"),
            "full" => return Err("TooManyRequestsException"),
            // A start gets through only if it is tried again under the same token.
            "throttled" if state.throttled.insert(format!("{action}{request}")) => return Err("ThrottlingException"),
            _ => {}
        }
        if action == "StartQueryExecution" {
            state.queries.push(self.begin(number, workgroup, &request)?);
            return Ok(json!({"QueryExecutionId": number.to_string()}));
        }
        let query = &mut state.queries[number];
        Ok(match action {
            "GetQueryExecution" => json!({"QueryExecution": query.look(number)}),
            "GetQueryResults" => query.page(request["NextToken"].as_str().map_or(0, |token| token.parse().unwrap())),
            "StopQueryExecution" => {
                query.is_stopped = true;
                json!({})
            }
            _ => return Err("AccessDeniedException"),
        })
    }

    fn begin(&self, number: usize, workgroup: String, request: &Value) -> Result<Query, &'static str> {
        let text = request["QueryString"].as_str().unwrap().to_owned();
        let given: Option<Vec<String>> = serde_json::from_value(request["ExecutionParameters"].clone()).unwrap();
        let parameters = given.clone().unwrap_or_default();
        let is_valid = text.len() <= 262_144
            && (32..=128).contains(&request["ClientRequestToken"].as_str().unwrap().len())
            && given.is_none_or(|all| !all.is_empty() && all.iter().all(|one| (1..=1024).contains(&one.len())))
            && text.matches('?').count() == parameters.len();
        if !is_valid {
            return Err("InvalidRequestException");
        }
        let using = if parameters.is_empty() { String::new() } else { format!(" USING {}", parameters.join(", ")) };
        let statement = format!("EXECUTE IMMEDIATE '{}'{using}", text.replace('\'', "''"));
        let state = self.state.clone();
        tokio::spawn(async move {
            let outcome = trino::execute(statement).await;
            state.lock().unwrap().queries[number].outcome = Some(outcome);
        });
        Ok(Query { text, parameters, is_stopped: false, workgroup, looks: 0, outcome: None })
    }
}

impl Query {
    fn look(&mut self, number: usize) -> Value {
        self.looks += 1;
        let failed = |why: &str, retryable| json!({"State": "FAILED", "StateChangeReason": why, "AthenaError": {"Retryable": retryable}});
        let (status, bytes) = match (&*self.workgroup, &self.outcome) {
            ("stuck", _) => (json!({"State": "RUNNING"}), 1),
            ("greedy", _) => (json!({"State": "RUNNING"}), 2_000_000_000 * self.looks as u64),
            ("cut-off", _) => {
                (json!({"State": "CANCELLED", "StateChangeReason": "Bytes scanned limit was exceeded"}), 1)
            }
            ("throttled", _) if number == 0 => (failed("Internal error", true), 1_000_000_000),
            ("throttled", _) if self.looks <= 3 => (json!({"State": (["QUEUED", "RUNNING"][self.looks % 2])}), 0),
            (_, None) => (json!({"State": "RUNNING"}), 0),
            (_, Some(Err(why))) => (failed(why, false), 0),
            (_, Some(Ok((_, bytes)))) => (json!({"State": "SUCCEEDED"}), *bytes),
        };
        json!({"Status": status, "Statistics": {"DataScannedInBytes": bytes}})
    }

    fn page(&self, from: usize) -> Value {
        let Some(Ok((rows, _))) = &self.outcome else { panic!("it has not succeeded") };
        let cell =
            |value: &Value| if value.is_null() { json!({}) } else { json!({"VarCharValue": value.as_str().unwrap()}) };
        let rows = rows.iter().map(|row| json!({"Data": Vec::from_iter(row.as_array().unwrap().iter().map(cell))}));
        let all = Vec::from_iter([json!({"Data": [{"VarCharValue": "_col0"}]})].into_iter().chain(rows));
        let next = Some(from + PAGE).filter(|next| *next < all.len());
        json!({"ResultSet": {"Rows": all[from..next.unwrap_or(all.len())]}, "NextToken": next.map(|next| next.to_string())})
    }
}
