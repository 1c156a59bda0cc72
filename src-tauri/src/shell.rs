//! The app's state: the connection that is open, and how it changes.

use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::Context;
use directories::ProjectDirs;
use dlqx_model::{
    Error, ErrorKind, Result, Setup,
    desktop::{Connection, ShellEvent, ShellState},
    format::plural,
};
use dlqx_server::{Client, Explorer, PendingSignIn};
use tauri::{AppHandle, Manager, async_runtime::JoinHandle};
use tokio::sync::SetOnce;

use crate::{
    backend::{Backend, Demo, config_of, failed},
    settings::Settings,
    tokens::Tokens,
    watch, window,
};

pub struct Shell {
    pub app: AppHandle,
    pub settings: Settings,
    pub demo: Demo,
    /// Set once the connection that the app starts with has opened or failed.
    pub started: SetOnce<()>,
    tokens: Tokens,
    session: Mutex<Session>,
}

#[derive(Default)]
struct Session {
    open: Option<(Connection, Backend)>,
    problem: Option<String>,
    /// Local connections that have been left. Their replays go on.
    left: Vec<Arc<Explorer>>,
    signing_in: Option<Arc<PendingSignIn>>,
    events: Vec<ShellEvent>,
    alerts: Option<JoinHandle<()>>,
    is_quitting: bool,
}

impl Shell {
    pub fn new(app: AppHandle) -> anyhow::Result<Self> {
        let folders = ProjectDirs::from("", "", "dlq-explorer").context("There is no home folder for the settings")?;
        let settings = Settings::load(folders.config_dir().join("connections.json"));
        Ok(Self {
            app,
            settings,
            demo: Demo::default(),
            started: SetOnce::new(),
            tokens: Tokens::default(),
            session: Mutex::default(),
        })
    }

    pub fn of(app: &AppHandle) -> Arc<Self> {
        app.state::<Arc<Self>>().inner().clone()
    }

    fn session(&self) -> MutexGuard<'_, Session> {
        self.session.lock().expect("nothing panics under this lock")
    }

    pub fn backend(&self) -> Result<Backend> {
        self.session()
            .open
            .as_ref()
            .map(|(_, backend)| backend.clone())
            .ok_or_else(|| Error::conflict("No connection is open."))
    }

    fn current(&self) -> Option<Connection> {
        self.session().open.as_ref().map(|(connection, _)| connection.clone())
    }

    pub async fn state(&self) -> ShellState {
        self.started.wait().await;
        let current = self.current();
        let problem = self.session().problem.take();
        let token_in_memory = self.tokens.is_in_memory(current.as_ref().map_or("", Connection::name)).await;
        ShellState { current, remembered: self.settings.recent(), problem, token_in_memory }
    }

    /// Opens no browser: nobody has asked for one yet.
    pub async fn open_at_start(self: &Arc<Self>, connection: Connection) {
        let problem = self.open(connection, None).await.err();
        self.session().problem = problem.map(|error| error.message);
    }

    /// Switches the page over, or returns a note when the user must first sign in with the browser.
    pub async fn connect(self: &Arc<Self>, connection: Connection, token: Option<String>) -> Result<Option<String>> {
        let has_own_token = token.is_some();
        match self.open(connection.clone(), token).await {
            Err(error) if error.kind == ErrorKind::Unauthenticated && !has_own_token => {
                self.sign_in(connection.name()).map(Some)
            }
            opened => opened.map(|()| window::start_afresh(&self.app)).map(|()| None),
        }
    }

    async fn open(self: &Arc<Self>, connection: Connection, token: Option<String>) -> Result<()> {
        let connection = self.as_remembered(connection);
        let (connection, backend) = match config_of(&connection, &self.demo).await? {
            Some(config) => (connection, Backend::local(config).await?),
            None => {
                let url = Client::new(connection.name(), None)?.url().to_owned();
                let server =
                    Client::new(&url, if token.is_some() { token.clone() } else { self.tokens.get(&url).await })?;
                server.get::<Setup>("setup").await?;
                if let Some(token) = token {
                    self.tokens.keep(&url, token).await;
                }
                (Connection::Server { url }, Backend::Remote(server))
            }
        };
        if let Backend::Local { explorer, .. } = &backend {
            explorer.keep_watch("dlqx://open/").await?;
            for replay in explorer.resume_interrupted().await? {
                watch::until_it_ends(self.app.clone(), backend.clone(), replay);
            }
        }
        self.settings.remember(&connection);
        let mut session = self.session();
        session.alerts.replace(watch::alerts(self.app.clone(), backend.clone())).inspect(|before| before.abort());
        if let Some((_, Backend::Local { explorer, .. })) = session.open.replace((connection, backend)) {
            session.left.push(explorer);
        }
        session.left.retain(|explorer| explorer.running_replays() > 0);
        Ok(())
    }

    /// A folder that is dropped or named again keeps the destination, profile and errors that it was given.
    fn as_remembered(&self, connection: Connection) -> Connection {
        let is_bare = matches!(connection, Connection::Archive { profile: None, destination: None, errors: None, .. });
        self.settings
            .recent()
            .into_iter()
            .find(|known| is_bare && known.name() == connection.name())
            .unwrap_or(connection)
    }

    pub fn sign_in_again(&self) -> Result<String> {
        self.sign_in(self.current().as_ref().map_or("", Connection::name))
    }

    fn sign_in(&self, server: &str) -> Result<String> {
        let (address, pending) = Client::new(server, None)?.begin_sign_in();
        self.session().signing_in = Some(Arc::new(pending));
        open::that_detached(&address).map_err(|_| failed(format!("No browser could be started. Open {address}")))?;
        Ok("Finish signing in with your browser.".to_owned())
    }

    pub async fn finish_sign_in(self: &Arc<Self>, code: String) -> Result<Option<String>> {
        let pending = self
            .session()
            .signing_in
            .clone()
            .ok_or_else(|| Error::conflict("No sign-in was started from this app."))?;
        let token = pending.finish(code).await?;
        let server = Connection::Server { url: pending.server.url().to_owned() };
        self.session().signing_in = None;
        let is_renewal = self.current().as_ref() == Some(&server);
        self.open(server, Some(token)).await?;
        // After a renewal the view is still good.
        if is_renewal {
            window::reload(&self.app)
        } else {
            window::start_afresh(&self.app)
        }
        Ok(None)
    }

    pub async fn forget(&self, connection: &Connection) {
        self.settings.forget(connection);
        if !connection.is_local() {
            self.tokens.forget(connection.name()).await;
        }
    }

    /// Shows how something ended that the page did not ask for.
    pub fn report(&self, outcome: Result<Option<String>>) {
        let Some(text) = outcome.unwrap_or_else(|error| Some(error.message)) else { return };
        if self.current().is_some() {
            self.tell_page(ShellEvent::Notice(text));
        } else {
            self.session().problem = Some(text);
            window::reload(&self.app);
        }
    }

    /// A link waits for a connection to open; anything else would by then be stale.
    pub fn tell_page(&self, event: ShellEvent) {
        if self.current().is_some() || matches!(event, ShellEvent::Link(_)) {
            self.session().events.push(event);
            window::nudge(&self.app);
        }
    }

    pub fn take_events(&self) -> Vec<ShellEvent> {
        std::mem::take(&mut self.session().events)
    }

    pub async fn quit(self: Arc<Self>) {
        if std::mem::replace(&mut self.session().is_quitting, true) {
            return;
        }
        let mut explorers = self.session().left.clone();
        if let Ok(Backend::Local { explorer, .. }) = self.backend() {
            explorers.push(explorer);
        }
        let running: usize = explorers.iter().map(|explorer| explorer.running_replays()).sum();
        if running > 0 && !window::confirm_quit(&self.app, &plural(running as u64, "replay")).await {
            self.session().is_quitting = false;
            return;
        }
        for explorer in explorers {
            explorer.shut_down().await;
        }
        self.app.exit(0);
    }
}
