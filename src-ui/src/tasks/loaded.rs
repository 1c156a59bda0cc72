//! The rows fetched so far, the cursor on them and the selection among them.

use std::{collections::BTreeSet, ops::RangeInclusive};

use dlqx_model::{Cursor, ExportRequest, Locator, PreviewRequest, Query, TaskField, TaskPage, TaskRow, TasksRequest};
use leptos::prelude::*;

use crate::{
    app::{Answer, App, Delay, Dialog, Remote, api},
    state::fields::Place,
};

const PAGE: usize = 200;
/// A linked task is looked for in pages this large, up to `MOST_ROWS_TO_SEEK`.
const SEEKING_PAGE: usize = 5000;
const MOST_ROWS_TO_SEEK: usize = 50_000;
/// Safari refuses a page that rewrites its URL on every key repeat.
const URL_PAUSE_MS: u32 = 150;

#[derive(Clone, Copy)]
pub struct Loaded {
    app: App,
    pub rows: RwSignal<Vec<TaskRow>>,
    /// Those that the user has added.
    pub columns: Memo<Vec<TaskField>>,
    pub cursor: RwSignal<usize>,
    /// The rows that are selected or, after "select all", those that are not.
    pub toggled: RwSignal<BTreeSet<usize>>,
    pub all_selected: RwSignal<bool>,
    /// The query that the rows answer. An auto-refresh leaves it alone, so no row moves.
    pub query: RwSignal<Option<Query>>,
    /// Holds where the next page starts.
    pub page: Remote<Option<Cursor>>,
    /// The task of a link, until it is found among the rows or the cursor moves.
    linked: RwSignal<Option<Locator>>,
    url_pause: Delay,
}

impl Loaded {
    pub fn start(app: App) -> Self {
        let columns = Memo::new(move |_| app.fields.read().at(Place::Column));
        let loaded = Self {
            app,
            columns,
            rows: RwSignal::default(),
            cursor: RwSignal::new(0),
            toggled: RwSignal::default(),
            all_selected: app.is_all_selected,
            query: RwSignal::new(None),
            page: Remote::new(),
            linked: RwSignal::new(None),
            url_pause: Delay::new(),
        };
        Effect::new(move || {
            app.question.track();
            app.refreshes.track();
            columns.track();
            untrack(|| loaded.reload());
        });
        on_cleanup(move || {
            app.tasks_listed_for.try_set_value(None);
            app.is_all_selected.try_set(false);
        });
        loaded
    }

    fn reload(self) {
        self.url_pause.stop();
        self.page.clear();
        self.rows.write().clear();
        self.toggled.write().clear();
        self.all_selected.set(false);
        self.cursor.set(0);
        self.linked.set(self.app.view.get().task);
        self.query.set(self.app.query.get().ok());
        self.fetch(None);
    }

    fn fetch(self, mut after: Option<Cursor>) {
        let Some(query) = self.query.get_untracked() else { return };
        let occasion = untrack(|| (self.app.question.get(), self.app.refreshes.get()));
        self.page.scan(|id| async move {
            let query = Query { scan_id: Some(id), ..query };
            let mut limit = PAGE;
            loop {
                let request = TasksRequest {
                    columns: self.columns.get_untracked(),
                    ..TasksRequest::new(query.clone(), after, limit)
                };
                let page: TaskPage = api::post("tasks", &request).await?;
                self.rows.write().extend(page.tasks);
                if page.next.is_none() | !self.is_still_seeking() {
                    self.app.tasks_listed_for.set_value(Some(occasion));
                    return Ok(page.next);
                }
                after = page.next;
                limit = SEEKING_PAGE;
            }
        });
    }

    fn is_still_seeking(self) -> bool {
        let Some(linked) = self.linked.get_untracked() else { return false };
        let found = self.rows.read_untracked().iter().position(|row| row.locator == linked);
        if let Some(index) = found {
            self.cursor.set(index);
            self.linked.set(None);
        }
        found.is_none() && self.rows.read_untracked().len() < MOST_ROWS_TO_SEEK
    }

    pub fn fetch_more(self) {
        if let Some(next) = self.page.value().and_then(|next| (*next).clone()).filter(|_| !self.page.loading.get()) {
            self.fetch(Some(next));
        }
    }

    /// The task that the detail shows.
    pub fn current(self) -> Option<Locator> {
        self.linked.get().or_else(|| self.rows.read().get(self.cursor.get()).map(|row| row.locator.clone()))
    }

    /// `None` while the detail shows a linked task that is not among the rows.
    pub fn position(self) -> Option<usize> {
        self.linked.read().is_none().then(|| self.cursor.get())
    }

    pub fn move_to(self, index: usize) {
        self.cursor.set(index);
        self.linked.set(None);
        self.url_pause.after(URL_PAUSE_MS, move || self.app.amend(|view| view.task = untrack(|| self.current())));
    }

    pub fn is_selected(self, index: usize) -> bool {
        self.all_selected.get() != self.toggled.read().contains(&index)
    }

    pub fn set_selected(self, rows: RangeInclusive<usize>, selected: bool) {
        let mut toggled = self.toggled.write();
        let length = self.rows.read_untracked().len();
        for index in rows.filter(|index| *index < length) {
            _ = if selected == self.all_selected.get_untracked() {
                toggled.remove(&index)
            } else {
                toggled.insert(index)
            };
        }
    }

    pub fn toggle(self, index: usize) {
        self.set_selected(index..=index, !untrack(|| self.is_selected(index)));
    }

    pub fn toggle_all(self) {
        self.toggled.write().clear();
        self.all_selected.update(|all| *all ^= true);
    }

    /// The query that the total on screen answers. After an auto-refresh it is ahead of the rows.
    pub fn counted(self) -> Option<Query> {
        let is_current = |answer: &Answer| !answer.summary.is_partial && answer.occasion.0 == *self.app.question.read();
        let answer = self.app.answer().filter(|answer| is_current(answer));
        answer.map(|answer| answer.query.clone()).or(self.query.get())
    }

    /// The selection, or with none the task in the detail.
    pub fn selection(self) -> Option<PreviewRequest> {
        let rows = self.rows.read();
        let all = PreviewRequest::from(self.query.get()?);
        let toggled: Vec<_> = self.toggled.read().iter().map(|index| rows[*index].locator.clone()).collect();
        Some(match (self.all_selected.get(), toggled.is_empty()) {
            (true, _) => PreviewRequest { except: toggled, ..self.counted()?.into() },
            (false, false) => PreviewRequest { tasks: Some(toggled), ..all },
            (false, true) => PreviewRequest { tasks: Some(vec![self.current()?]), ..all },
        })
    }

    /// The selection, or with none every task that matches.
    pub fn to_export(self) -> Option<ExportRequest> {
        if self.toggled.read().is_empty() {
            return Some(ExportRequest { query: self.counted()?, tasks: None, except: Vec::new() });
        }
        let PreviewRequest { query, tasks, except, .. } = self.selection()?;
        Some(ExportRequest { query, tasks, except })
    }

    pub fn edit_current(self) {
        let Some((query, task)) = self.query.get().zip(self.current()) else { return };
        if self.app.may_edit(&task.cell) {
            let request = PreviewRequest { tasks: Some(vec![task]), ..query.into() };
            self.app.dialog.set(Some(Dialog::Edit(request, String::new())));
        } else {
            self.app
                .notice
                .set(Some(format!("Editing takes an admin, and allow_edit in the configuration of {}", task.cell)));
        }
    }
}
