//! Takes replayed tasks over HTTP. Those whose cause is not fixed die again, into the archive.

use std::{
    collections::{HashMap, HashSet},
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use axum::{
    Router,
    extract::State,
    http::{HeaderMap, StatusCode},
    routing::post,
};
use chrono::Utc;
use rand::{RngExt, rngs::SmallRng};
use tokio::{net::TcpListener, sync::Mutex};

use crate::{archive, schedule, task::Task};

const SECONDS_BETWEEN_WRITES: u32 = 2;

struct Worker {
    known: HashMap<String, Task>,
    handled_keys: HashSet<String>,
    unwritten: Vec<Task>,
    random: SmallRng,
}

type Shared = Arc<Mutex<Worker>>;

pub fn spawn(listener: TcpListener, folder: PathBuf, tasks: Vec<Task>, random: SmallRng) {
    let known = tasks.into_iter().map(|task| (task.id(), task)).collect();
    let worker = Arc::new(Mutex::new(Worker { known, handled_keys: HashSet::new(), unwritten: Vec::new(), random }));
    let routes = Router::new()
        .route("/{cell}/{channel}", post(take_task))
        .route("/billing", post(async || StatusCode::ACCEPTED))
        .with_state(worker.clone());
    tokio::spawn(axum::serve(listener, routes).into_future());
    tokio::spawn(keep_dying(worker, folder));
}

async fn take_task(State(worker): State<Shared>, headers: HeaderMap) -> StatusCode {
    let header = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default().to_owned();
    let worker = &mut *worker.lock().await;
    let Some(mut task) = worker.known.get(&header("dlqx-task-id")).cloned() else { return StatusCode::NOT_FOUND };
    if worker.handled_keys.insert(header("idempotency-key")) && worker.random.random_bool(task.fault.relapse) {
        task.dead_at = Utc::now();
        task.replay_id = Some(header("dlqx-replay-id"));
        worker.unwritten.push(task);
    }
    StatusCode::ACCEPTED
}

async fn keep_dying(worker: Shared, folder: PathBuf) {
    let mut seconds = tokio::time::interval(Duration::from_secs(1));
    for second in 1.. {
        seconds.tick().await;
        let worker = &mut *worker.lock().await;
        for task in schedule::this_second(Utc::now(), &mut worker.random) {
            worker.known.insert(task.id(), task.clone());
            worker.unwritten.push(task);
        }
        if second % SECONDS_BETWEEN_WRITES == 0
            && let Err(error) = archive::append(&folder, &std::mem::take(&mut worker.unwritten))
        {
            tracing::warn!("The demo's worker cannot write its dead tasks: {error}");
        }
    }
}
