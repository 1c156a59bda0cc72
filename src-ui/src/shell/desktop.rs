//! The page's side of the desktop shell: its menu, its links and its state.

use dlqx_model::{
    Result,
    desktop::{SaveRequest, ShellEvent, ShellState},
};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    app::{App, Dialog, Pane, api, browser},
    state::commands::{self, Command},
};

/// Windows serves a private scheme as a host under `localhost`.
pub fn is_desktop() -> bool {
    ["dlqx-app:", "http://dlqx-app.localhost/"].iter().any(|start| browser::base_url().starts_with(start))
}

pub async fn state() -> Result<Option<ShellState>> {
    if is_desktop() { api::get("desktop").await.map(Some) } else { Ok(None) }
}

pub async fn save(name: String, text: String) -> Result<()> {
    api::post("desktop/save", &SaveRequest { name, text }).await
}

pub fn open(app: App, url: String) {
    spawn_local(
        async move { app.notice.set(api::post::<()>("desktop/open", &url).await.err().map(|error| error.message)) },
    );
}

pub fn tell(route: &'static str) {
    spawn_local(async move { _ = api::post::<()>(route, &()).await });
}

pub fn follow_shell(app: App) {
    if !is_desktop() {
        return;
    }
    let handle = move |event| match event {
        // A dialog is closed first, so that nothing from outside can act on an open one.
        ShellEvent::Command(name) => {
            app.close_dialog();
            if let Some(command) = commands::named(&name) {
                app.run(Pane::focused(), command);
            }
        }
        ShellEvent::Link(location) => app.follow_link(&location),
        ShellEvent::Notice(text) => app.notice.set(Some(text)),
    };
    let collect = move || {
        spawn_local(async move {
            for event in api::post::<Vec<ShellEvent>>("desktop/events", &()).await.unwrap_or_default() {
                handle(event);
            }
        });
    };
    collect();
    window_event_listener_untyped("dlqx-shell", move |_| collect());
    app.on(Pane::Page, Command::Connections, move || app.dialog.set(Some(Dialog::Connections)));
    app.on(Pane::Page, Command::Quit, || tell("desktop/quit"));
}
