//! The window, and the native dialogs over it.

use dlqx_model::{
    Error, Result,
    desktop::{Pick, SaveRequest},
};
use tauri::{
    AppHandle, DragDropEvent, Manager, WebviewUrl, WebviewWindowBuilder, Window, WindowEvent,
    async_runtime::{spawn, spawn_blocking},
};
use tauri_plugin_dialog::{DialogExt, MessageDialogButtons, MessageDialogKind};

use crate::{launch::connection_for, shell::Shell};

pub const SCHEME: &str = "dlqx-app";
const LABEL: &str = "main";
/// Windows serves a private scheme as a host under `localhost`.
const HOME: &str = if cfg!(windows) { "http://dlqx-app.localhost/" } else { "dlqx-app://localhost/" };

pub fn create(app: &AppHandle) -> anyhow::Result<()> {
    WebviewWindowBuilder::new(app, LABEL, WebviewUrl::CustomProtocol(HOME.parse()?))
        .title("DLQ Explorer")
        .inner_size(1440.0, 900.0)
        .min_inner_size(800.0, 480.0)
        .on_navigation(|url| url.as_str().starts_with(HOME))
        .build()?;
    Ok(())
}

pub fn handle_event(window: &Window, event: &WindowEvent) {
    match event {
        WindowEvent::CloseRequested { api, .. } => {
            api.prevent_close();
            spawn(Shell::of(window.app_handle()).quit());
        }
        WindowEvent::DragDrop(DragDropEvent::Drop { paths, .. }) => {
            let Some(connection) = paths.first().map(|path| connection_for(path)) else { return };
            let shell = Shell::of(window.app_handle());
            spawn(async move { shell.report(shell.connect(connection, None).await) });
        }
        _ => {}
    }
}

pub fn bring_forward(app: &AppHandle) {
    if let Some(window) = app.get_webview_window(LABEL) {
        _ = window.unminimize();
        _ = window.set_focus();
    }
}

/// Only constant scripts run in the page. Data reaches it through `routes`.
pub fn run(app: &AppHandle, script: &'static str) {
    if let Some(window) = app.get_webview_window(LABEL) {
        _ = window.eval(script);
    }
}

pub fn nudge(app: &AppHandle) {
    run(app, "dispatchEvent(new Event('dlqx-shell'))");
}

pub fn reload(app: &AppHandle) {
    run(app, "location.reload()");
}

/// The view of one connection means nothing in the next.
pub fn start_afresh(app: &AppHandle) {
    run(app, "location.replace('/')");
}

pub async fn pick(app: &AppHandle, what: Pick) -> Option<String> {
    let dialog = app.dialog().file();
    let picked = spawn_blocking(move || match what {
        Pick::Folder => dialog.set_title("Open a folder of dead tasks").blocking_pick_folder(),
        Pick::Config => dialog.set_title("Open a config file").add_filter("TOML", &["toml"]).blocking_pick_file(),
    });
    Some(picked.await.ok()??.into_path().ok()?.display().to_string())
}

pub async fn save(app: &AppHandle, SaveRequest { name, text }: SaveRequest) -> Result<()> {
    let dialog = app.dialog().file().set_title("Save the export").set_file_name(name);
    let saving = spawn_blocking(move || {
        let Some(path) = dialog.blocking_save_file().and_then(|path| path.into_path().ok()) else { return Ok(()) };
        std::fs::write(&path, text)
            .map_err(|error| Error::unavailable(format!("Cannot write {}: {error}", path.display())))
    });
    saving.await.map_err(|error| Error::unavailable(error.to_string()))?
}

pub async fn confirm_quit(app: &AppHandle, replays: &str) -> bool {
    let question = app
        .dialog()
        .message(format!(
            "This app is still sending {replays}. Quitting stops that until you open the same connection again."
        ))
        .title("Quit during a replay?")
        .kind(MessageDialogKind::Warning)
        .buttons(MessageDialogButtons::OkCancelCustom("Quit".into(), "Keep sending".into()));
    spawn_blocking(move || question.blocking_show()).await.unwrap_or(false)
}
