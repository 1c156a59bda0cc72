//! The parts that dialogs are made of.

use leptos::{html, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::HtmlElement;

use crate::{
    app::{App, Pane, session},
    parts::Action,
    shell::portal,
    state::commands::Command,
};

/// A native modal dialog, which traps the focus and gives it back. J and K move between its `.choice` controls.
#[component]
pub fn Modal(
    label: &'static str,
    class: &'static str,
    /// For one in which little can be lost.
    #[prop(optional)]
    closes_on_backdrop: bool,
    children: Children,
) -> impl IntoView {
    let app = App::get();
    let dialog = NodeRef::<html::Dialog>::new();
    // One dialog that leads to another hands it the element, which takes the focus anew only if it is opened anew.
    Effect::new(move || {
        if let Some(dialog) = dialog.get() {
            dialog.close();
            _ = dialog.show_modal();
        }
    });
    app.on(Pane::Dialog, Command::Widen, move || app.close_dialog());
    if class.contains("choices") {
        app.on(Pane::Dialog, Command::Next, || move_focus(1));
        app.on(Pane::Dialog, Command::Previous, || move_focus(-1));
    }
    let press = move |event: leptos::ev::PointerEvent| {
        // Its children fill it, so only the backdrop has it as the target.
        if closes_on_backdrop && event_target::<web_sys::Element>(&event).tag_name() == "DIALOG" {
            app.close_dialog();
        }
    };
    view! {
        <dialog node_ref=dialog class=format!("dialog {class}") aria-label=label on:cancel=move |_: web_sys::Event| app.close_dialog() on:pointerdown=press>
            <Show when=|| session::is_expired() && !portal::is_framed()>
                <p class="banner row" role="status">
                    <span class="cut">"Your sign-in has expired. What you have typed stays here."</span>
                    <button type="button" class="btn small end" on:click=|_| session::sign_in_elsewhere()>"Sign in, in a new tab"</button>
                </p>
            </Show>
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

/// A modal that is only read.
#[component]
pub fn Report(label: &'static str, title: String, #[prop(optional)] note: String, children: Children) -> impl IntoView {
    view! {
        <Modal label class="report" closes_on_backdrop=true>
            <header class="row">
                <h2>{title}</h2><span class="t3 sm">{note}</span>
                <Close />
            </header>
            <div class="scroll" tabindex="0" autofocus>{children()}</div>
        </Modal>
    }
}

#[component]
pub fn Close() -> impl IntoView {
    view! { <Action command=Command::Widen pane=Pane::Dialog class="btn end">"Close"</Action> }
}

#[component]
pub fn Problem(problem: RwSignal<Option<String>>) -> impl IntoView {
    move || problem.get().map(|message| view! { <p class="problem no" role="alert">{message}</p> })
}
