//! The state that every part of the page shares.

pub mod api;
pub mod browser;
mod keyboard;
mod navigation;
mod permissions;
mod remote;
pub mod session;
mod sharing;
mod typed_ahead;

use std::{collections::HashMap, rc::Rc, sync::Arc};

use chrono::{SubsecRound, TimeDelta, Utc};
use dlqx_model::{
    CollectAction, Outcome, Outlier, Pattern, PreviewRequest, Query, ReplayId, Result, Setup, SourceState, Summary,
    TaskField, Time, TriageAction, desktop::ShellState,
};
use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_navigate, use_url},
};

use crate::state::{
    clock::Clock,
    fields::ShownFields,
    link,
    parked::Parked,
    view::{Period, Question, Screen, View},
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
    pub fields: Memo<ShownFields>,
    pub clock: Memo<Clock>,
    /// Where relative ranges end. It moves only on a refresh, so that narrowing stays within the same data.
    pub now: RwSignal<Time>,
    /// Counts the refreshes that the user asked for. Only those may move rows.
    pub refreshes: RwSignal<u32>,
    pub auto_refresh: RwSignal<bool>,
    /// While it is set, no auto-refresh adds to the selection.
    pub is_all_selected: RwSignal<bool>,
    pub summary: Remote<Answer>,
    /// Asked for apart, since they may take the hours around the range.
    pub outliers: Remote<Vec<Outlier>>,
    /// Those of the chosen cells that read from a broker.
    pub sources: Remote<Vec<SourceState>>,
    pub tasks_listed_for: StoredValue<Option<Occasion>>,
    /// The period, for as long as the page and not the user has chosen it. It then grows to hold all of a queue.
    pub unchosen_period: RwSignal<Option<Period>>,
    /// Whether widening beyond the patterns leads back to the overview.
    pub came_from_overview: StoredValue<bool>,
    /// The periods before and after each zoom, so that it can be undone.
    zooms: StoredValue<Vec<(Period, Period)>>,
    parked: StoredValue<Parked>,
    /// The id that the user has moved to. Until then, and while that has no row, the cursor is on the first.
    pub pattern_cursor: RwSignal<Option<String>>,
    /// The row under the cursor, as the table shows it.
    pub current_pattern: RwSignal<Option<Pattern>>,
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
    /// With the text to start from.
    Ids(String),
    ChooseField,
    Values(TaskField),
    /// With the pass that it proposes at once.
    Sources(Option<CollectAction>),
    Advice(Query),
    About(Box<Pattern>),
    Triage(Box<Pattern>, TriageAction),
    /// A pattern that was just resolved, and how many of its tasks are open.
    Leftovers(Query, u64),
    Export,
    /// With the reason that was typed for its replay.
    Edit(PreviewRequest, String),
    ReplayEdited(PreviewRequest, String),
    Replay(PreviewRequest),
    /// With the part of its tasks to show first.
    ReplayTasks(ReplayId, Option<Outcome>),
    Rate(ReplayId, u32),
    /// With the number of tasks that would follow.
    SkipCanary(ReplayId, u64),
}

fn server_time(ahead_by: TimeDelta) -> Time {
    (Utc::now() + ahead_by).trunc_subsecs(3)
}

impl App {
    pub fn provide(setup: Setup, server_ahead_by: TimeDelta, shell: Option<ShellState>) -> Self {
        let url = use_url();
        let setup = StoredValue::new(setup);
        let view = Memo::new(move |_| {
            let mut view = url.with(|url| link::read(url.path(), url.search()));
            view.complete(&setup.read_value());
            let is_bare = view.screen == Screen::Patterns && url.read().search().is_empty();
            if is_bare && view.question.has_overview(&setup.read_value()) {
                view.screen = Screen::Overview;
            }
            view
        });
        let question = Memo::new(move |_| view.read().question.clone());
        let now = RwSignal::new(server_time(server_ahead_by));
        let has_range = link::has_range(url.read_untracked().search());
        let local = Clock::Local(browser::zone_name().leak());
        let clock = Memo::new(move |_| if view.read().local_time { local } else { Clock::Utc });
        let query = Memo::new(move |_| {
            question.read().check(&setup.read_value(), clock.get())?;
            question.read().query(now.get())
        });
        let app = Self {
            server_ahead_by,
            setup,
            shell: StoredValue::new(shell),
            view,
            screen: Memo::new(move |_| view.read().screen),
            question,
            query,
            fields: Memo::new(move |_| view.read().fields.clone()),
            clock,
            now,
            refreshes: RwSignal::new(0),
            auto_refresh: RwSignal::new(false),
            is_all_selected: RwSignal::new(false),
            summary: Remote::new(),
            outliers: Remote::new(),
            sources: Remote::new(),
            tasks_listed_for: StoredValue::new(None),
            unchosen_period: RwSignal::new((!has_range).then(Period::default)),
            came_from_overview: StoredValue::new(false),
            zooms: StoredValue::default(),
            parked: StoredValue::default(),
            pattern_cursor: RwSignal::new(None),
            current_pattern: RwSignal::new(None),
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

    /// A text of ours in the team's words.
    pub fn say(self, text: &str) -> String {
        self.setup.read_value().labels.reword(text)
    }

    /// False once it is known that no task in view has one.
    pub fn has_workspaces(self) -> bool {
        self.answer().is_none_or(|answer| answer.summary.workspaces > 0 || answer.summary.total == 0)
    }

    pub fn is_history_local(self) -> bool {
        self.shell
            .read_value()
            .as_ref()
            .and_then(|shell| shell.current.as_ref())
            .is_some_and(|connection| connection.is_local())
    }

    pub fn may_edit(self, cell: &String) -> bool {
        let setup = self.setup.read_value();
        let question = self.question.read();
        setup.environments.iter().any(|known| known.name == question.environment && known.editable_cells.contains(cell))
    }

    pub fn answer(self) -> Option<Arc<Answer>> {
        self.summary.value().filter(|answer| answer.is_triage == (self.screen.get() == Screen::Triage))
    }

    /// Whether the counts on screen are of only a part of the range.
    pub fn is_partial(self) -> bool {
        self.screen.get().has_filters() && self.answer().is_some_and(|answer| answer.summary.is_partial)
    }

    pub fn server_time(self) -> Time {
        server_time(self.server_ahead_by)
    }

    pub fn refresh(self) {
        self.now.set(self.server_time());
        self.refreshes.update(|count| *count += 1);
    }

    pub fn close_dialog(self) {
        browser::close_dialog();
        self.dialog.set(None);
    }
}
