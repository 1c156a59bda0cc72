//! Every way in which the view can leave the page.

use leptos::prelude::*;

use super::modal::{Close, Modal};
use crate::{
    app::{App, Pane},
    parts::Key,
    state::commands::Command,
};

const WAYS: [(Command, &str); 4] = [
    (Command::ExportCsv, "Save the tasks as CSV"),
    (Command::ExportLines, "Save the tasks as JSON Lines"),
    (Command::CopySummary, "Copy an incident summary"),
    (Command::CopyLink, "Copy a link to this view"),
];

#[component]
pub fn Export() -> impl IntoView {
    let app = App::get();
    let way = move |(command, label): (Command, &'static str)| {
        let refusal = untrack(|| app.refusal(command));
        let run = move || {
            app.close_dialog();
            app.run(Pane::Main, command);
        };
        app.on(Pane::Dialog, command, run);
        view! {
            <button class="option choice" disabled=refusal.is_some() title=refusal.clone() autofocus=refusal.is_none() on:click=move |_| run()>
                {label}<span class="end row"><Key of=command /></span>
            </button>
        }
    };
    view! {
        <Modal label="Export" class="narrow-dialog choices" closes_on_backdrop=true>
            <header class="row"><h2>"Export"</h2><Close /></header>
            <div class="options">{WAYS.map(way)}</div>
            <p class="t3 sm aside">"A file holds the selected tasks, or else all that match."</p>
        </Modal>
    }
}
