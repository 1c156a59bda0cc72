//! The palette and the help: two views of the table of commands.

use leptos::prelude::*;

use super::{
    modal::{Close, Modal},
    picker::Picker,
};
use crate::{
    app::{App, Pane},
    parts::Key,
    state::commands::{self, Entry, TABLE},
};

#[component]
pub fn Palette(pane: Pane) -> impl IntoView {
    let app = App::get();
    let typed = RwSignal::new(String::new());
    let found = Signal::derive(move || {
        commands::search(&typed.read()).filter(|entry| app.can_run(pane, entry.command)).collect::<Vec<_>>()
    });
    let choose = move |entry: Option<&Entry>| {
        if let Some(entry) = entry {
            app.close_dialog();
            app.run(pane, entry.command);
        }
    };
    let row = move |entry: &Entry| {
        view! { {app.say(entry.label)}<span class="end row"><Key of=entry.command /></span> }.into_any()
    };
    view! {
        <Modal label="Run a command" class="commands" closes_on_backdrop=true>
            <Picker label="Command" placeholder="Type a command" typed found row choose />
            <Show when=move || found.read().is_empty()><p class="t3 aside">"No command here matches."</p></Show>
        </Modal>
    }
}

#[component]
pub fn Help() -> impl IntoView {
    let line = |entry: &Entry| {
        let keys = entry.keys.iter().map(|key| view! { <kbd>{*key}</kbd> }).collect_view();
        let unbound = entry.keys.is_empty().then_some("in the palette");
        view! { <div class="row"><dt>{App::get().say(entry.label)}</dt><dd class="row end t3 sm">{keys}{unbound}</dd></div> }
    };
    let group = move |entries: &[Entry]| view! { <section><h3>{entries[0].group}</h3><dl>{entries.iter().map(line).collect_view()}</dl></section> };
    view! {
        <Modal label="Keys" class="help" closes_on_backdrop=true>
            <header class="row">
                <h2>"Keys"</h2><span class="t3 sm">"No single key sends anything. On a Mac, Cmd works for Ctrl."</span>
                <Close />
            </header>
            <div class="scroll" tabindex="0" autofocus><div class="groups">{TABLE.chunk_by(|a, b| a.group == b.group).map(group).collect_view()}</div></div>
        </Modal>
    }
}
