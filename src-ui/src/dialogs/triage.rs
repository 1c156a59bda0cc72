//! Muting, resolving and noting, and what to do with the tasks that a resolved pattern leaves.

use dlqx_model::{
    Action as Recovery, Pattern, PreviewRequest, Query, Time, TriageAction, TriageRequest, format::plural,
    time::parse_duration,
};
use leptos::{ev::SubmitEvent, prelude::*};

use super::modal::{Modal, Problem};
use crate::{
    app::{App, Delay, Dialog, Pane, browser::select_all},
    parts::Action,
    state::commands::Command,
    triage::{move_on, send},
};

#[component]
pub fn Decide(pattern: Box<Pattern>, action: TriageAction) -> impl IntoView {
    let app = App::get();
    let title = pattern.title();
    let id = StoredValue::new(pattern.id);
    let end = RwSignal::new("24h".to_owned());
    let note = RwSignal::new(String::new());
    let problem = RwSignal::new(None);
    let is_saving = RwSignal::new(false);
    let saving = Delay::new();
    let is_mute = action == TriageAction::Mute;
    let read = move || {
        let until = is_mute.then(|| end_of_mute(app, &end.read()));
        let note = note.get();
        let has_note = action == TriageAction::Note || !note.trim().is_empty();
        let note = has_note.then(|| note.parse().map_err(|_| "Write a note of up to 2,000 characters."));
        Ok::<_, &str>((until.transpose()?, note.transpose()?))
    };
    let submit = move |event: SubmitEvent| {
        event.prevent_default();
        let (until, note) = match untrack(read) {
            _ if is_saving.get_untracked() => return,
            Ok(read) => read,
            Err(message) => return problem.set(Some(message.to_owned())),
        };
        is_saving.set(true);
        saving.start(async move {
            let add = |request: &mut TriageRequest| {
                request.until = until;
                request.note = note;
            };
            let done = match send(app, id.get_value(), action, add).await {
                Ok(done) => done,
                Err(error) => {
                    is_saving.set(false);
                    return problem.set(Some(error.message));
                }
            };
            match app.query.get_untracked() {
                Ok(query) if action == TriageAction::Resolve && done.left > 0 => {
                    app.dialog.set(Some(Dialog::Leftovers(query.left_of(&done.entry.pattern), done.left)));
                }
                _ => app.close_dialog(),
            }
            if action != TriageAction::Note {
                move_on(app);
            }
        });
    };
    let (verb, effect) = match action {
        TriageAction::Mute => ("Mute", "Until then it is left out of the triage and of alerts. Its tasks still count."),
        TriageAction::Resolve => ("Resolve", "It leaves the triage. Another death brings it back as a regression."),
        _ => ("Add a note", "It shows in the history, and to whoever replays this pattern."),
    };

    view! {
        <Modal label=verb class="decide">
            <header class="row"><h2>{verb}</h2><span class="t2 cut">{title}</span></header>
            <form id="decide" on:submit=submit>
                {is_mute.then(|| view! { <label class="input">"For, or until"<input autofocus autocomplete="off" bind:value=end on:focus=select_all /></label> })}
                <label class="input">
                    "Note"<input autofocus=!is_mute autocomplete="off" placeholder=(action != TriageAction::Note).then_some("Optional") bind:value=note />
                </label>
                <p class="t3 sm">{effect}</p>
                <Problem problem />
            </form>
            <footer class="row">
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Cancel"</Action>
                <button form="decide" class="btn primary">{verb}<kbd>"Enter"</kbd></button>
            </footer>
        </Modal>
    }
}

fn end_of_mute(app: App, typed: &str) -> Result<Time, &'static str> {
    let now = app.server_time();
    let after = parse_duration(typed).ok().and_then(|length| now.checked_add_signed(length));
    let end = after.or_else(|| app.clock.get().parse(typed).ok());
    match end.ok_or("Write a length such as 24h, or a time such as 2026-12-01 10:05.")? {
        end if end > now => Ok(end),
        _ => Err("A mute needs an end that is in the future."),
    }
}

#[component]
pub fn Leftovers(query: Query, tasks: u64) -> impl IntoView {
    let app = App::get();
    let range = app.clock.get_untracked().span(query.scope.range(), None);
    for (command, action) in [(Command::Replay, Recovery::Resend), (Command::Dismiss, Recovery::Dismiss)] {
        let request = PreviewRequest { action, ..query.clone().into() };
        app.on(Pane::Dialog, command, move || app.dialog.set(Some(Dialog::Replay(request.clone()))));
    }
    view! {
        <Modal label="What is left" class="decide">
            <header class="row"><h2>"Resolved, with "{plural(tasks, "task")}" left"</h2></header>
            <p class="t2">"They died in "{range}", and were neither replayed nor dismissed."</p>
            <footer class="row">
                <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Leave them"</Action>
                <Action command=Command::Dismiss pane=Pane::Dialog>"Dismiss…"</Action>
                <Action command=Command::Replay pane=Pane::Dialog class="btn primary" attr:autofocus=true>"Replay…"</Action>
            </footer>
        </Modal>
    }
}
