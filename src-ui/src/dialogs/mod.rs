//! Everything that opens over a screen.

mod advice;
mod commands;
mod edit;
mod problems;
mod rate;
mod replay;
mod replay_tasks;
mod scope;
mod sources;
mod triage;

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use crate::{
    app::{App, Dialog, Pane},
    shell::connections::Connections,
    state::commands::Command,
    triage::About,
};

#[component]
pub fn Dialogs() -> impl IntoView {
    let app = App::get();
    // Back and Forward change the view behind a dialog, which would then be about another one.
    Effect::watch(move || (app.question.track(), app.screen.track()), move |_, _, _| app.close_dialog(), false);
    let open = |dialog| {
        match dialog {
        Dialog::Palette(pane) => view! { <commands::Palette pane /> }.into_any(),
        Dialog::Help => view! { <commands::Help /> }.into_any(),
        Dialog::Connections => view! { <Switch /> }.into_any(),
        Dialog::Cells => view! { <scope::Cells /> }.into_any(),
        Dialog::Time => view! { <scope::Time /> }.into_any(),
        Dialog::Problems => view! { <problems::Problems /> }.into_any(),
        Dialog::Sources => view! { <sources::Sources /> }.into_any(),
Dialog::Advice(query) => view! { <advice::Playbook query /> }.into_any(),
        Dialog::About(pattern) => {
view! { <problems::Report label="Pattern" title="Why these tasks are one pattern".to_owned()><About pattern=*pattern /></problems::Report> }.into_any()
}
Dialog::Triage(pattern, action) => view! { <triage::Decide pattern action /> }.into_any(),
Dialog::Leftovers(query, tasks) => view! { <triage::Leftovers query tasks /> }.into_any(),
Dialog::Edit(request) => view! { <edit::Edit request /> }.into_any(),
        Dialog::ReplayTasks(id, outcome) => view! { <replay_tasks::ReplayTasks id outcome /> }.into_any(),
        Dialog::Rate(id, rate) => view! { <rate::Rate id rate /> }.into_any(),
        Dialog::Replay(request) => view! { <replay::ReplayDialog request /> }.into_any(),
    }
    };
    move || app.dialog.get().map(open)
}

#[component]
fn Switch() -> impl IntoView {
    let shell = App::get().shell.get_value().unwrap_or_default();
    let note = shell.token_in_memory.then_some("There is no keychain here, so the token is kept until you quit.");
    view! {
        <Modal label="Connections" class="switch choices">
            <header class="row"><h2>"Connections"</h2><span class="t3 sm cut">{note}</span></header>
            <div class="scroll"><Connections shell /></div>
        </Modal>
    }
}

/// A native modal dialog, which traps the focus and gives it back. J and K move between its `.choice` controls.
#[component]
fn Modal(label: &'static str, class: &'static str, children: Children) -> impl IntoView {
    let app = App::get();
    let dialog = NodeRef::<html::Dialog>::new();
    // One dialog that leads to another hands it the element, which takes the focus anew only if it is opened anew.
    Effect::new(move || dialog.get().into_iter().for_each(|dialog| _ = (dialog.close(), dialog.show_modal())));
    app.on(Pane::Dialog, Command::Widen, move || app.close_dialog());
    if class.contains("choices") {
        app.on(Pane::Dialog, Command::Next, || move_focus(1));
        app.on(Pane::Dialog, Command::Previous, || move_focus(-1));
    }
    view! {
        <dialog node_ref=dialog class=format!("dialog {class}") aria-label=label on:cancel=move |_: web_sys::Event| app.close_dialog()>
            {children()}
        </dialog>
    }
}

fn move_focus(by: isize) {
    let Ok(found) = document().query_selector_all("dialog .choice") else { return };
    let choices: Vec<HtmlElement> =
        (0..found.length()).filter_map(|index| found.item(index)?.dyn_into().ok()).collect();
    let current = choices.iter().position(|choice| choice.matches(":focus").unwrap_or(false));
    if let Some(choice) = choices.get(current.map_or(0, |index| index.saturating_add_signed(by))) {
        _ = choice.focus();
    }
}
