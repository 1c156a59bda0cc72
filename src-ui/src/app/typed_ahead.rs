//! Keys that are pressed before their rows have arrived wait for them, so that they never act on the rows before.

use std::collections::VecDeque;

use gloo_timers::future::TimeoutFuture;
use leptos::prelude::*;

use super::{App, Delay, Pane};
use crate::state::{commands::Command, view::Screen};

const CHECK_EVERY_MS: u32 = 15;
/// A key that acted later than this would come as a surprise.
const PATIENCE_MS: u32 = 3000;

#[derive(Clone, Copy)]
pub struct TypedAhead {
    app: App,
    waiting: StoredValue<VecDeque<Command>>,
    release: Delay,
}

impl TypedAhead {
    pub fn new(app: App) -> Self {
        Self { app, waiting: StoredValue::default(), release: Delay::new() }
    }

    /// Whether the command was kept for later. Any other command drops those that wait.
    pub fn hold(self, pane: Pane, command: Command) -> bool {
        // These are letters for a dialog that has yet to open.
        if command != Command::Widen && self.waiting.read_value().back().is_some_and(|last| last.asks_for_text()) {
            return true;
        }
        if pane == Pane::Dialog || !command.needs_rows() {
            self.waiting.write_value().clear();
            return false;
        }
        // A key that is pressed at a partial view is meant for that.
        let is_partial = untrack(|| {
            let is_current = self.app.answer().is_some_and(|answer| answer.occasion.0 == *self.app.question.read());
            is_current && self.app.is_partial() && self.app.screen.get() == Screen::Patterns
        });
        if (self.has_rows() || is_partial) && self.waiting.read_value().is_empty() {
            return false;
        }
        self.waiting.write_value().push_back(command);
        self.release.start(async move {
            for _ in 0..PATIENCE_MS / CHECK_EVERY_MS {
                TimeoutFuture::new(CHECK_EVERY_MS).await;
                if self.has_rows() {
                    let next = self.waiting.write_value().pop_front();
                    let Some(command) = next.filter(|_| self.app.dialog.read_untracked().is_none()) else { break };
                    self.app.run(Pane::focused(), command);
                }
            }
            self.waiting.write_value().clear();
        });
        true
    }

    fn has_rows(self) -> bool {
        let app = self.app;
        let now = untrack(|| (app.question.get(), app.refreshes.get()));
        untrack(|| match app.screen.get() {
            Screen::Patterns | Screen::Triage => {
                app.answer().map_or(!app.summary.loading.get(), |answer| answer.occasion == now)
            }
            Screen::Tasks => app.tasks_listed_for.get_value() == Some(now),
            Screen::Overview | Screen::History => true,
        })
    }
}
