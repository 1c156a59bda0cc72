use std::sync::{Arc, Mutex};

use axum::{
    Router,
    body::Bytes,
    http::{HeaderMap, StatusCode},
};
use tokio::sync::{Notify, Semaphore};

use super::eventually;

#[derive(Clone)]
pub struct Received {
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Received {
    pub fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub fn task_id(&self) -> &str {
        self.header("dlqx-task-id")
    }
}

/// An HTTP destination on a thread of its own. It notes each request, then answers when it is allowed to.
pub struct Receiver {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
    allowed: Arc<Semaphore>,
    gone: Arc<Notify>,
}

impl Receiver {
    pub fn accepting() -> Self {
        Self::answering(|_| (200, String::new()))
    }

    pub fn answering(answer: impl Fn(&Received) -> (u16, String) + Send + Sync + 'static) -> Self {
        Self::at("127.0.0.1:0", answer)
    }

    pub fn at(address: &str, answer: impl Fn(&Received) -> (u16, String) + Send + Sync + 'static) -> Self {
        let listener = std::net::TcpListener::bind(address).unwrap();
        listener.set_nonblocking(true).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let received = Arc::new(Mutex::new(Vec::new()));
        let allowed = Arc::new(Semaphore::new(1 << 30));
        let shared = (received.clone(), allowed.clone(), Arc::new(answer));
        let routes = Router::new().fallback(move |headers, body| {
            let (received, allowed, answer) = shared.clone();
            async move {
                let request = Received { headers, body };
                received.lock().unwrap().push(request.clone());
                allowed.acquire().await.unwrap().forget();
                let (status, body) = answer(&request);
                (StatusCode::from_u16(status).unwrap(), body)
            }
        });
        let gone = Arc::new(Notify::new());
        let told = gone.clone();
        std::thread::spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(async {
                tokio::spawn(axum::serve(tokio::net::TcpListener::from_std(listener).unwrap(), routes).into_future());
                told.notified().await;
            })
        });
        Self { url, received, allowed, gone }
    }

    /// Answers that many requests, and holds the later ones until `release`.
    pub fn holding_after(answers: usize) -> Self {
        let receiver = Self::accepting();
        receiver.allowed.forget_permits(usize::MAX);
        receiver.allowed.add_permits(answers);
        receiver
    }

    /// Stops listening and drops every connection, as a crash would.
    pub fn go_away(&self) {
        self.gone.notify_one();
    }

    pub fn release(&self) {
        self.allowed.add_permits(1 << 30);
    }

    pub fn destination(&self) -> String {
        format!("kind = 'http', url = '{}/tasks'", self.url)
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    /// In name order.
    pub fn task_ids(&self) -> Vec<String> {
        let mut ids: Vec<_> = self.received().iter().map(|request| request.task_id().to_owned()).collect();
        ids.sort();
        ids
    }

    pub async fn wait_for(&self, requests: usize) {
        eventually(async || (self.received.lock().unwrap().len() >= requests).then_some(())).await;
    }
}

/// The ids of these tasks, in name order.
pub fn ids(numbers: impl IntoIterator<Item = usize>) -> Vec<String> {
    let mut ids: Vec<_> = numbers.into_iter().map(|number| format!("t-{number}")).collect();
    ids.sort();
    ids
}
