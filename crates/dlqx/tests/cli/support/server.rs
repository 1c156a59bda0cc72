use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
    sync::{Arc, LazyLock, Mutex},
};

use reqwest::{Client, Method, RequestBuilder};
use serde_json::{Value, json};

use super::{DAY, Process, Site, eventually};

pub struct Server {
    pub url: String,
    pub process: Arc<Mutex<Process>>,
    token: Option<String>,
}

impl Server {
    pub fn of(site: &Site) -> Self {
        let mut command = site.dlqx(&["serve", "--config", "dlqx.toml"]);
        command.env("DLQX_LOG", "dlqx=error");
        Self::start(command)
    }

    pub fn start(mut command: Command) -> Self {
        let mut process = Process(command.args(["--listen", "127.0.0.1:0"]).stdout(Stdio::piped()).spawn().unwrap());
        let greeting = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { url: greeting.rsplit(' ').next().unwrap().to_owned(), process: Arc::new(process.into()), token: None }
    }

    pub fn with_token(&self, token: String) -> Self {
        Self { url: self.url.clone(), process: self.process.clone(), token: Some(token) }
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        static CLIENT: LazyLock<Client> =
            LazyLock::new(|| Client::builder().pool_max_idle_per_host(0).build().unwrap());
        self.token.iter().fold(CLIENT.request(method, format!("{}{path}", self.url)), RequestBuilder::bearer_auth)
    }

    pub async fn get(&self, path: &str) -> Value {
        let response = self.request(Method::GET, &format!("api/v1/{path}")).send().await.unwrap();
        response.error_for_status().unwrap().json().await.unwrap()
    }

    pub async fn try_post(&self, path: &str, body: Value) -> (u16, Value) {
        let response = self.request(Method::POST, &format!("api/v1/{path}")).json(&body).send().await.unwrap();
        (response.status().as_u16(), response.json().await.unwrap())
    }

    pub async fn post(&self, path: &str, body: Value) -> Value {
        let (status, answer) = self.try_post(path, body).await;
        assert_eq!(status, 200, "{answer}");
        answer
    }

    pub async fn preview(&self, query: Value) -> Value {
        self.post("plans", json!({"query": query})).await
    }

    pub async fn confirm(&self, plan: &Value) -> Value {
        self.confirm_with(plan, json!({})).await
    }

    pub async fn confirm_with(&self, plan: &Value, more: Value) -> Value {
        let mut request = json!({"plan_id": plan["plan_id"], "reason": "fixed", "rate": 100_000});
        request.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        self.post("replays", request).await
    }

    /// Waits until the first replay is as wanted.
    pub async fn until(&self, is_wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(async || Some(self.get("replays/R-1").await).filter(&is_wanted)).await
    }

    pub async fn ended(&self, replay: &Value) -> Value {
        let path = format!("replays/{}", replay["id"].as_str().unwrap());
        eventually(async || Some(self.get(&path).await).filter(|replay| !replay["ended_at"].is_null())).await
    }
}

/// The whole day in the cell `a`, with more keys.
pub fn query(more: Value) -> Value {
    let mut query = json!({"environment": "prod", "cells": ["a"], "from": DAY[1], "to": DAY[3]});
    query.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    query
}

/// A replay's state, then its counts: sent, failed, in doubt, skipped.
pub fn outcome(replay: &Value) -> (&str, [u64; 4]) {
    (
        replay["state"].as_str().unwrap(),
        ["sent", "failed", "in_doubt", "skipped"].map(|key| replay[key].as_u64().unwrap()),
    )
}
