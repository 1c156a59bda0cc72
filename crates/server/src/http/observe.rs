//! The request log and the metrics. Both name a route by its pattern, so no filter, id or token can reach them.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::header,
    middleware::Next,
    response::{IntoResponse, Response},
};
use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::Site;
use crate::Actor;

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    scans: Gauge,
    replays: Gauge,
    open_tasks: Family<Labels, Gauge>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut metrics = Self {
            registry: Registry::with_prefix("dlqx"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.01, 2.5, 10))),
            scans: Gauge::default(),
            replays: Gauge::default(),
            open_tasks: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("http_requests", "Requests answered", metrics.requests.clone());
        registry.register("http_request_duration_seconds", "Time to answer", metrics.durations.clone());
        registry.register("scans_running", "Scans under way", metrics.scans.clone());
        registry.register("replays_running", "Replays that this server is sending", metrics.replays.clone());
        registry.register(
            "open_tasks",
            "Collected tasks that are neither replayed nor dismissed",
            metrics.open_tasks.clone(),
        );
        metrics
    }
}

pub(super) async fn show_metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    site.metrics.scans.set(site.explorer.running_scans() as i64);
    site.metrics.replays.set(site.explorer.running_replays() as i64);
    site.metrics.open_tasks.clear();
    for (cell, tasks) in site.explorer.open_tasks() {
        let labels = vec![("environment", escaped(&cell.environment)), ("cell", escaped(&cell.name))];
        site.metrics.open_tasks.get_or_create(&labels).set(tasks as i64);
    }
    let mut text = String::new();
    encode(&mut text, &site.metrics.registry).expect("writing to a string cannot fail");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

/// The encoder leaves escaping to us.
fn escaped(label: &str) -> String {
    label.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

pub(super) async fn record(State(site): State<Arc<Site>>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("", MatchedPath::as_str);
    let route = route.strip_prefix(&site.explorer.server.base_path()).unwrap_or(route).to_owned();
    let method = request.method().clone();
    let started = Instant::now();
    let response = next.run(request).await;

    let status = response.status().as_u16();
    let seconds = started.elapsed().as_secs_f64();
    if !matches!(route.as_str(), "/healthz" | "/metrics") {
        let actor = response.extensions().get::<Actor>().map(|actor| actor.name.as_str());
        tracing::info!(target: "dlqx_request", %method, route, status, seconds, actor, "request");
        site.metrics.durations.get_or_create(&vec![("route", route.clone())]).observe(seconds);
        site.metrics.requests.get_or_create(&vec![("route", route), ("status", status.to_string())]).inc();
    }
    response
}
