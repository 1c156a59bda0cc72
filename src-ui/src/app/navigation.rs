//! Every change of the view is a change of the URL.

use dlqx_model::{Locator, Narrowing, TaskField, TimeRange};
use leptos::prelude::*;
use leptos_router::NavigateOptions;

use super::{App, Pane, browser};
use crate::state::{
    commands::Command,
    fields::Place,
    link,
    view::{Question, Screen, View},
};

impl App {
    /// Changes the view, as a step that Back undoes.
    pub fn go(self, change: impl FnOnce(&mut View)) {
        self.change_view(change, false);
    }

    /// Changes the view without adding to the browser's history.
    pub fn amend(self, change: impl FnOnce(&mut View)) {
        self.change_view(change, true);
    }

    /// Shows the view of a link from outside. The link is only parsed, so it can do nothing but choose what is shown.
    pub fn follow_link(self, location: &str) {
        let (path, query) = location.split_once('?').unwrap_or((location, ""));
        let mut linked = link::read(path, query);
        linked.complete(&self.setup.read_value());
        linked.embedded = self.view.read_untracked().embedded;
        if linked != self.view.get_untracked() {
            self.close_dialog();
            self.show(&linked, false);
            self.refresh();
        }
    }

    pub fn open_task(self, question: Question, task: Locator) {
        self.show(&View { screen: Screen::Tasks, question, task: Some(task), ..self.view.get_untracked() }, false);
    }

    pub fn narrow(self, step: Narrowing) {
        self.pattern_cursor.set(None);
        self.go(|view| view.question.narrow(step));
    }

    /// Gives a pane the keys that add a field to the facets, the columns or the histogram, and take it away again.
    pub fn on_field(self, pane: Pane, field: impl Fn() -> Option<TaskField> + Copy + 'static) {
        for place in Place::ALL {
            self.on(pane, Command::showing_at(place), move || {
                if let Some(field) = field() {
                    self.go(|view| view.fields.toggle(place, field));
                }
            });
        }
    }

    pub fn zoom(self, range: TimeRange) {
        self.zooms.write_value().push((self.question.read_untracked().period, range.into()));
        self.go(|view| view.question.set_period(range.into()));
    }

    /// False if the period is not the result of a zoom.
    pub fn undo_zoom(self) -> bool {
        let current = self.question.read_untracked().period;
        let zoom = self.zooms.write_value().pop_if(|(_, after)| *after == current);
        zoom.map(|(before, _)| self.go(|view| view.question.period = before)).is_some()
    }

    fn change_view(self, change: impl FnOnce(&mut View), replace: bool) {
        let before = self.view.get_untracked();
        let mut view = before.clone();
        change(&mut view);
        self.parked.write_value().follow(&before, &mut view);
        if view.question != before.question || view.screen != before.screen {
            view.task = None;
        }
        if view != before {
            self.show(&view, replace);
        }
    }

    fn show(self, view: &View, replace: bool) {
        let mut view = view.clone();
        view.question.leave_out_cells_if_many(&self.setup.read_value());
        let options = NavigateOptions { replace, resolve: false, scroll: false, ..NavigateOptions::default() };
        self.navigate.get_value()(&format!("{}{}", browser::base_path(), link::write(&view)), options);
    }
}
