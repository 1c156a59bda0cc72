use leptos::{ev::KeyboardEvent, html::Input, prelude::*};

use super::search::Search;
use crate::{
    app::{App, Delay, Pane},
    parts::{Action, Key},
    state::{
        commands::Command,
        view::{TextBox, Typed, View},
    },
};

pub const TYPING_PAUSE_MS: u32 = 250;

/// One visit to a text box is one step for Back, however many pauses it has.
#[derive(Clone, Copy)]
pub struct Visit {
    has_stepped: StoredValue<bool>,
}

impl Visit {
    /// Also keeps the box showing what is `applied`, and has the command go there.
    pub fn of(
        app: App,
        input: NodeRef<Input>,
        command: Command,
        applied: impl Fn() -> String + Send + Sync + 'static,
    ) -> Self {
        let applied = Memo::new(move |_| applied());
        Effect::new(move || {
            let applied = applied.get();
            if let Some(input) = input.get().filter(|input| input.value().trim() != applied) {
                input.set_value(&applied);
            }
        });
        app.on(Pane::Page, command, move || {
            if let Some(input) = input.get() {
                _ = input.focus();
                input.select();
            }
        });
        Self { has_stepped: StoredValue::new(false) }
    }

    pub fn begin(self) {
        self.has_stepped.set_value(false);
    }

    pub fn change(self, app: App, change: impl FnOnce(&mut View)) {
        let mut changed = app.view.get_untracked();
        change(&mut changed);
        if changed == *app.view.read_untracked() {
            return;
        }
        app.pattern_cursor.set(None);
        if self.has_stepped.get_value() {
            app.amend(|view| *view = changed)
        } else {
            app.go(|view| *view = changed)
        }
        self.has_stepped.set_value(true);
    }
}

#[component]
pub fn Filters() -> impl IntoView {
    let app = App::get();
    view! {
        <div class="filters row">
            <TextFilter kind=TextBox::Tasks(Typed::Event) command=Command::FilterEvent label=app.say("Event prefix") hint="Prefix, such as notify">{app.say("Event")}</TextFilter>
            <Show when=move || app.has_workspaces() || !app.question.read().typed(Typed::Workspace).is_empty()>
                <TextFilter kind=TextBox::Tasks(Typed::Workspace) command=Command::FilterWorkspace label=app.say("Workspace") hint="ID">
                    {app.say("Workspace")}
                </TextFilter>
            </Show>
            <Search />
            <div class="tail row">
                <Action command=Command::RemoveFilter class="btn quiet" attr:title="Remove the last filter">"Undo"</Action>
                <Action command=Command::CopyLink class="btn quiet">"Copy link"</Action>
                <Action command=Command::Export class="btn quiet">"Export…"</Action>
            </div>
        </div>
    }
}

#[component]
pub fn TextFilter(
    kind: TextBox,
    command: Command,
    #[prop(into)] label: String,
    hint: &'static str,
    children: Children,
) -> impl IntoView {
    let app = App::get();
    let input = NodeRef::<Input>::new();
    let pause = Delay::new();
    let visit = Visit::of(app, input, command, move || app.view.read().typed(kind).to_owned());
    let apply = move || {
        pause.stop();
        if let Some(typed) = input.get_untracked().map(|input| input.value()) {
            visit.change(app, |view| view.set_typed(kind, typed.trim()));
        }
    };
    let leave = move |event: KeyboardEvent| {
        if matches!(event.key().as_str(), "Enter" | "Escape" | "ArrowDown") && !event.is_composing() {
            event.prevent_default();
            apply();
            Pane::Main.focus();
        }
    };
    view! {
        <label class:wide=command == Command::Search>
            {children()}
            <input
                node_ref=input
                aria-label=label
                placeholder=hint
                spellcheck="false"
                autocomplete="off"
                on:focus=move |_| visit.begin()
                on:input=move |_| pause.after(TYPING_PAUSE_MS, apply)
                on:keydown=leave
            />
            <Key of=command />
        </label>
    }
}
