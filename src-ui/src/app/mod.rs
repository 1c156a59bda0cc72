//! The state that every part of the page shares.

pub mod api;
pub mod browser;
mod keyboard;
mod remote;
mod typed_ahead;

use std::{collections::HashMap, rc::Rc, sync::Arc};

use chrono::{SubsecRound, TimeDelta, Utc};
use dlqx_model::{
    Error, Locator, Narrowing, Outcome, Outlier, Pattern, PreviewRequest, Query, ReplayId, Result, Setup, SourceState,
    Summary, Time, TimeRange, TriageAction,
    desktop::{Connection, ShellState},
};
use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_navigate, use_url},
};

use crate::{
    shell::desktop,
    state::{
        clock::Clock,
        link,
        view::{Period, Question, Screen, View},
    },
};
pub use keyboard::{Handlers, Pane};
pub use remote::{Delay, Remote};

#[derive(Clone, Copy)]
pub struct App {
    pub setup: StoredValue<Setup>,
    /// Only in the desktop app.
    pub shell: StoredValue<Option<ShellState>>,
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
    /// Asked for apart, since they may take the hours around the range.
    pub outliers: Remote<Vec<Outlier>>,
    /// Those of the chosen cells that read from a broker.
    pub sources: Remote<Vec<SourceState>>,
    pub tasks_listed_for: StoredValue<Option<Occasion>>,
    /// The periods before and after each zoom, so that it can be undone.
    zooms: StoredValue<Vec<(Period, Period)>>,
    pub pattern_cursor: RwSignal<Option<String>>,
    /// The row below the cursor, where a triage goes on.
    pub next_pattern: StoredValue<Option<String>>,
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
    pub is_triage: bool,
}

/// The question and the count of refreshes: equal for two answers that only an auto-refresh lies between.
pub type Occasion = (Question, u32);

#[derive(Clone, PartialEq)]
pub enum Dialog {
    /// With the pane that the commands should act on.
    Palette(Pane),
    Help,
    Connections,
    Cells,
    Time,
    Problems,
    Sources,
    Advice(Query),
    About(Box<Pattern>),
    Triage(Box<Pattern>, TriageAction),
    /// A pattern that was just resolved, and how many of its tasks are open.
    Leftovers(Query, u64),
    Edit(PreviewRequest),
    Replay(PreviewRequest),
    /// With the part of its tasks to show first.
    ReplayTasks(ReplayId, Option<Outcome>),
    Rate(ReplayId, u32),
}

impl App {
    pub fn provide(setup: Setup, shell: Option<ShellState>) -> Self {
        let (url, setup) = (use_url(), StoredValue::new(setup));
        let started = setup.read_value().now;
        let view = Memo::new(move |_| {
            let mut view = url.with(|url| link::read(url.path(), url.search()));
            view.complete(&setup.read_value());
            view
        });
        let (question, now) = (Memo::new(move |_| view.read().question.clone()), RwSignal::new(started));
        let local = Clock::Local(browser::zone_name().leak());
        let app = Self {
            server_ahead_by: started - Utc::now(),
            setup,
            shell: StoredValue::new(shell),
            view,
            screen: Memo::new(move |_| view.read().screen),
            question,
            query: Memo::new(move |_| question.read().query(now.get())),
            clock: Memo::new(move |_| if view.read().local_time { local } else { Clock::Utc }),
            now,
            refreshes: RwSignal::new(0),
            auto_refresh: RwSignal::new(false),
            summary: Remote::new(),
            outliers: Remote::new(),
            sources: Remote::new(),
            tasks_listed_for: StoredValue::new(None),
            zooms: StoredValue::default(),
            pattern_cursor: RwSignal::new(None),
            next_pattern: StoredValue::new(None),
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

    pub fn is_history_local(self) -> bool {
        self.shell
            .read_value()
            .as_ref()
            .and_then(|shell| shell.current.as_ref())
            .is_some_and(|connection| connection.is_local())
    }

    pub fn may_edit(self, cell: &String) -> bool {
        let (setup, question) = (self.setup.read_value(), self.question.read());
        setup.environments.iter().any(|known| known.name == question.environment && known.editable_cells.contains(cell))
    }

    pub fn answer(self) -> Option<Arc<Answer>> {
        self.summary.value().filter(|answer| answer.is_triage == (self.screen.get() == Screen::Triage))
    }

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
        if view.question != before.question || view.screen != before.screen {
            view.task = None;
        }
        if view != before {
            self.show(&view, replace);
        }
    }

    fn show(self, view: &View, replace: bool) {
        let options = NavigateOptions { replace, resolve: false, scroll: false, ..NavigateOptions::default() };
        self.navigate.get_value()(&format!("{}{}", browser::base_path(), link::write(view)), options);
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

    /// To this view as it is now, for anyone on the team.
    pub fn link(self) -> String {
        // "The last 6 hours" would mean something else by the time that the link is opened.
        let mut view = self.view.get();
        if let Ok(range) = view.question.period.range(self.now.get()) {
            view.question.period = range.into();
        }
        view.embedded = false;
        let base = match self.shell.get_value().and_then(|shell| shell.current) {
            None => browser::base_url(),
            // That opens with or without the app.
            Some(Connection::Server { url }) => url,
            Some(_) => "dlqx://open/".to_owned(),
        };
        base + &link::write(&view)
    }

    /// Hands the user a file.
    pub fn save(self, name: String, text: impl Future<Output = Result<String>> + 'static) {
        leptos::task::spawn_local(async move {
            let saved = match text.await {
                Ok(text) if desktop::is_desktop() => desktop::save(name, text).await,
                Ok(text) => browser::download(&name, &text)
                    .ok_or_else(|| Error::unavailable("The browser did not allow the download")),
                Err(error) => Err(error),
            };
            self.notice.set(saved.err().map(|error| error.message));
        });
    }

    pub fn copy(self, text: String, what: &'static str) {
        leptos::task::spawn_local(async move {
            let outcome = if browser::copy(&text).await { "Copied" } else { "The browser did not allow copying" };
            self.notice.set(Some(format!("{outcome} {what}")));
        });
    }
}
