//! From key presses to whichever part of the page handles their command now.

use std::rc::Rc;

use leptos::{ev, prelude::*};
use wasm_bindgen::JsCast;
use web_sys::{Element, KeyboardEvent};

use super::{App, browser, typed_ahead::TypedAhead};
use crate::state::commands::{self, Command};

const PAGE: isize = 10;

/// A region with a cursor of its own. Its element has the id `pane-…` and takes the focus.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pane {
    /// The screen's list, which also gets the commands that the focused pane does not handle.
    Main,
    Chart,
    Rail,
    Payload,
    Stack,
    Dialog,
    /// Not a region: the handlers of last resort.
    Page,
}

impl Pane {
    pub fn id(self) -> String {
        format!("pane-{self:?}").to_lowercase()
    }

    pub fn row_id(self, index: usize) -> String {
        format!("{}-{index}", self.id())
    }

    pub fn focus(self) {
        browser::focus(&format!("#{}", self.id()));
    }

    pub fn focused() -> Self {
        let has_focus = |pane: &Self| browser::find::<Element>(&format!("#{}:focus-within", pane.id())).is_some();
        [Self::Chart, Self::Rail, Self::Payload, Self::Stack].into_iter().find(has_focus).unwrap_or(Self::Main)
    }
}

#[derive(Clone, Copy)]
pub struct Handlers(StoredValue<Vec<Handler>, LocalStorage>);

struct Handler {
    pane: Pane,
    command: Command,
    action: Rc<dyn Fn()>,
    /// Disposed of with the component that registered the handler.
    alive: StoredValue<()>,
}

impl Default for Handlers {
    fn default() -> Self {
        Self(StoredValue::new_local(Vec::new()))
    }
}

impl App {
    /// Handles a command for as long as the calling component lives.
    pub fn on(self, pane: Pane, command: Command, action: impl Fn() + 'static) {
        let handler = Handler { pane, command, action: Rc::new(action), alive: StoredValue::new(()) };
        self.handlers.0.update_value(|handlers| {
            handlers.retain(|handler| !handler.alive.is_disposed());
            handlers.push(handler);
        });
    }

    /// Gives a pane the keys that move a cursor through `length` rows.
    pub fn on_moves(
        self,
        pane: Pane,
        cursor: Signal<usize>,
        length: Signal<usize>,
        set: impl Fn(usize) + Copy + 'static,
    ) {
        let moves = [
            (Command::Next, 1),
            (Command::Previous, -1),
            (Command::PageDown, PAGE),
            (Command::PageUp, -PAGE),
            (Command::First, isize::MIN),
            (Command::Last, isize::MAX),
        ];
        for (command, by) in moves {
            self.on(pane, command, move || {
                let Some(last) = length.get().checked_sub(1) else { return };
                let index = cursor.get().saturating_add_signed(by).min(last);
                set(index);
                browser::reveal(&pane.row_id(index));
            });
        }
    }

    fn handler(self, pane: Pane, command: Command) -> Option<Rc<dyn Fn()>> {
        let panes: &[Pane] = if pane == Pane::Dialog { &[Pane::Dialog] } else { &[pane, Pane::Main, Pane::Page] };
        self.handlers.0.with_value(|handlers| {
            let fits = |handler: &Handler, pane| {
                handler.pane == pane && handler.command == command && !handler.alive.is_disposed()
            };
            panes
                .iter()
                .find_map(|pane| handlers.iter().rfind(|handler| fits(handler, *pane)))
                .map(|handler| handler.action.clone())
        })
    }

    pub fn can_run(self, pane: Pane, command: Command) -> bool {
        self.handler(pane, command).is_some() && self.refusal(command).is_none()
    }

    pub fn run(self, pane: Pane, command: Command) -> bool {
        let Some(action) = self.handler(pane, command) else { return false };
        match untrack(|| self.obstacle(command)).filter(|_| pane != Pane::Dialog) {
            Some(why) => self.notice.set(Some(why)),
            None => untrack(|| action()),
        }
        true
    }

    fn obstacle(self, command: Command) -> Option<String> {
        let is_early = command.needs_whole_answer() && self.is_partial();
        let too_early = || "These counts are partial. Wait for the scan, or shorten the range".to_owned();
        self.refusal(command).or_else(|| is_early.then(too_early))
    }

    pub fn listen_to_keys(self) {
        let previous = StoredValue::new(String::new());
        let typed_ahead = TypedAhead::new(self);
        let listener = window_event_listener(ev::keydown, move |event| {
            if event.default_prevented() || event.is_composing() || event.key() == "Shift" {
                return;
            }
            // Alt with Ctrl is AltGr, which types.
            if event.alt_key() && event.ctrl_key() {
                return;
            }
            let key = if event.alt_key() {
                // By its place, since Option turns it into a symbol.
                format!("Alt+{}", event.code().trim_start_matches("Digit").trim_start_matches("Key"))
            } else {
                commands::key_name(&event.key(), event.shift_key(), event.ctrl_key() || event.meta_key())
            };
            if belongs_to_control(&event, &key) {
                return;
            }
            let command = commands::for_key(&previous.get_value(), &key);
            previous.set_value(if command.is_some() { String::new() } else { key });
            let pane = if self.dialog.read_untracked().is_some() { Pane::Dialog } else { Pane::focused() };
            if command.is_some_and(|command| typed_ahead.hold(pane, command) || self.run(pane, command)) {
                event.prevent_default();
            }
        });
        on_cleanup(move || listener.remove());
    }
}

/// Whether the focused text box or button has its own use for the key.
fn belongs_to_control(event: &KeyboardEvent, key: &str) -> bool {
    let target = event.target().and_then(|target| target.dyn_into::<Element>().ok());
    let is = |selector| target.as_ref().is_some_and(|target| target.matches(selector).unwrap_or(false));
    if is("textarea, input:not([type=checkbox], [type=radio])") {
        return key != "Esc" && !key.starts_with("Ctrl+") && !key.starts_with("Alt+");
    }
    key == "Enter" && is("button, a, summary")
}
