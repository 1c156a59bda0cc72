//! The search box, which takes words, a task's id or an expression.

mod offers;

use dlqx_model::{Narrowing, expression::Mistake};
use leptos::{
    ev::{ClipboardEvent, KeyboardEvent, MouseEvent},
    html::Input,
    prelude::*,
};

use super::filters::{TYPING_PAUSE_MS, Visit};
use crate::{
    app::{App, Delay, Dialog, Pane},
    parts::{Action, Icon, Key},
    state::{
        commands::Command,
        search::{self, Offer},
        view::Typed,
    },
};

#[derive(Clone, Copy)]
struct SearchBox {
    app: App,
    input: NodeRef<Input>,
    /// What was typed in this visit. Empty until a key changes the text.
    typed: RwSignal<String>,
    is_edited: StoredValue<bool>,
    mistake: RwSignal<Option<Mistake>>,
    offers: Memo<(usize, Vec<Offer>)>,
    /// Among the offers.
    cursor: RwSignal<Option<usize>>,
    pause: Delay,
    visit: Visit,
}

impl SearchBox {
    fn note_input(self, text: String) {
        self.typed.set(text);
        self.is_edited.set_value(true);
        self.mistake.set(None);
        self.cursor.set(None);
        self.pause.after(TYPING_PAUSE_MS, move || {
            // One at the end may only be unfinished.
            let mistake = self.apply().err().filter(|mistake| mistake.span.end < self.typed.read_untracked().len());
            self.mistake.set(mistake);
        });
    }

    /// Text from a link that looks like an expression stays text until it is edited.
    fn apply(self) -> Result<(), Mistake> {
        self.pause.stop();
        if self.is_edited.get_value() {
            self.search_for(search::step(&self.typed.read_untracked())?);
        }
        Ok(())
    }

    fn search_for(self, step: Option<Narrowing>) {
        self.visit.change(self.app, |view| view.question.replace_typed(Typed::Text, step));
    }

    fn search_as_text(self) {
        self.search_for(Some(Narrowing::Text { text: self.typed.read_untracked().trim().to_owned() }));
        self.is_edited.set_value(false);
        Pane::Main.focus();
    }

    fn take_offer(self, index: usize) {
        let (start, offers) = self.offers.get_untracked();
        let Some((offer, input)) = offers.get(index).zip(self.input.get_untracked()) else { return };
        let text = format!("{}{}", &self.typed.read_untracked()[..start], offer.text);
        input.set_value(&text);
        self.note_input(text);
    }

    fn handle_key(self, event: KeyboardEvent) {
        let last = self.offers.read_untracked().1.len().checked_sub(1);
        let cursor = self.cursor.get_untracked();
        match (event.key().as_str(), last, cursor) {
            _ if event.is_composing() => return,
            ("ArrowDown", Some(last), _) => self.cursor.set(Some(cursor.map_or(0, |index| last.min(index + 1)))),
            ("ArrowUp", _, Some(index)) => self.cursor.set(index.checked_sub(1)),
            ("Tab", Some(_), _) if !event.shift_key() => self.take_offer(cursor.unwrap_or(0)),
            ("Enter", _, Some(index)) => self.take_offer(index),
            ("Enter", ..) if event.shift_key() && self.is_edited.get_value() => self.search_as_text(),
            ("Enter" | "ArrowDown", ..) => match self.apply() {
                Ok(()) => Pane::Main.focus(),
                Err(mistake) => self.mistake.set(Some(mistake)),
            },
            ("Escape", ..) => Pane::Main.focus(),
            _ => return,
        }
        event.prevent_default();
    }

    /// The box must not go on showing what does not filter.
    fn leave(self) {
        if self.typed.is_disposed() {
            return;
        }
        if let (Err(_), Some(input)) = (self.apply(), self.input.get_untracked()) {
            input.set_value(self.app.question.read_untracked().typed(Typed::Text));
        }
        self.is_edited.set_value(false);
        self.typed.set(String::new());
        self.mistake.set(None);
    }
}

#[component]
pub fn Search() -> impl IntoView {
    let app = App::get();
    let input = NodeRef::<Input>::new();
    let typed = RwSignal::new(String::new());
    let search = SearchBox {
        app,
        input,
        typed,
        is_edited: StoredValue::new(false),
        mistake: RwSignal::new(None),
        offers: offers::for_text(app, typed.into()),
        cursor: RwSignal::new(None),
        pause: Delay::new(),
        visit: Visit::of(app, input, Command::Search, move || app.question.read().typed(Typed::Text).to_owned()),
    };
    // A one-line box would join the lines of a list.
    let paste = move |event: ClipboardEvent| {
        let text = event.clipboard_data().and_then(|data| data.get_data("text/plain").ok()).unwrap_or_default();
        let lines: Vec<_> = text.trim().lines().collect();
        if lines.len() > 1 && lines.iter().all(|line| line.split_whitespace().count() <= 2) {
            event.prevent_default();
            app.dialog.set(Some(Dialog::Ids(text)));
        }
    };
    let has_offers = move || !search.offers.read().1.is_empty();
    view! {
        <div class="search">
            <label class="wide">
                <Icon name="find" />
                <input node_ref=input aria-label="Search" role="combobox" aria-controls="offers" aria-autocomplete="list"
                    aria-expanded=move || has_offers().to_string() aria-invalid=move || search.mistake.read().is_some().to_string()
                    aria-activedescendant=move || search.cursor.get().map(|index| format!("offer-{index}"))
                    placeholder="Search errors, payloads and ids, or type payload.amount > 1000" spellcheck="false" autocomplete="off"
                    on:focus=move |_| search.visit.begin() on:blur=move |_| search.leave() on:paste=paste
                    on:input=move |event| search.note_input(event_target_value(&event)) on:keydown=move |event| search.handle_key(event) />
                <Key of=Command::Search />
            </label>
            <div class="popup" hidden=move || !has_offers() && search.mistake.read().is_none()
                on:mousedown=|event: MouseEvent| event.prevent_default()>
                {move || search.mistake.get().map(|mistake| explain(search, &mistake))}
                <ul id="offers" role="listbox" aria-label="Completions" hidden=move || !has_offers()>
                    {move || search.offers.get().1.into_iter().enumerate().map(|(index, offer)| option(search, index, offer)).collect_view()}
                </ul>
                <p class="row t3 sm" hidden=move || !has_offers()><kbd>"Tab"</kbd>"Complete"</p>
            </div>
            <Action command=Command::FilterIds class="btn quiet roomy">"Ids"</Action>
        </div>
    }
}

fn option(search: SearchBox, index: usize, offer: Offer) -> impl IntoView {
    let is_current = move || search.cursor.get() == Some(index);
    view! {
        <li role="option" class="row" id=format!("offer-{index}") class:cursor=is_current aria-selected=move || is_current().to_string()
            on:click=move |_| search.take_offer(index)>
            <code class="cut">{offer.text}</code><span class="t3 sm end num">{offer.note}</span>
        </li>
    }
}

fn explain(search: SearchBox, mistake: &Mistake) -> impl IntoView + use<> {
    let text = search.typed.get_untracked();
    let [before, wrong, after] =
        [0..mistake.span.start, mistake.span.clone(), mistake.span.end..text.len()].map(|part| text[part].to_owned());
    view! {
        <div class="mistake" role="alert">
            <code>{before}<mark>{wrong}</mark>{after}</code>
            <p class="no">{mistake.message.clone()}</p>
            <button class="row t3 sm" tabindex="-1" on:click=move |_| search.search_as_text()><kbd>"Shift+Enter"</kbd>"Search for it as text"</button>
        </div>
    }
}
