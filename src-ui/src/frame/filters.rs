use leptos::{ev::KeyboardEvent, html::Input, prelude::*};

use crate::{
    app::{App, Delay, Pane},
    parts::{Action, Icon, Key},
    state::{
        commands::Command,
        view::{TextBox, Typed, View},
    },
};

const TYPING_PAUSE_MS: u32 = 250;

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
            <TextFilter kind=TextBox::Tasks(Typed::Text) command=Command::Search label="Search" hint="Search errors, stack traces and payloads">
                <Icon name="find" />
            </TextFilter>
            <div class="tail row">
                <Action command=Command::RemoveFilter class="btn quiet">"Remove last filter"</Action>
                <Action command=Command::CopyLink class="btn quiet">"Copy link"</Action>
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
    let applied = Memo::new(move |_| app.view.read().typed(kind).to_owned());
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

    // One visit to the box is one step for Back, however many pauses it has.
    let has_stepped = StoredValue::new(false);
    let apply = move || {
        pause.stop();
        let Some(typed) =
            input.get_untracked().map(|input| input.value()).filter(|typed| typed.trim() != applied.get_untracked())
        else {
            return;
        };
        let change = |view: &mut View| view.set_typed(kind, typed.trim());
        app.pattern_cursor.set(None);
        if has_stepped.get_value() {
            app.amend(change)
        } else {
            app.go(change)
        }
        has_stepped.set_value(true);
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
                on:focus=move |_| has_stepped.set_value(false)
                on:input=move |_| pause.after(TYPING_PAUSE_MS, apply)
                on:keydown=leave
            />
            <Key of=command />
        </label>
    }
}
