//! The request log and the metrics. Both name a route by its pattern, so no filter, id or token can reach them.

use std::{sync::Arc, time::Instant};

use axum::{
    extract::{MatchedPath, Request, State},
    http::{StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use dlqx_cell::{Cell, source::OpenTasks};
use dlqx_model::format::plural;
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

/// The routes that probes and scrapers ask for.
pub(super) const PROBES: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

type Labels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels, Counter>,
    durations: Family<Labels, Histogram, fn() -> Histogram>,
    scans: Gauge,
    replays: Gauge,
    open_tasks: Family<Labels, Gauge>,
    open_tasks_gaps: Family<Labels, Gauge>,
    watch_stalled: Family<Labels, Gauge>,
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
            open_tasks_gaps: Family::default(),
            watch_stalled: Family::default(),
        };
        let registry = &mut metrics.registry;
        registry.register("http_requests", "Requests answered", metrics.requests.clone());
        registry.register("http_request_duration_seconds", "Time to answer", metrics.durations.clone());
        registry.register("scans_running", "Scans under way", metrics.scans.clone());
        registry.register("replays_running", "Replays that this server is sending", metrics.replays.clone());
        registry.register(
            "open_tasks",
            "A queue's tasks that are neither replayed nor dismissed",
            metrics.open_tasks.clone(),
        );
        registry.register(
            "open_tasks_gaps",
            "1 while the open tasks could not all be counted",
            metrics.open_tasks_gaps.clone(),
        );
        registry.register(
            "watch_stalled",
            "1 while a cell that should be watched is not",
            metrics.watch_stalled.clone(),
        );
        metrics
    }
}

pub(super) async fn show_metrics(State(site): State<Arc<Site>>) -> impl IntoResponse {
    site.metrics.scans.set(site.explorer.running_scans() as i64);
    site.metrics.replays.set(site.explorer.running_replays() as i64);
    site.metrics.open_tasks.clear();
    for (cell, OpenTasks { count, has_gaps }) in site.explorer.open_tasks() {
        site.metrics.open_tasks_gaps.get_or_create(&labels_of(cell)).set(has_gaps.into());
        if let Some(count) = count {
            site.metrics.open_tasks.get_or_create(&labels_of(cell)).set(count as i64);
        }
    }
    for (cell, is_stalled) in site.explorer.watched_cells() {
        site.metrics.watch_stalled.get_or_create(&labels_of(cell)).set(is_stalled.into());
    }
    let mut text = String::new();
    encode(&mut text, &site.metrics.registry).expect("writing to a string cannot fail");
    ([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
}

pub(super) async fn show_readiness(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    match site.explorer.watched_cells().filter(|(_, is_stalled)| *is_stalled).count() as u64 {
        0 => (StatusCode::OK, "ok\n".to_owned()),
        stalled => {
            let text = format!("The watch of {} has stalled. The log says why.\n", plural(stalled, "cell"));
            (StatusCode::SERVICE_UNAVAILABLE, text)
        }
    }
}

fn labels_of(cell: &Cell) -> Labels {
    vec![("environment", escaped(&cell.environment)), ("cell", escaped(&cell.name))]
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
    if !PROBES.contains(&route.as_str()) {
        let actor = response.extensions().get::<Actor>().map(|actor| actor.name.as_str());
        tracing::info!(target: "dlqx_request", %method, route, status, seconds, actor, "request");
        site.metrics.durations.get_or_create(&vec![("route", route.clone())]).observe(seconds);
        site.metrics.requests.get_or_create(&vec![("route", route), ("status", status.to_string())]).inc();
    }
    response
}
