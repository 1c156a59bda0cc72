//! The stack, with the application's frames forward and the libraries' folded.

use std::collections::HashSet;

use dlqx_model::{TaskDetail, format::plural};
use leptos::prelude::*;

use crate::{
    app::{App, Pane, Remote},
    parts::{Action, Empty, Icon, Key, active_row},
    state::{
        commands::Command,
        stack::{self, Line},
    },
};

#[component]
pub fn Stack(detail: Remote<TaskDetail>, as_stored: RwSignal<bool>) -> impl IntoView {
    let app = App::get();
    let chain = Memo::new(move |_| detail.value().map(|task| task.errors.clone()).unwrap_or_default());
    let all_open = RwSignal::new(false);
    let toggled = RwSignal::new(HashSet::new());
    let cursor = RwSignal::new(0);
    let lines =
        Memo::new(move |_| stack::lines(&chain.read(), |fold| all_open.get() != toggled.read().contains(&fold)));
    let length = Signal::derive(move || lines.read().len());
    let toggle = move || {
        let Some(Line::Fold { number, .. }) = lines.get_untracked().get(cursor.get_untracked()).cloned() else {
            return;
        };
        toggled.update(|toggled| _ = toggled.remove(&number) || toggled.insert(number));
    };
    // The message is not always part of the stack.
    let stored = move || {
        let task = detail.value()?;
        let message = &task.record.error_message;
        let stack = &task.record.stack;
        Some(if stack.contains(message) { stack.clone() } else { format!("{message}\n{stack}") })
    };
    app.on_moves(Pane::Stack, cursor.into(), length, move |index| cursor.set(index));
    app.on(Pane::Main, Command::Stack, || Pane::Stack.focus());
    app.on(Pane::Stack, Command::Widen, || Pane::Main.focus());
    app.on(Pane::Stack, Command::Copy, move || {
        if let Some(text) = stored() {
            app.copy(text, "the stack");
        }
    });
    for command in [Command::Open, Command::Left, Command::Right] {
        app.on(Pane::Stack, command, toggle);
    }
    app.on(Pane::Main, Command::Unfold, move || {
        toggled.write().clear();
        all_open.update(|open| *open ^= true);
    });

    let frames = move |in_library: bool| {
        chain.read().iter().flat_map(|link| &link.frames).filter(|frame| frame.library.is_some() == in_library).count()
            as u64
    };
    let has_frames = Memo::new(move |_| frames(true) + frames(false) > 0);
    let has_stack = Memo::new(move |_| detail.value().is_some_and(|task| !task.record.stack.is_empty()));
    let has_error = Memo::new(move |_| chain.read().iter().any(|link| *link != Default::default()));
    let row = move |(index, line): (usize, Line)| {
        let (class, content) = content(line);
        view! {
            <li role="option" id=Pane::Stack.row_id(index) class=move || format!("{class}{}", if cursor.get() == index { " cursor" } else { "" })
                aria-selected=move || (cursor.get() == index).to_string() on:click=move |_| { cursor.set(index); toggle() }>
                {content}
            </li>
        }
    };
    let body = move || match (has_error.get(), as_stored.get() || (has_stack.get() && !has_frames.get())) {
        (false, _) => view! { <Empty title="This record has no error" /> }.into_any(),
        (true, true) => view! { <pre class="scroll" id=Pane::Stack.id() tabindex="0">{stored}</pre> }.into_any(),
        (true, false) => view! {
            <ol class="stack scroll" id=Pane::Stack.id() tabindex="0" role="listbox" aria-label="Stack trace"
                aria-activedescendant=active_row(Pane::Stack, cursor.into(), length)>
                {move || lines.get().into_iter().enumerate().map(row).collect_view()}
            </ol>
        }
        .into_any(),
    };
    let counts = move || {
        if has_frames.get() {
            format!("{} · {}", plural(frames(false), "application frame"), plural(frames(true), "library frame"))
        } else {
            "no frames".to_owned()
        }
    };
    view! {
        <section aria-label="Stack trace">
            <header class="row">
                <h3>"Stack trace"</h3><Key of=Command::Stack /><span class="t3 sm cut">{counts}</span>
                <Action command=Command::Unfold class="btn small quiet end">{move || if all_open.get() { "Fold" } else { "Unfold all" }}</Action>
            </header>
            {body}
        </section>
    }
}

fn content(line: Line) -> (&'static str, AnyView) {
    match line {
        Line::Error { error_type, message, is_cause, is_root_cause } => (
            "err",
            view! {
                <p>{is_cause.then(|| view! { <em>"Caused by "</em> })}<b>{error_type}</b>" "{message}</p>
                {is_root_cause.then(|| view! { <span class="badge end">"Root cause"</span> })}
            }
            .into_any(),
        ),
        Line::Frame { frame, is_pattern_frame } => (
            if frame.library.is_some() {
                "outside"
            } else if is_pattern_frame {
                "app first"
            } else {
                "app"
            },
            view! {
                <b class="cut" title=frame.function.clone()>{frame.function.clone()}</b>
                <span class="cut" title=frame.location.clone()>{frame.short_location().to_owned()}</span>
                {is_pattern_frame.then(|| view! { <small class="roomy">"identifies the pattern"</small> })}
            }
            .into_any(),
        ),
        Line::Fold { frames, libraries, is_open, .. } => (
            "lib",
            view! {
                <Icon name=if is_open { "down" } else { "right" } />
                <span class="cut">{format!("{} in {libraries}", plural(frames as u64, "library frame"))}</span>
            }
            .into_any(),
        ),
    }
}
