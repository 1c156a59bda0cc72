//! The native menu. An item's id is the name of the page's command that it runs.

use dlqx_model::desktop::ShellEvent;
use tauri::{
    AppHandle, Wry,
    async_runtime::spawn,
    menu::{Menu, MenuEvent, MenuItem, Submenu, SubmenuBuilder},
};

use crate::{shell::Shell, window};

/// The id, the text, and the key that goes with Ctrl or Cmd.
type Item = (&'static str, &'static str, &'static str);

const FILE: [Item; 3] =
    [("Connections", "Switch Connection…", "O"), ("CopyLink", "Copy Link", "L"), ("Quit", "Quit", "Q")];
const VIEW: [Item; 9] = [
    ("GoOverview", "Overview", "0"),
    ("GoPatterns", "Investigate", "1"),
    ("GoTasks", "Tasks", "2"),
    ("GoHistory", "History", "3"),
    ("GoTriage", "Triage", "4"),
    ("Back", "Back", "["),
    ("Forward", "Forward", "]"),
    ("Refresh", "Refresh", "R"),
    ("SwitchTheme", "Dark or Light", "D"),
];
const HELP: [Item; 2] = [("Palette", "Run a Command…", "K"), ("Help", "All Keys", "/")];

pub fn build(app: &AppHandle) -> tauri::Result<Menu<Wry>> {
    let submenu = |title: &str, items: &[Item]| {
        let submenu = Submenu::new(app, title, true)?;
        for (id, text, key) in items {
            submenu.append(&MenuItem::with_id(app, *id, text, true, Some(format!("CmdOrCtrl+{key}")))?)?;
        }
        tauri::Result::Ok(submenu)
    };
    // On macOS the clipboard's keys work only if these are in the menu.
    let edit = SubmenuBuilder::new(app, "Edit").cut().copy().paste().select_all().build()?;
    Menu::with_items(app, &[&submenu("File", &FILE)?, &edit, &submenu("View", &VIEW)?, &submenu("Help", &HELP)?])
}

pub fn chosen(app: &AppHandle, event: MenuEvent) {
    match event.id().as_ref() {
        "Quit" => _ = spawn(Shell::of(app).quit()),
        "Back" => window::run(app, "history.back()"),
        "Forward" => window::run(app, "history.forward()"),
        command => Shell::of(app).tell_page(ShellEvent::Command(command.to_owned())),
    }
}
