//! Whether a message can keep its routing key on the way straight to its queue.
//!
//! The default exchange takes it there by a `BCC` header, which the broker then hides. It would also take it to any
//! queue that is named like the key.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use dlqx_model::{Error, ErrorKind, Result};
use tokio::sync::Mutex;

use super::Link;

const REMEMBER_FOR: Duration = Duration::from_secs(30);
const MOST_REMEMBERED: usize = 10_000;

/// The keys that no queue was named like, and when.
#[derive(Default)]
pub(super) struct RoutingKeys(Mutex<HashMap<String, Instant>>);

impl RoutingKeys {
    /// The outer error is the connection's. The inner one says why the key cannot be kept.
    pub async fn check(&self, link: &Link, key: &str) -> Result<Result<()>> {
        let mut free = self.0.lock().await;
        if key.is_empty() || free.get(key).is_some_and(|since| since.elapsed() < REMEMBER_FOR) {
            return Ok(Ok(()));
        }
        let why = match link.look_up(key).await {
            Err(error) if error.kind == ErrorKind::NotFound => {
                if free.len() >= MOST_REMEMBERED {
                    free.clear();
                }
                free.insert(key.to_owned(), Instant::now());
                return Ok(Ok(()));
            }
            Err(error) if error.kind == ErrorKind::Unavailable => return Err(error),
            Err(error) if error.kind == ErrorKind::Forbidden => {
                "this login may not ask whether a queue is named like it"
            }
            _ => "another queue is named like it",
        };
        Ok(Err(Error::conflict(format!("The routing key {key:?} cannot be kept: {why}."))))
    }
}
