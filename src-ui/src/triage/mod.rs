//! The patterns that are still open, and the keys that decide on one.

mod about;
mod correct;

use dlqx_model::{Pattern, Result, TriageAction, TriageRequest, Triaged};
use leptos::{prelude::*, task::spawn_local};

use crate::{
    app::{App, Dialog, Pane, api},
    investigate::Patterns,
    parts::Action,
    state::{commands::Command, view::Screen},
};
pub use about::About;

const DECISIONS: [(Command, TriageAction, &str); 5] = [
    (Command::Acknowledge, TriageAction::Acknowledge, "Acknowledge"),
    (Command::Mute, TriageAction::Mute, "Mute"),
    (Command::Resolve, TriageAction::Resolve, "Resolve"),
    (Command::Note, TriageAction::Note, "Note"),
    (Command::Reopen, TriageAction::Reopen, "Reopen"),
];

#[component]
pub fn Triage() -> impl IntoView {
    let app = App::get();
    let current = Memo::new(move |_| app.current_pattern.get());
    app.on(Pane::Main, Command::SetAside, move || {
        app.pattern_cursor.set(None);
        app.go(|view| view.question.toggle_set_aside());
    });
    let other_list = move || if app.question.read().set_aside { "Back to the open ones" } else { "Muted and resolved" };
    let since = move || Some(format!("Watching since {}", app.clock.get().full(app.answer()?.summary.watching_since?)));
    let buttons = DECISIONS.map(|(command, _, label)| view! { <Action command class="btn small">{label}</Action> });
    view! {
        <main class="triage" class:stale=move || app.summary.loading.get() aria-busy=move || app.summary.loading.get().to_string()>
            <div class="overview">
                <div class="bulk row">
                    <Action command=Command::SetAside class="btn small quiet"><span class="link">{other_list}</span></Action>
                    <span class="t2 cut wide-only">{since}</span>
                    <span class="end row"><Action command=Command::Open class="btn small">"Open"</Action>{buttons}</span>
                </div>
                <Patterns />
            </div>
            <aside class="rail roomy" aria-label="Pattern" tabindex="0">{move || current.get().map(|pattern| view! { <About pattern /> })}</aside>
        </main>
    }
}

pub fn handle_commands(app: App, current: impl Fn() -> Option<Pattern> + Copy + 'static) {
    let on = move |command, act: Box<dyn Fn(Box<Pattern>)>| {
        app.on(Pane::Main, command, move || match current() {
            Some(pattern) => act(pattern.into()),
            None => app.notice.set(Some("Choose a pattern first".to_owned())),
        })
    };
    on(Command::About, Box::new(move |pattern| app.dialog.set(Some(Dialog::About(pattern)))));
    on(Command::Merge, Box::new(move |pattern| correct::merge_lookalikes(app, &pattern)));
    on(Command::Uncorrect, Box::new(move |pattern| correct::undo(app, &pattern)));
    for (command, action, _) in DECISIONS {
        let act = move |pattern: Box<Pattern>| match action {
            TriageAction::Acknowledge | TriageAction::Reopen => {
                let deciding = send(app, pattern.id.clone(), action, |_| {});
                // At once, so that the next key is for the next row.
                move_on(app);
                spawn_local(async move {
                    if let Err(error) = deciding.await {
                        app.pattern_cursor.set(Some(pattern.id));
                        app.notice.set(Some(error.message));
                    }
                });
            }
            _ => app.dialog.set(Some(Dialog::Triage(pattern, action))),
        };
        on(command, Box::new(act));
    }
}

/// `add` gives the request what its action needs.
pub fn send<F: FnOnce(&mut TriageRequest)>(
    app: App,
    pattern: String,
    action: TriageAction,
    add: F,
) -> impl Future<Output = Result<Triaged>> + use<F> {
    let request = app.query.get_untracked().map(|query| {
        let mut request = TriageRequest::new(query, pattern, action);
        add(&mut request);
        request
    });
    async move {
        let done: Triaged = api::post("triage/entries", &request?).await?;
        app.notice.set(Some(format!("{}: {}", action.done(), done.entry.title)));
        app.refresh();
        Ok(done)
    }
}

/// In a triage, to the next row.
pub fn move_on(app: App) {
    if app.screen.get_untracked() == Screen::Triage {
        app.pattern_cursor.set(app.next_pattern.get_value());
    }
}
