//! Everything that opens over a screen.

mod advice;
mod choose_field;
mod commands;
mod edit;
mod export;
mod ids;
mod modal;
mod picker;
mod problems;
mod rate;
mod replay;
mod replay_tasks;
mod scope;
mod skip_canary;
mod sources;
mod triage;
mod values;

use leptos::prelude::*;

use crate::{
    app::{App, Dialog},
    shell::connections::Connections,
    triage::About,
};
use modal::{Close, Modal, Report};

#[component]
pub fn Dialogs() -> impl IntoView {
    let app = App::get();
    // Back and Forward change the view behind a dialog, which would then be about another one.
    Effect::watch(move || (app.question.track(), app.screen.track()), move |_, _, _| app.close_dialog(), false);
    move || app.dialog.get().map(open)
}

fn open(dialog: Dialog) -> AnyView {
    match dialog {
        Dialog::Palette(pane) => view! { <commands::Palette pane /> }.into_any(),
        Dialog::Help => view! { <commands::Help /> }.into_any(),
        Dialog::Connections => view! { <Switch /> }.into_any(),
        Dialog::Cells => view! { <scope::Cells /> }.into_any(),
        Dialog::Time => view! { <scope::Time /> }.into_any(),
        Dialog::Problems => view! { <problems::Problems /> }.into_any(),
        Dialog::Ids(text) => view! { <ids::Ids text /> }.into_any(),
        Dialog::ChooseField => view! { <choose_field::ChooseField /> }.into_any(),
        Dialog::Values(field) => view! { <values::Values field /> }.into_any(),
        Dialog::Sources(proposal) => view! { <sources::Sources proposal /> }.into_any(),
        Dialog::Advice(query) => view! { <advice::Playbook query /> }.into_any(),
        Dialog::About(pattern) => {
            let title = "Why these tasks are one pattern".to_owned();
            view! { <Report label="Pattern" title><About pattern=*pattern /></Report> }.into_any()
        }
        Dialog::Triage(pattern, action) => view! { <triage::Decide pattern action /> }.into_any(),
        Dialog::Leftovers(query, tasks) => view! { <triage::Leftovers query tasks /> }.into_any(),
        Dialog::Export => view! { <export::Export /> }.into_any(),
        Dialog::Edit(request, reason) => view! { <edit::Edit request reason /> }.into_any(),
        Dialog::ReplayEdited(request, reason) => view! { <replay::ReplayDialog request reason /> }.into_any(),
        Dialog::ReplayTasks(id, outcome) => view! { <replay_tasks::ReplayTasks id outcome /> }.into_any(),
        Dialog::Rate(id, rate) => view! { <rate::Rate id rate /> }.into_any(),
        Dialog::SkipCanary(id, tasks) => view! { <skip_canary::SkipCanary id tasks /> }.into_any(),
        Dialog::Replay(request) => view! { <replay::ReplayDialog request /> }.into_any(),
    }
}

#[component]
fn Switch() -> impl IntoView {
    let shell = App::get().shell.get_value().unwrap_or_default();
    let note = shell.token_in_memory.then_some("There is no keychain here, so the token is kept until you quit.");
    view! {
        <Modal label="Connections" class="switch choices">
            <header class="row"><h2>"Connections"</h2><span class="t3 sm cut">{note}</span><Close /></header>
            <div class="scroll"><Connections shell /></div>
        </Modal>
    }
}
