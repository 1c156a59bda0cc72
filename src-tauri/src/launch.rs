//! What the app is started with: arguments, or a `dlqx://` link.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use clap::Parser;
use dlqx_model::desktop::{Connection, ShellEvent};
use tauri::AppHandle;
use tauri_plugin_deep_link::DeepLinkExt;
use url::Url;

use crate::shell::Shell;

#[derive(Parser)]
#[command(name = "dlqx-desktop", version, about)]
#[group(multiple = false)]
pub struct Launch {
    /// A folder, a file, s3://bucket/prefix, the URL of a broker, a queue or a stream, or a dlqx:// link
    path: Option<String>,
    /// A configuration file
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// Open a generated incident
    #[arg(long)]
    demo: bool,
}

impl Launch {
    /// The first launch. Without a place of its own it returns to the last one.
    pub async fn start(self, shell: Arc<Shell>, folder: PathBuf) {
        if let Some(connection) = self.connection(&folder).or_else(|| shell.settings.recent().into_iter().next()) {
            shell.open_at_start(connection).await;
        }
        _ = shell.started.set(());
        if let Some(link) = self.link() {
            follow(&shell, link).await;
        }
    }

    /// A later launch, whose process has handed over to this one.
    pub async fn carry_out(self, shell: Arc<Shell>, folder: PathBuf) {
        if let Some(connection) = self.connection(&folder) {
            shell.report(shell.connect(connection, None).await);
        } else if let Some(link) = self.link() {
            follow(&shell, link).await;
        }
    }

    fn link(&self) -> Option<Url> {
        Url::parse(self.path.as_ref()?).ok().filter(|url| url.scheme() == "dlqx")
    }

    fn connection(&self, folder: &Path) -> Option<Connection> {
        match (&self.path, &self.config) {
            (Some(_), _) if self.link().is_some() => None,
            (Some(url), _) if url.contains("://") => {
                Some(Connection::Archive { location: url.clone(), profile: None, destination: None, errors: None })
            }
            (Some(path), _) => Some(connection_for(&folder.join(path))),
            (None, Some(path)) => Some(Connection::Config { path: folder.join(path).display().to_string() }),
            (None, None) => self.demo.then_some(Connection::Demo),
        }
    }
}

/// For a path that was dropped or named without saying what it is.
pub fn connection_for(path: &Path) -> Connection {
    let location = path.display().to_string();
    match path.extension() {
        Some(extension) if extension == "toml" => Connection::Config { path: location },
        _ => Connection::Archive { location, profile: None, destination: None, errors: None },
    }
}

/// Anyone can make a link. It can finish a sign-in that we began, or choose a view; never a connection or an action.
async fn follow(shell: &Arc<Shell>, link: Url) {
    if link.host_str() == Some("signed-in") {
        let code = link.query_pairs().find(|(key, _)| key == "code").map(|(_, code)| code.into_owned());
        shell.report(shell.finish_sign_in(code.unwrap_or_default()).await);
    } else {
        shell.tell_page(ShellEvent::Link(format!("{}?{}", link.path(), link.query().unwrap_or_default())));
    }
}

/// macOS delivers links as events. Elsewhere they are arguments, and a build that is not installed must register itself.
pub fn take_links(app: &AppHandle) {
    #[cfg(target_os = "macos")]
    {
        let shell = Shell::of(app);
        app.deep_link().on_open_url(move |event| {
            for link in event.urls() {
                let shell = shell.clone();
                tauri::async_runtime::spawn(async move { follow(&shell, link).await });
            }
        });
    }
    #[cfg(not(target_os = "macos"))]
    if let Err(error) = app.deep_link().register_all() {
        tracing::warn!("dlqx:// links may not open this app: {error}");
    }
}
