//! The desktop app: the same page and router in a window, on a private scheme, with no listening port.
//!
//! The page has no Tauri capability and never sees a token. All that it can ask for is in `routes`.

#![cfg_attr(not(debug_assertions), windows_subsystem = "windows")]

mod backend;
mod launch;
mod menu;
mod routes;
mod settings;
mod shell;
mod tokens;
mod watch;
mod window;

use std::sync::Arc;

use clap::Parser;
use tauri::{Manager, RunEvent, async_runtime::spawn};

use launch::Launch;
use shell::Shell;

fn main() -> anyhow::Result<()> {
    dlqx_server::serve_transform_if_asked();
    let launch = Launch::parse();
    tracing_subscriber::fmt().with_env_filter("dlqx=warn").with_writer(std::io::stderr).init();

    let app = tauri::Builder::default()
        // First, so that a second launch hands over before anything else starts.
        .plugin(tauri_plugin_single_instance::init(|app, arguments, folder| {
            window::bring_forward(app);
            if let Ok(launch) = Launch::try_parse_from(arguments) {
                spawn(launch.carry_out(Shell::of(app), folder.into()));
            }
        }))
        .plugin(tauri_plugin_deep_link::init())
        .plugin(tauri_plugin_dialog::init())
        .plugin(tauri_plugin_notification::init())
        .plugin(tauri_plugin_window_state::Builder::default().build())
        .register_asynchronous_uri_scheme_protocol(window::SCHEME, |context, request, responder| {
            let shell = Shell::of(context.app_handle());
            spawn(async move { responder.respond(routes::answer(shell, request).await) });
        })
        .menu(menu::build)
        .on_menu_event(menu::chosen)
        .on_window_event(window::handle_event)
        .setup(|app| {
            let shell = Arc::new(Shell::new(app.handle().clone())?);
            app.manage(shell.clone());
            launch::take_links(app.handle());
            spawn(launch.start(shell, std::env::current_dir()?));
            Ok(window::create(app.handle())?)
        })
        .build(tauri::generate_context!())?;

    app.run(|app, event| match event {
        // Without a code it is the system that asks, and the user may not know that a replay is running.
        RunEvent::ExitRequested { code: None, api, .. } => {
            api.prevent_exit();
            spawn(Shell::of(app).quit());
        }
        RunEvent::Exit => Shell::of(app).demo.remove_files(),
        _ => {}
    });
    Ok(())
}
