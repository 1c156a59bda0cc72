//! The state that every part of the page shares.

pub mod api;
pub mod browser;
mod keyboard;
mod remote;

use std::{collections::HashMap, rc::Rc, sync::Arc};

use chrono::{SubsecRound, TimeDelta, Utc};
use dlqx_model::{Locator, Narrowing, Query, ReplayId, Result, Setup, Summary, Time};
use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_navigate, use_url},
};

use crate::state::{
    clock::Clock,
    link,
    view::{Question, Screen, View},
};
pub use keyboard::{Handlers, Pane};
pub use remote::{Delay, Remote};

#[derive(Clone, Copy)]
pub struct App {
    pub setup: StoredValue<Setup>,
    pub view: Memo<View>,
    pub screen: Memo<Screen>,
    pub question: Memo<Question>,
    pub query: Memo<Result<Query>>,
    pub clock: Memo<Clock>,
    /// Where relative ranges end. It moves only on a refresh, so that narrowing stays within the same data.
    pub now: RwSignal<Time>,
    /// Counts the refreshes that the user asked for. Only those may move rows.
    pub refreshes: RwSignal<u32>,
    pub auto_refresh: RwSignal<bool>,
    pub summary: Remote<Answer>,
    pub pattern_cursor: RwSignal<Option<String>>,
    /// For the chips of patterns that are no longer in the answer.
    pub pattern_labels: RwSignal<HashMap<String, String>>,
    pub dialog: RwSignal<Option<Dialog>>,
    pub notice: RwSignal<Option<String>>,
    pub handlers: Handlers,
    server_ahead_by: TimeDelta,
    navigate: StoredValue<Navigate, LocalStorage>,
}

type Navigate = Rc<dyn Fn(&str, NavigateOptions)>;

/// A summary, and what it answers.
pub struct Answer {
    pub query: Query,
    pub summary: Summary,
    pub occasion: Occasion,
}

/// The question and the count of refreshes: equal for two answers that only an auto-refresh lies between.
pub type Occasion = (Question, u32);

#[derive(Clone, PartialEq)]
pub enum Dialog {
    /// With the pane that the commands should act on.
    Palette(Pane),
    Help,
    Cells,
    Time,
    Problems,
    Trouble(ReplayId),
    Replay(Query, Option<Vec<Locator>>),
}

impl App {
    pub fn provide(setup: Setup) -> Self {
        let (url, environments) = (use_url(), setup.environments.clone());
        let view = Memo::new(move |_| {
            let mut view = url.with(|url| link::read(url.path(), url.search()));
            view.question.complete(&environments);
            view
        });
        let (question, now) = (Memo::new(move |_| view.read().question.clone()), RwSignal::new(setup.now));
        let local = Clock::Local(browser::zone_name().leak());
        let app = Self {
            server_ahead_by: setup.now - Utc::now(),
            setup: StoredValue::new(setup),
            view,
            screen: Memo::new(move |_| view.read().screen),
            question,
            query: Memo::new(move |_| question.read().query(now.get())),
            clock: Memo::new(move |_| if view.read().local_time { local } else { Clock::Utc }),
            now,
            refreshes: RwSignal::new(0),
            auto_refresh: RwSignal::new(false),
            summary: Remote::new(),
            pattern_cursor: RwSignal::new(None),
            pattern_labels: RwSignal::default(),
            dialog: RwSignal::new(None),
            notice: RwSignal::new(None),
            handlers: Handlers::default(),
            navigate: StoredValue::new_local(Rc::new(use_navigate()) as Navigate),
        };
        provide_context(app);
        app
    }

    pub fn get() -> Self {
        expect_context()
    }

    pub fn answer(self) -> Option<Arc<Answer>> {
        self.summary.value()
    }

    /// Changes the view, as a step that Back undoes.
    pub fn go(self, change: impl FnOnce(&mut View)) {
        self.change_view(change, false);
    }

    /// Changes the view without adding to the browser's history.
    pub fn amend(self, change: impl FnOnce(&mut View)) {
        self.change_view(change, true);
    }

    pub fn narrow(self, step: Narrowing) {
        self.pattern_cursor.set(None);
        self.go(|view| view.question.narrow(step));
    }

    fn change_view(self, change: impl FnOnce(&mut View), replace: bool) {
        let before = self.view.get_untracked();
        let mut view = before.clone();
        change(&mut view);
        if view.question != before.question || view.screen != before.screen {
            view.task = None;
        }
        if view != before {
            let options = NavigateOptions { replace, resolve: false, scroll: false, ..NavigateOptions::default() };
            self.navigate.get_value()(&format!("{}{}", browser::base_path(), link::write(&view)), options);
        }
    }

    pub fn server_time(self) -> Time {
        (Utc::now() + self.server_ahead_by).trunc_subsecs(3)
    }

    pub fn refresh(self) {
        self.now.set(self.server_time());
        self.refreshes.update(|count| *count += 1);
    }

    pub fn close_dialog(self) {
        browser::close_dialog();
        self.dialog.set(None);
    }

    pub fn copy(self, text: String, what: &'static str) {
        leptos::task::spawn_local(async move {
            let outcome = if browser::copy(&text).await { "Copied" } else { "The browser did not allow copying" };
            self.notice.set(Some(format!("{outcome} {what}")));
        });
    }
}
