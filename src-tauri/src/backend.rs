//! What answers the page's API: the router in this process, or a team server.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    body::{Body, Bytes, to_bytes},
    http::{Method, Request},
};
use dlqx_model::{Error, Result, desktop::Connection};
use dlqx_server::{Answer, Client, Config, Explorer};
use tempfile::TempDir;
use tokio::sync::OnceCell;
use tower::ServiceExt;

#[derive(Clone)]
pub enum Backend {
    Local { explorer: Arc<Explorer>, router: Router },
    Remote(Client),
}

impl Backend {
    pub async fn local(config: Config) -> Result<Self> {
        let explorer = Arc::new(Explorer::open(config.without_server()).await?);
        Ok(Self::Local { router: dlqx_server::router(explorer.clone(), dlqx_page::PAGE)?, explorer })
    }

    /// `path` starts with `api/v1/`.
    pub async fn send(&self, method: Method, path: &str, body: Bytes) -> Result<Answer> {
        let router = match self {
            Self::Remote(server) => return server.send(method, path, body).await,
            Self::Local { router, .. } => router.clone(),
        };
        let request =
            Request::builder().method(method).uri(format!("/{path}")).body(Body::from(body)).map_err(failed)?;
        let Ok(response) = router.oneshot(request).await;
        let (head, body) = response.into_parts();
        let status = head.status;
        let body = to_bytes(body, usize::MAX).await.map_err(failed)?;
        if status.is_success() {
            Ok(Answer::new(&head.headers, body))
        } else {
            Err(serde_json::from_slice(&body).unwrap_or_else(|_| failed(status)))
        }
    }
}

/// `None` for a team server, which has its own.
pub async fn config_of(connection: &Connection, demo: &Demo) -> Result<Option<Config>> {
    Ok(Some(match connection {
        Connection::Server { .. } => return Ok(None),
        Connection::Demo => Config::load(demo.config().await?)?,
        Connection::Config { path } => Config::load(Path::new(path))?,
        Connection::Archive { location, profile, destination, errors } => {
            let not_a_url = |_| {
                Error::invalid(
                    "The destination must be a URL, such as https://sqs.eu-west-1.amazonaws.com/123456789012/jobs.",
                )
            };
            let destination = destination.as_deref().map(str::parse).transpose().map_err(not_a_url)?;
            let mut config = Config::for_source(location, profile.clone(), destination)?;
            if let Some(location) = errors {
                config.add_errors(location, |errors| errors.profile.clone_from(profile))?;
            }
            config
        }
    }))
}

/// Generated when it is first opened, and alive until the app ends. Its worker is the one thing that listens, on loopback.
#[derive(Default)]
pub struct Demo {
    config: OnceCell<PathBuf>,
    folder: Mutex<Option<TempDir>>,
}

impl Demo {
    async fn config(&self) -> Result<&PathBuf> {
        let generate = || async {
            let folder = tempfile::Builder::new().prefix("dlqx-demo-").tempdir().map_err(failed)?;
            let config = dlqx_demo::start(folder.path()).await.map_err(failed)?;
            *self.folder.lock().map_err(failed)? = Some(folder);
            Ok(config)
        };
        self.config.get_or_try_init(generate).await
    }

    /// Tauri ends the process without running destructors.
    pub fn remove_files(&self) {
        drop(self.folder.lock().map(|mut folder| folder.take()));
    }
}

pub fn failed(error: impl std::fmt::Display) -> Error {
    Error::unavailable(format!("{error:#}"))
}
