//! A text box over a list, of which Enter takes the row under the cursor.

use leptos::{ev::KeyboardEvent, prelude::*};

use super::modal::Close;
use crate::{
    app::{Pane, browser},
    parts::active_row,
};

#[component]
pub fn Picker<T: Clone + Send + Sync + 'static>(
    /// Of one row, such as "Command".
    label: &'static str,
    placeholder: &'static str,
    typed: RwSignal<String>,
    found: Signal<Vec<T>>,
    row: impl Fn(T) -> AnyView + Copy + Send + 'static,
    /// Given nothing if no row matches.
    choose: impl Fn(Option<T>) + Copy + Send + 'static,
) -> impl IntoView {
    let cursor = RwSignal::new(0usize);
    let length = Signal::derive(move || found.read().len());
    let choose = move |index: usize| choose(found.get_untracked().get(index).cloned());
    let steer = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "ArrowDown" => cursor.set((cursor.get() + 1).min(length.get().saturating_sub(1))),
            "ArrowUp" => cursor.set(cursor.get().saturating_sub(1)),
            "Enter" => {
                event.prevent_default();
                return choose(cursor.get());
            }
            _ => return,
        }
        event.prevent_default();
        browser::reveal(&Pane::Dialog.row_id(cursor.get()));
    };
    let option = move |(index, item): (usize, T)| {
        view! {
            <li role="option" class="row" id=Pane::Dialog.row_id(index) class:cursor=move || cursor.get() == index
                aria-selected=move || (cursor.get() == index).to_string() on:click=move |_| choose(index)>
                {row(item)}
            </li>
        }
    };
    view! {
        <div class="typing row">
            <input autofocus role="combobox" aria-label=label aria-expanded="true" aria-controls="found" placeholder=placeholder
                autocomplete="off" spellcheck="false" aria-activedescendant=active_row(Pane::Dialog, cursor.into(), length) on:keydown=steer
                on:input=move |event| { typed.set(event_target_value(&event)); cursor.set(0) } />
            <Close />
        </div>
        <ul class="scroll" id="found" role="listbox" aria-label=format!("{label}s")>
            {move || found.get().into_iter().enumerate().map(option).collect_view()}
        </ul>
    }
}
