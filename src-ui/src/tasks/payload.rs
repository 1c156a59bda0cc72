//! The payload as a tree, or as it was stored. A task from a broker also has tabs for its headers and bytes.

use std::collections::HashSet;

use dlqx_model::{
    Narrowing, TaskDetail, TaskField,
    format::{bytes, plural, shortened},
    json,
};
use leptos::{attr::custom::custom_attribute, ev::MouseEvent, prelude::*};

use super::message;
use crate::{
    app::{App, Dialog, Pane, Remote},
    parts::{Action, Empty, Icon, Key, active_row},
    state::{
        commands::Command,
        tree::{self, Node},
    },
};

const LONGEST_VALUE: usize = 300;

#[derive(Clone, Copy, Default, PartialEq)]
enum Tab {
    #[default]
    Payload,
    Headers,
    Bytes,
}

#[component]
pub fn Payload(detail: Remote<TaskDetail>, as_stored: RwSignal<bool>) -> impl IntoView {
    let app = App::get();
    let payload = Memo::new(move |_| detail.value().and_then(|task| task.record.payload.clone()));
    let message = Memo::new(move |_| detail.value().and_then(|task| task.record.message()));
    let chosen = RwSignal::new(Tab::Payload);
    let tab = Memo::new(move |_| if message.read().is_some() { chosen.get() } else { Tab::Payload });
    let toggled = RwSignal::new(HashSet::new());
    let cursor = RwSignal::new(0);
    let names = Memo::new(move |_| detail.value().map(|task| task.payload_names.clone()).unwrap_or_default());
    let nodes = Memo::new(move |_| {
        let mut nodes = payload.read().as_ref().map(|json| tree::rows(json, &toggled.read())).unwrap_or_default();
        tree::name_items(&mut nodes, &names.read());
        nodes
    });
    let length = Signal::derive(move || nodes.read().len());
    let current = move || nodes.read().get(cursor.get()).cloned().filter(|_| tab.get() == Tab::Payload);
    let toggle = move |node: Node| {
        let mut toggled = toggled.write();
        if !toggled.remove(&node.path) {
            toggled.insert(node.path);
        }
    };
    let choose = move |exclude| match current() {
        Some(node) if node.branch.is_some() => toggle(node),
        Some(node) => {
            Pane::Main.focus();
            app.narrow(node.narrowing(exclude));
        }
        None => {}
    };
    let set_open = move |open: bool| {
        if let Some(node) = current().filter(|node| node.branch.is_some_and(|branch| branch.1 != open)) {
            toggle(node);
        }
    };
    app.on_moves(Pane::Payload, cursor.into(), length, move |index| cursor.set(index));
    app.on(Pane::Main, Command::Payload, move || match chosen.try_update(std::mem::take) {
        Some(Tab::Payload) => Pane::Payload.focus(),
        _ => request_animation_frame(|| Pane::Payload.focus()),
    });
    for (command, wanted) in [(Command::Headers, Tab::Headers), (Command::Bytes, Tab::Bytes)] {
        app.on(Pane::Main, command, move || {
            // The pane that has the focus is about to be replaced.
            Pane::Main.focus();
            chosen.update(|tab| *tab = if *tab == wanted { Tab::Payload } else { wanted });
        });
    }
    let field = move || json::pointer_keys(&current()?.pointer).filter(|keys| !keys.is_empty()).map(TaskField::Payload);
    app.on_field(Pane::Payload, field);
    app.on(Pane::Payload, Command::CountBy, move || {
        app.dialog.set(Some(field().map_or(Dialog::ChooseField, Dialog::Values)))
    });
    app.on(Pane::Payload, Command::Widen, || Pane::Main.focus());
    app.on(Pane::Payload, Command::Open, move || choose(false));
    app.on(Pane::Payload, Command::Exclude, move || choose(true));
    app.on(Pane::Payload, Command::Right, move || set_open(true));
    app.on(Pane::Payload, Command::Left, move || set_open(false));
    app.on(Pane::Payload, Command::Copy, move || {
        if !as_stored.get()
            && let Some(node) = current()
        {
            app.copy(json::text(&node.json).into_owned(), "the value");
        } else if as_stored.get()
            && let Some(json) = payload.get()
        {
            app.copy(json, "the payload");
        }
    });

    let body = move || {
        match (tab.get(), &*message.read(), payload.get(), as_stored.get()) {
        (Tab::Headers, Some(message), ..) => message::headers(message),
        (Tab::Bytes, Some(message), ..) | (_, Some(message), None, _) => message::body(message),
        (_, Some(_), Some(text), false) if text.starts_with('"') => {
            view! { <pre class="scroll" id=Pane::Payload.id() tabindex="0">{json::text(&text).into_owned()}</pre> }.into_any()
        }
        (.., None, _) => view! { <Empty title="This record has no payload" /> }.into_any(),
        (.., Some(json), true) => view! { <pre class="scroll" id=Pane::Payload.id() tabindex="0">{json}</pre> }.into_any(),
        (.., Some(_), false) => view! {
            <ul class="tree scroll" id=Pane::Payload.id() tabindex="0" role="tree" aria-label="Payload"
                aria-activedescendant=active_row(Pane::Payload, cursor.into(), length)>
                {move || nodes.read().iter().enumerate().map(|(index, node)| row(app, index, node, cursor)).collect_view()}
            </ul>
        }
        .into_any(),
    }
    };
    let size = move || {
        let cut = if length.get() >= tree::MOST_ROWS { " · the rest is under Raw" } else { "" };
        payload.read().as_ref().map(|json| bytes(json.len() as u64) + cut)
    };
    let tab_button = move |of: Tab, command, label: &'static str| {
        view! { <Action command class="tab" attr:aria-current=move || (tab.get() == of).then_some("true")>{label}</Action> }
    };
    let heading = move || {
        if message.read().is_none() {
            return view! { <h3>"Payload"</h3><Key of=Command::Payload /><span class="t3 sm cut">{size}</span> }
                .into_any();
        }
        view! {
            {tab_button(Tab::Payload, Command::Payload, "Payload")}
            {tab_button(Tab::Headers, Command::Headers, "Headers")}
            {tab_button(Tab::Bytes, Command::Bytes, "Hex")}
        }
        .into_any()
    };
    view! {
        <section aria-label="Payload">
            <header class="row">
                {heading}
                <Action command=Command::Raw class="btn small quiet end">{move || if as_stored.get() { "Tree" } else { "Raw" }}</Action>
            </header>
            {body}
            <p class="row t3 sm hints"><Key of=Command::Open />"Keep"<Key of=Command::Exclude />"Exclude"<Key of=Command::Copy />"Copy"</p>
        </section>
    }
}

fn row(app: App, index: usize, node: &Node, cursor: RwSignal<usize>) -> impl IntoView + use<> {
    let run = move |command| {
        move |event: MouseEvent| {
            event.stop_propagation();
            cursor.set(index);
            app.run(Pane::Payload, command);
        }
    };
    let is_branch = node.branch.is_some();
    let is_same = |step: &Narrowing| *step == node.narrowing(false);
    let stands_out =
        app.outliers.value().is_some_and(|outliers| outliers.iter().any(|outlier| is_same(&outlier.narrow)));
    let (value, note) = match node.branch {
        None => (shortened(&node.json, LONGEST_VALUE), stands_out.then(|| "stands out".to_owned())),
        Some((_, true)) => (String::new(), None),
        Some((size, false)) if node.json.starts_with('[') => ("[…]".to_owned(), Some(plural(size as u64, "item"))),
        Some((size, false)) => ("{…}".to_owned(), Some(plural(size as u64, "key"))),
    };
    let key = if node.pointer.is_empty() || value.is_empty() { node.key.clone() } else { format!("{}: ", node.key) };
    let tool = move |command, title, icon| view! { <span title=title on:click=run(command)><Icon name=icon /></span> };
    view! {
        <li role="treeitem" id=Pane::Payload.row_id(index) {..custom_attribute("aria-level", node.path.len())} aria-expanded=node.branch.map(|(_, open)| open.to_string())
            aria-selected=move || (cursor.get() == index).to_string() class:cursor=move || cursor.get() == index class:hit=stands_out
            style:padding-left=format!("{}px", 16 + node.path.len() * 16)
            on:click=move |event| if is_branch { run(Command::Open)(event) } else { cursor.set(index) }>
            {node.branch.map(|(_, open)| view! { <Icon name=if open { "down" } else { "right" } /> })}
            <span class="cut"><span class="k">{key}</span>{value}</span>
            <small>{note}</small>
            <span class="tools" aria-hidden="true">
                {(!is_branch).then(|| view! { {tool(Command::Open, "Narrow to this value", "find")}{tool(Command::Exclude, "Exclude this value", "minus")} })}
                {tool(Command::Copy, "Copy", "copy")}
            </span>
        </li>
    }
}
