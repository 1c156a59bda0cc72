//! Team servers' tokens: in the OS keychain, or in memory where there is none. Never in a file.

use std::collections::HashMap;

use keyring::Entry;
use tokio::{sync::Mutex, task::spawn_blocking};

const SERVICE: &str = "DLQ Explorer";

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<String, String>>);

impl Tokens {
    pub async fn get(&self, server: &str) -> Option<String> {
        let in_memory = self.0.lock().await.get(server).cloned();
        if in_memory.is_some() { in_memory } else { in_keychain(server, |entry| entry.get_password()).await }
    }

    pub async fn keep(&self, server: &str, token: String) {
        let secret = token.clone();
        match in_keychain(server, move |entry| entry.set_password(&secret)).await {
            Some(()) => self.0.lock().await.remove(server),
            None => self.0.lock().await.insert(server.to_owned(), token),
        };
    }

    pub async fn is_in_memory(&self, server: &str) -> bool {
        self.0.lock().await.contains_key(server)
    }

    pub async fn forget(&self, server: &str) {
        self.0.lock().await.remove(server);
        in_keychain(server, |entry| entry.delete_credential()).await;
    }
}

/// On a thread of its own: a locked keychain waits for the user.
async fn in_keychain<T: Send + 'static>(
    server: &str,
    action: impl FnOnce(Entry) -> keyring::Result<T> + Send + 'static,
) -> Option<T> {
    let server = server.to_owned();
    spawn_blocking(move || Entry::new(SERVICE, &server).and_then(action).ok()).await.ok()?
}
