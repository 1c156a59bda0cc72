//! The palette and the help: two views of the table of commands.

use leptos::{ev::KeyboardEvent, prelude::*};

use super::modal::Modal;
use crate::{
    app::{App, Pane, browser},
    parts::{Action, Key, active_row},
    state::commands::{self, Command, Entry, TABLE},
};

#[component]
pub fn Palette(pane: Pane) -> impl IntoView {
    let app = App::get();
    let typed = RwSignal::new(String::new());
    let cursor = RwSignal::new(0usize);
    let found =
        move || commands::search(&typed.read()).filter(|entry| app.can_run(pane, entry.command)).collect::<Vec<_>>();
    let length = Signal::derive(move || found().len());
    let run = move |command| {
        app.close_dialog();
        app.run(pane, command);
    };
    let steer = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "ArrowDown" => cursor.set((cursor.get() + 1).min(length.get().saturating_sub(1))),
            "ArrowUp" => cursor.set(cursor.get().saturating_sub(1)),
            "Enter" => {
                event.prevent_default();
                if let Some(entry) = found().get(cursor.get()) {
                    run(entry.command);
                }
                return;
            }
            _ => return,
        }
        event.prevent_default();
        browser::reveal(&Pane::Dialog.row_id(cursor.get()));
    };
    let option = move |(index, entry): (usize, &'static Entry)| {
        view! {
            <li role="option" class="row" id=Pane::Dialog.row_id(index) class:cursor=move || cursor.get() == index
                aria-selected=move || (cursor.get() == index).to_string() on:click=move |_| run(entry.command)>
                {app.say(entry.label)}<span class="end row"><Key of=entry.command /></span>
            </li>
        }
    };
    view! {
        <Modal label="Run a command" class="commands">
            <input autofocus role="combobox" aria-label="Command" aria-expanded="true" aria-controls="found-commands" placeholder="Type a command"
                autocomplete="off" aria-activedescendant=active_row(Pane::Dialog, cursor.into(), length) on:keydown=steer
                on:input=move |event| { typed.set(event_target_value(&event)); cursor.set(0) } />
            <ul class="scroll" id="found-commands" role="listbox" aria-label="Commands">
                {move || found().into_iter().enumerate().map(option).collect_view()}
            </ul>
            <Show when=move || length.get() == 0><p class="t3 aside">"No command here matches."</p></Show>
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
        <Modal label="Keys" class="help">
            <header class="row">
                <h2>"Keys"</h2><span class="t3 sm">"No single key sends anything. On a Mac, Cmd works for Ctrl."</span>
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Close"</Action>
            </header>
            <div class="scroll" tabindex="0" autofocus><div class="groups">{TABLE.chunk_by(|a, b| a.group == b.group).map(group).collect_view()}</div></div>
        </Modal>
    }
}
